"""The facts and functions that many notes share."""

import pytest

from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.rules.expressions import evaluate

PROGRAM = """\
def predict(model, batches):
    unused = model.encode(batches)
    features = model.encode(batches)
    state = model.start()
    total = 0
    for batch in batches:
        out, state = model(batch, features, state)
        total += out
        total.backward()
    model.step()
"""


@pytest.fixture
def facts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(PROGRAM)
    paste = (
        "Traceback (most recent call last):\n"
        f'  File "{tmp_path / "train.py"}", line 9, in predict\n'
        "    total.backward()\nRuntimeError: no\n"
    )
    return gather_evidence(paste, Access()).facts


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("[p.line for p in above('model')]", [1, 2, 3, 4, 7]),
        ("[p.line for p in source_in('predict', 'step')] + source_in('other', 'step')", [10]),
        ("[feeds(p) for p in source_all('encode')]", [False, True]),
        ("loop_around(here)", "for batch in batches:"),
        ("loop_around(source('encode'))", None),
        ("outside_forward.line", 9),
        ("[is_inference, is_distributed, in_package_build]", [True, False, False]),
        ("[known(tensor_operands), known(label_name)]", [False, False]),
        ("package_for('PIL')", "pillow"),
        ("package_for('anyones_name')", None),
    ],
)
def test_expression(facts, expression, value):
    assert evaluate(expression, facts) == value


def test_a_loop_reads_replaces_or_adds_to_what_it_takes_over(facts):
    names = ["unused", "features", "state", "total", "out"]
    values = [{"name": name, "function": "predict"} for name in names]
    taken = evaluate("made_before_loop(held)", {**facts, "held": values})
    assert {each["name"]: each.get("accumulates") for each in taken} == {
        "features": None,
        "state": False,
        "total": True,
    }


def test_without_the_probe_only_a_name_tells_inference():
    paste = (
        'Traceback (most recent call last):\n  File "a.py", line 2, in fit\n    f()\nKeyError: 1'
    )
    assert "is_inference" not in gather_evidence(paste).facts
