"""Each cause's example fails, is diagnosed as that cause, and is mended by its fix and edit."""

import ast
from difflib import SequenceMatcher
from unittest import mock

import pytest

from rag.core.source import Source
from rag.rules.builtin import listings
from support.reproduce import examples_of, findings, preload, run

EXAMPLES = [example for note_id in listings() for example in examples_of(note_id)]


def cases(wanted):
    return [
        pytest.param(
            example,
            id=example.note.removeprefix("builtin/"),
            marks=[pytest.mark.libraries] if example.needs_libraries else [],
        )
        for example in EXAMPLES
        if wanted(example)
    ]


@pytest.fixture(scope="module", autouse=True)
def _preloaded(request):
    chosen = (getattr(item, "callspec", None) for item in request.session.items)
    preload([call.params["example"] for call in chosen if call and "example" in call.params])


def named(found):
    return [each.cause.key for each in found]


def assert_diagnosed(example, found):
    """A cause that has no sign of its own need only be offered."""
    has_signs = any(
        each.kind.endswith(("proved if", "likely if")) for each in example.cause.rules.conditions
    )
    assert example.key in named(found[:1] if has_signs else found)


def lines_to_change(example):
    changes = SequenceMatcher(None, example.text.split("\n"), example.fixed.split("\n"))
    # A new line may belong to the one before it or to the one after.
    return {
        line
        for kind, start, end, *_ in changes.get_opcodes()
        if kind != "equal"
        for line in (range(start + 1, end + 1) if end > start else (start, start + 1))
    }


@pytest.mark.parametrize("example", cases(lambda example: example.fixed is not None))
def test_program(example, tmp_path):
    assert example.fixed, "A failing program needs its fix."
    failed = run(example.text, tmp_path / "fails")
    assert failed.status or "Warning" in failed.output

    inspected = findings(failed.output, failed.inspection, read_files=True)
    shown = inspected[0].cause
    if shown.key.startswith("origin/"):  # The value was followed to its line, which says more.
        with mock.patch("rag.diagnosis.origin.causes._TRAPS", []):
            inspected = findings(failed.output, failed.inspection, read_files=True)
    assert_diagnosed(example, inspected)
    if shown.location and shown.key.startswith((example.key, "origin/")):
        edited = {each.line for each in shown.change.edits} if shown.change else set()
        assert shown.location.line in lines_to_change(example) | edited, shown.location

    alone = findings(failed.output)
    assert alone, "The traceback alone must get an answer."
    if alone[0].cause.confidence == "high":
        assert named(alone) == [example.key]

    mended = [example.fixed]
    change = next(each.cause.change for each in inspected if each.cause.key == example.key)
    for each in (change, shown.key.startswith("origin/") and shown.change):
        if each and each.edits:
            mended.append(Source("", example.text).edited(each.edits))
    for number, program in enumerate({ast.dump(ast.parse(p)): p for p in mended}.values()):
        fixed = run(program, tmp_path / f"fixed-{number}")
        assert fixed.status == 0, f"{program}\n{fixed.output[-2000:]}"
        assert failed.status or example.note not in [f.cause.note for f in findings(fixed.output)]


@pytest.mark.parametrize("example", cases(lambda example: example.fixed is None))
def test_paste(example):
    assert_diagnosed(example, findings(example.text))
