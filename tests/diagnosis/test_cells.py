import pytest

from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import gather_evidence

CELL = "Cell In[4], line 1\n----> 1 "


@pytest.mark.parametrize(
    ("frame", "name", "keys"),
    [
        (CELL, "encoder", ["rule/name-not-set"]),
        (CELL, "torch", ["rule/missing-name"]),
        ('File "job.py", line 1, in <module>\n    ', "encoder", []),
    ],
)
def test_a_pasted_name_error_is_put_down_to_a_cell_only_in_a_notebook(frame, name, keys):
    failure = gather_evidence(f"{frame}{name}.eval()\nNameError: name '{name}' is not defined")
    assert [each.cause.key for each in diagnose(failure)] == keys
