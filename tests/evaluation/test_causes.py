import json
from pathlib import Path

import lxml.html
import pytest

from rag.core.settings import load_settings
from rag.evaluation.causes import score_causes
from support import forum
from support.commands import assert_one_clear_line, rag


def evaluated(tmp_path, *cases):
    (tmp_path / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    return rag("eval", tmp_path, "--json", "--out", tmp_path / "out")


def test_the_projects_own_failures_are_diagnosed_no_worse_than_before():
    """From their tracebacks alone. Raise the floor when the score rises."""
    cases = Path(__file__).parents[2] / "eval" / "diagnosed-failures" / "cases.jsonl"
    report = score_causes(load_settings(), cases)
    wrong = [case.id for case in report.cases if not case.right]
    assert report.right.count >= 60, wrong
    assert report.right_when_high.count >= 23
    assert report.right_when_high.of - report.right_when_high.count <= 1, wrong
    assert (report.harmful.count, report.root_error_found.rate) == (0, 1)


def test_only_the_one_remedy_is_right(tmp_path):
    shapes = {"text": forum.SHAPES.replace("128", "100"), "error": "mat1 and mat2"}
    family = {"kind": "cause", "family": "shapes"}
    finished = evaluated(
        tmp_path,
        shapes | {"id": "right", "accept": ["in_features"]},
        shapes | {"id": "wrong", "accept": ["reboot"], "error": "another error", "fix": "<b>"},
        shapes | {"id": "harmful", "accept": ["in_features"], "reject": ["layer"]},
        shapes | family | {"id": "hedged", "accept": ["in_features"]},
        shapes | family | {"id": "sibling", "accept": ["Linear"]},
        {"id": "silent", "traceback": forum.UNRELATED, "accept": []},
    )
    report = json.loads(finished.stdout)["causes"]
    assert [case["id"] for case in report["cases"] if case["right"]] == ["right", "silent"]
    assert (report["harmful"]["count"], report["no_cause"]["count"]) == (1, 1)
    assert report["root_error_found"] == {"count": 4, "of": 5, "rate": 0.8}
    listed = lxml.html.parse(tmp_path / "out" / "report.html").getroot().find_class("case")
    assert len(listed) == 4
    assert "harmful" in listed[0].text_content()
    shown, wanted = listed[1].xpath(".//dd")
    assert "in_features" in shown.xpath(".//code/text()")
    assert "`" not in shown.text_content()
    assert wanted.text_content().strip() == "<b>"
    assert listed[1].findtext("pre") == shapes["text"]


@pytest.mark.parametrize(
    ("case", "phrase"), [({"text": "x"}, "`accept`"), ({"text": "x", "accept": ["("]}, "patterns")]
)
def test_a_bad_case_is_named(tmp_path, case, phrase):
    assert_one_clear_line(evaluated(tmp_path, case), "line 1", phrase)
