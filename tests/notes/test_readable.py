"""A built-in note can be read by someone who did not write it."""

import ast
import re

from rag.rules.builtin import note_files
from rag.rules.expressions import parse_expression
from rag.rules.templates import expressions_in

LONGEST, MOST_OPERATORS = 160, 6
RULE = re.compile(r"(?:let \w+|\w+ if): (.*)")
# A list of names is data, and is as easy to read at any length.
NAMES = re.compile(r"""\[(?:(["'])[\w.-]+\1(?:, )?)+\]""")
LINES = [
    (f"{path.name}:{number}", line)
    for path in note_files()
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
]


def is_too_long(expression):
    nodes = ast.walk(parse_expression(expression))
    operators = sum(len(node.values) - 1 for node in nodes if isinstance(node, ast.BoolOp))
    return operators > MOST_OPERATORS or len(NAMES.sub("[]", expression)) > LONGEST


def test_no_sentence_is_hidden_by_blanking_one_of_its_words():
    """Start it with `{{if CONDITION}}` instead."""
    blanked = re.compile(r"^None if |\b(?:else|or) None$")
    assert [
        place
        for place, line in LINES
        if not line.startswith("edit:") and any(map(blanked.search, expressions_in(line)))
    ] == []


def test_no_expression_has_outgrown_its_line():
    """Name its parts with `let`, or move it to rag/evidence/derived.py."""
    assert [
        place
        for place, line in LINES
        if any(map(is_too_long, rule.groups() if (rule := RULE.match(line)) else ()))
        or any(map(is_too_long, expressions_in(line)))
    ] == []
