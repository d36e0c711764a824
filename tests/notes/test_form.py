"""What every built-in note must have."""

import re
from collections import Counter

import pytest
import yaml

from rag.rules.builtin import builtin_note, listings, note_files
from rag.rules.matching import matching_notes
from rag.rules.mistakes import mistakes_in
from rag.rules.templates import PLACEHOLDER, fill_text
from rag.rules.wordings import as_example, with_blanks
from rag.tracebacks import parse

each_note = pytest.mark.parametrize("note_id", listings(), ids=lambda name: name.split("/")[1])


def test_names_are_unique():
    assert len(listings()) == len(note_files()) >= 75


def test_no_wording_belongs_to_two_notes():
    owners = Counter(
        text for each in listings().values() for text in set(map(with_blanks, each.errors))
    )
    assert [text for text, count in owners.items() if count > 1] == []


@each_note
def test_front_matter_reads_as_yaml_would(note_id):
    listed = listings()[note_id]
    header = yaml.safe_load(listed.path.read_text(encoding="utf-8").split("---\n")[1])
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", listed.path.stem)
    assert set(header) <= {"title", "errors", "symptoms", "source", "anywhere", "generic"}
    assert listed.errors or listed.symptoms
    assert listed.title == header["title"]
    assert list(listed.errors) == header.get("errors", [])
    assert list(listed.symptoms) == header.get("symptoms", [])
    assert (listed.anywhere, listed.generic) == (
        header.get("anywhere", False),
        header.get("generic", False),
    )


@each_note
def test_each_wording_finds_the_note(note_id):
    for wording in listings()[note_id].errors:
        assert note_id in [each.note.id for each in matching_notes(parse(as_example(wording)))], (
            wording
        )


@each_note
def test_each_cause_stands_on_its_own(note_id):
    note = builtin_note(note_id)
    assert len({cause.heading for cause in note.causes}) == len(note.causes)
    reproduced = any("Fails:" in cause.examples for cause in note.causes)
    has_origin = reproduced or listings()[note_id].source or not note.errors
    assert has_origin, "Reproduce it, or say where its message is."
    for cause in note.causes:
        assert "{{" not in cause.heading
        assert len(fill_text(cause.advice, {})) > 30, f"No advice without facts: {cause.heading}"
        advice = PLACEHOLDER.sub(lambda m: "" if m[1].startswith("if ") else "0000", cause.advice)
        assert len(cause.heading + " ".join(advice.split())) <= 620, cause.heading
        assert cause.rules.texts["see"] or note.rules.texts["see"], f"No link: {cause.heading}"
        checks = [
            fill_text(each, {}) for each in cause.rules.texts["check"] + note.rules.texts["check"]
        ]
        assert len(note.causes) == 1 or any(checks), f"No check without facts: {cause.heading}"
        # A package's name in a command comes from the note, never from a paste.
        assert not re.search(r"(?:install|uv add) [^`\n]*(?<![=<>])\{\{", cause.advice)


def test_each_check_says_what_its_result_means():
    """As "Print X: this cause fits if Y", "Print X: it should be Y" or "This cause fits if Y"."""
    parts = [each for note in map(builtin_note, listings()) for each in (note, *note.causes)]
    checks = [re.sub("`.*?`", "", text) for each in parts for text in each.rules.texts["check"]]
    assert [each for each in checks if not re.search(r"cause fits if |: |\. If ", each)] == []


@each_note
@pytest.mark.filterwarnings("error")
def test_the_checker_finds_no_mistake(note_id):
    path = listings()[note_id].path
    text, found = path.read_text(encoding="utf-8"), mistakes_in(builtin_note(note_id))
    assert [f"{path}:{each.line_in(text)}: {each.message}" for each in found] == []
