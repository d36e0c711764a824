import ast
import random
from pathlib import Path

import pytest

import rag
from rag import Assistant, Cause
from rag.core.findings import Basis, Finding
from rag.diagnosis import diagnose
from rag.diagnosis.rank import is_needed, ranked, shown_causes
from rag.rules.builtin import builtin_note, listings
from support import forum


def finding(basis, confidence="low", key=None, note=None, **fields):
    key = key or f"{basis.name}/{confidence}"
    cause = Cause(title="The same title", advice="", confidence=confidence, key=key, note=note)
    return Finding(cause, basis, **fields)


def keys(findings):
    return [each.cause.key for each in findings]


def test_the_order_does_not_depend_on_which_diagnoser_came_first():
    best_first = [
        finding(Basis.TEAM_NOTE, "high"),
        finding(Basis.TEAM_NOTE),
        finding(Basis.NOTE, "high"),
        finding(Basis.CONFLICT),
        finding(Basis.EARLIER_MESSAGE),
        finding(Basis.API_CHANGE),
        finding(Basis.GENERIC_NOTE, "high"),
        finding(Basis.STATED),
        finding(Basis.THREAD, "high"),
        finding(Basis.VERSION_GUESS),
        finding(Basis.SIMILAR_NOTE),
        finding(Basis.THREAD),
    ]
    for seed in range(20):
        assert ranked(random.Random(seed).sample(best_first, len(best_first))) == best_first


def test_the_causes_of_a_note_stay_together_with_the_proved_and_then_the_likeliest_first():
    found = [
        finding(Basis.NOTE, key="rare", note="a", odds=1),
        finding(Basis.NOTE, key="other note", note="b", odds=9),
        finding(Basis.NOTE, key="common", note="a", odds=5),
        finding(Basis.NOTE, key="proved", note="a", proved=True),
    ]
    assert keys(ranked(found)) == ["proved", "common", "rare", "other note"]


def test_a_sure_cause_stands_alone_and_unsure_ones_come_with_checks():
    unsure = [finding(Basis.NOTE, key=key) for key in "abcd"]
    (sure,) = shown_causes([*unsure, finding(Basis.API_CHANGE, "high")])
    assert (sure.confidence, sure.origin, sure.check) == ("high", "versions", None)
    shown = shown_causes([finding(Basis.THREAD, "high"), *unsure[:2], finding(Basis.THREAD)])
    assert [each.key for each in shown] == ["a", "b", "THREAD/high"]
    assert all(each.confidence == "low" and each.check for each in shown)


@pytest.mark.parametrize("basis", [Basis.SIMILAR_NOTE, Basis.VERSION_GUESS, Basis.EARLIER_MESSAGE])
def test_a_guess_is_never_sure(basis):
    assert shown_causes([finding(basis, "high")])[0].confidence == "low"


def test_a_last_resort_is_used_only_when_nothing_better_is_known():
    assert is_needed(Basis.STATED, [finding(Basis.GENERIC_NOTE)])
    assert not is_needed(Basis.STATED, [finding(Basis.NOTE)])
    assert not is_needed(Basis.STATED, [finding(Basis.API_CHANGE, "high")])


def test_every_basis_has_an_origin():
    origins = {shown_causes([finding(basis)])[0].origin for basis in Basis}
    assert origins >= {"team", "note", "versions", "rule", "thread"}


def test_every_cause_has_a_key():
    made = [
        (f"{path.name}:{node.lineno}", {each.arg for each in node.keywords})
        for path in Path(rag.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Cause"
    ]
    assert made
    assert [place for place, given in made if "key" not in given] == []
    noted = [note.key_of(each) for note in map(builtin_note, listings()) for each in note.causes]
    assert all(noted)
    assert len(set(noted)) == len(noted)


def test_a_diagnoser_that_raises_is_skipped_with_one_warning(monkeypatch, caplog):
    def broken(failure):
        yield finding(Basis.TEAM_NOTE, "high")
        raise ValueError("no such\nthing")

    expected = Assistant.open().ask(forum.REMOVED)
    monkeypatch.setattr(diagnose, "_DIAGNOSERS", [broken, *diagnose._DIAGNOSERS])
    assert Assistant.open().ask(forum.REMOVED) == expected
    assert expected.causes
    (warning,) = caplog.records
    assert "broken: ValueError: no such" in warning.message
    assert "\n" not in warning.message
