import pytest

from rag import Assistant


@pytest.mark.parametrize(
    ("meant", "relayed"), [("_encode_all", False), ("inner._encode", False), ("encode_al", True)]
)
def test_pythons_guess_is_relayed_only_if_it_is_public(meant, relayed):
    said = f"AttributeError: 'Coder' object has no attribute 'encode_all'. Did you mean: '{meant}'?"
    causes = Assistant.open().ask(said).causes
    assert any(meant in cause.advice for cause in causes) == relayed
