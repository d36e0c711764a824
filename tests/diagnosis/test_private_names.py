import pytest

from rag.diagnosis.stated import stated_remedy
from rag.evidence.failure import gather_evidence


@pytest.mark.parametrize(
    ("meant", "relayed"), [("_encode_all", False), ("inner._encode", False), ("encode_al", True)]
)
def test_pythons_guess_is_relayed_only_if_it_is_public(meant, relayed):
    said = f"AttributeError: 'Coder' object has no attribute 'encode_all'. Did you mean: '{meant}'?"
    assert bool(stated_remedy(gather_evidence(said))) == relayed
