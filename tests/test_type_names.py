import ast
import re
from collections import defaultdict
from pathlib import Path

import rag

ROOT = Path(rag.__file__).parent
TYPE_NAME = re.compile(r"_?(?:[A-Z]+[a-z0-9]+)+")


def type_names(source):
    """Classes, and aliases such as `Grades = dict[str, int]`."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Call):
            yield from filter(TYPE_NAME.fullmatch, map(ast.unparse, node.targets))


def test_classes_and_aliases_count_and_constants_do_not():
    source = "class A: ...\nGrades = dict[str, int]\nDEPTH = 20\nItem = TypeVar('Item')"
    assert list(type_names(source)) == ["A", "Grades"]


def test_no_type_name_is_defined_twice():
    homes = defaultdict(list)
    for file in ROOT.rglob("*.py"):
        for name in type_names(file.read_text(encoding="utf-8")):
            homes[name].append(file.relative_to(ROOT).as_posix())
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
