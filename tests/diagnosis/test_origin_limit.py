"""Following a value takes a bounded amount of work, however the code is tangled."""

import pytest

from rag.diagnosis.origin.causes import traced_causes, where_made
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access

ERROR = "AttributeError: 'NoneType' object has no attribute 'shape'"


def failure_after(tmp_path, opening):
    (script := tmp_path / "train.py").write_text(f"{opening}y = x.shape\n")
    frame = f'  File "{script}", line {len(opening.splitlines()) + 1}, in <module>\n    y = x.shape'
    return gather_evidence(f"Traceback (most recent call last):\n{frame}\n{ERROR}", Access())


@pytest.mark.parametrize(("branches", "confidence"), [(5, "high"), (400, "low")])
def test_past_the_limit_the_nearest_line_is_only_possible(tmp_path, caplog, branches, confidence):
    opening = "if a:\n    z = z.relu()\n" * branches + "x = None if b else z\n"
    (found,) = traced_causes(failure_after(tmp_path, opening))
    assert (found.cause.location.line, found.cause.confidence) == (2 * branches + 1, confidence)
    assert caplog.text.count("only the nearest were checked") == (confidence == "low")


def test_a_search_that_was_cut_short_names_no_maker(tmp_path):
    opening = "x = load()\n" + "if a:\n    x = x.relu()\n" * 400
    assert where_made(failure_after(tmp_path, opening)) == []
