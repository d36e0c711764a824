"""A built-in note can be read by someone who did not write it."""

import re

from rag.rules.builtin import note_files
from rag.rules.templates import expressions_in

LINES = [
    (f"{path.name}:{number}", line)
    for path in note_files()
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
]


def test_no_sentence_is_hidden_by_blanking_one_of_its_words():
    """Start it with `{{if CONDITION}}` instead."""
    blanked = re.compile(r"^None if |\b(?:else|or) None$")
    assert [
        place
        for place, line in LINES
        if not line.startswith("edit:") and any(map(blanked.search, expressions_in(line)))
    ] == []
