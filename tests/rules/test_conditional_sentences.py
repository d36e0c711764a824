import pytest

from rag.rules.notes import read_note
from rag.rules.templates import fill_line, fill_text

BLOCK = "```python\nx = 1\n```"


@pytest.mark.parametrize(
    ("text", "holds", "otherwise"),
    [
        ("A. {{if n > 1}} Use {{n}}. B.", "A. Use 2. B.", "A. B."),
        ("A. {{if n > 1}}Call `a. b` now.", "A. Call `a. b` now.", "A."),
        ("{{if n > 1}} One\nwrapped. B.", "One\nwrapped. B.", "B."),
        ("{{if n > 1}} No stop\n\nB.", "No stop\n\nB.", "B."),
        (f"A. {{{{if n > 1}}}} Do:\n\n{BLOCK}\n\nB.", f"A. Do:\n\n{BLOCK}\n\nB.", "A.\n\nB."),
        (f"{{{{if n > 1}}}} A. Do:\n{BLOCK}", f"A. Do:\n{BLOCK}", f"Do:\n{BLOCK}"),
    ],
)
def test_a_sentence_is_shown_only_if_its_condition_is_known_to_hold(text, holds, otherwise):
    assert fill_text(text, {"n": 2}) == holds
    assert fill_text(text, {"n": 1}) == fill_text(text, {}) == otherwise


def test_a_rule_may_have_a_condition_too():
    note = read_note("note/a", {}, "```cause\nshow: {{if n}} There are some\n```\n{{if n}} Go.")
    [line] = note.causes[0].rules.texts["show"]
    assert (fill_line(line, {"n": 1}), fill_line(line, {"n": 0})) == ("There are some", None)
