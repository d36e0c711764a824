"""What is really gathered agrees with what notes are told to expect."""

import json
import runpy
import traceback

import pytest

from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.probe import snapshot
from rag.rules.signatures import functions
from support.declared import disagreements

PROGRAM = """
import numpy as np, torch
from torch import nn
model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.ReLU(), nn.Linear(5, 3), nn.Softmax(1))
optimizer = torch.optim.SGD(model.parameters(), lr=1)
loader = torch.utils.data.DataLoader([np.zeros(2), np.zeros(3)[::-1]], batch_size=2)
held = {"labels": torch.eye(2).long(), 3: (None, True, 1.5, "a", torch.float32, iter([]))}
out = model(torch.rand(1, 2, 5))
picked = out.detach()
for _ in range(1):
    """
FAILURES = {
    "model(torch.rand(1, 2, 4))": "layer",
    "next(iter(loader))": "batch",
    "model.load_state_dict({'2.bias': torch.ones(1), 'x': out})": "state_dict",
    "picked.sum().backward()": "cut",
    "torch.cat([out, out], dim=9)": "operands",
    "raise RuntimeError('out of memory')": "memory",
}


@pytest.mark.parametrize(("line", "fact"), FAILURES.items())
def test_the_probe_records_what_is_declared(tmp_path, line, fact):
    (tmp_path / "train.py").write_text(PROGRAM + line)
    with pytest.raises((RuntimeError, IndexError, ValueError)) as raised:
        runpy.run_path(str(tmp_path / "train.py"))
    error = raised.value.with_traceback(raised.tb.tb_next)
    text = "".join(traceback.format_exception(error))
    recorded = json.loads(json.dumps(snapshot(error)))
    facts = gather_evidence(text, Access(), inspection=recorded).facts
    assert facts[fact] and facts["here"]["in_loop"]
    assert disagreements(facts) == []
    assert {name[:-2] for name in facts if name.endswith("()")} | {"known"} == set(functions())


def test_a_disagreement_is_noticed():
    facts = {"loader": {"size": 1, "length": "1"}, "tensors": [{"kind": "matrix"}]}
    assert disagreements(facts) == ["loader.size", "loader.length", "tensors.0.kind"]
