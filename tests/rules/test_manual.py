"""The manual's tables are made from the declarations. Run this file to rewrite them."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from rag.rules import schema
from rag.rules.signatures import declaration, functions
from rag.rules.type_checking import alternatives, choices, kinds

MANUAL = Path(__file__).parents[2] / "docs" / "notes.md"
COMMAND = "python tests/rules/test_manual.py"
MARK = f"<!-- The rest is written by `{COMMAND}`. -->\n"
PLAIN = {str: "text", int: "number", float: "number", bool: "boolean"}
FACTS = {schema.FailureFacts: "## Facts", schema.InspectedFacts: "### Facts of a failed process"}


def title(record):
    return re.sub(r"(?<=.)([A-Z])", r" \1", record.__name__).lower()


def spoken(of):
    if choices(of):
        return ", ".join(f"`{each}`" for each in choices(of))
    if len(alternatives(of)) > 1:
        return " or ".join(dict.fromkeys(map(spoken, alternatives(of))))
    (of,) = alternatives(of)
    if is_typeddict(of):
        is_listed = of.__module__ == schema.__name__
        fields = ", ".join(f"`{name}`" for name in of.__annotations__)
        return f"[{title(of)}](#{title(of).replace(' ', '-')})" if is_listed else f"with {fields}"
    if get_origin(of) in (list, dict, Mapping):
        whole, item = "list" if get_origin(of) is list else "record", spoken(get_args(of)[-1])
        return whole if item == "any" else f"{whole} of {item}"
    return PLAIN.get(of) or ("any" if kinds(of) == kinds(Any) else of.__name__.lower())


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def call(name):
    def shown(each):
        if each.kind == each.VAR_POSITIONAL:
            return "…"
        return each.name if each.default is each.empty else f"[{each.name}]"

    return f"`{name}({', '.join(map(shown, declaration(name).signature.parameters.values()))})`"


def function_rows():
    pythons = [name for name in functions() if declaration(name).meaning == "As in Python."]
    for name in sorted(set(functions()) - set(pythons)):
        declared = declaration(name)
        yield call(name), spoken(declared.types["return"]), declared.meaning.removesuffix(".")
    yield ", ".join(f"`{name}`" for name in sorted(pythons)), "", "As in Python"


def record_section(record):
    inherited = {schema.Model: schema.Layer, schema.InspectedFacts: schema.FailureFacts}.get(record)
    rows = [
        (f"`{name}`", spoken(get_args(of)[0]), get_args(of)[1])
        for name, of in get_type_hints(record, include_extras=True).items()
        if not inherited or name not in inherited.__annotations__
    ]
    header = ("Fact" if record in FACTS else "Field", "Type", "Meaning")
    heading = FACTS.get(record, f"### {title(record).capitalize()}")
    return f"{heading}\n\n{inspect.getdoc(record)}\n\n{table(header, rows)}"


def manual():
    parts = [MANUAL.read_text(encoding="utf-8").partition(MARK)[0] + MARK.strip(), "## Functions"]
    parts.append(table(("Function", "Gives", "Meaning"), function_rows()))
    parts += map(record_section, filter(is_typeddict, vars(schema).values()))
    return "\n\n".join(parts) + "\n"


def test_the_tables_are_up_to_date():
    is_current = MANUAL.read_text(encoding="utf-8") == manual()
    assert is_current, f"docs/notes.md is stale. Run `{COMMAND}`."


@pytest.mark.parametrize("name", functions())
def test_each_function_has_types_and_a_meaning(name):
    declared = declaration(name)
    assert declared.meaning, "Give it a docstring."
    assert set(declared.types) == {*declared.signature.parameters, "return"}


if __name__ == "__main__":
    MANUAL.write_text(manual(), encoding="utf-8")
