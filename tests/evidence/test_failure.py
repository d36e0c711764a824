import pytest

from rag.evidence.failure import gather_evidence
from support.environments import Venv


@pytest.mark.parametrize(("loaded", "known"), [("2.6.0", "2.6.0+cu124"), ("2.5.1", "2.5.1")])
def test_a_loaded_version_wins_but_keeps_the_build_that_the_disk_tells(tmp_path, loaded, known):
    venv = Venv(tmp_path / "env").add("torch", "2.6.0", version="__version__ = '2.6.0+cu124'")
    inspection = {"versions": {"torch": loaded}}
    evidence = gather_evidence("RuntimeError: failed", python=venv.python, inspection=inspection)
    assert evidence.environment.packages["torch"] == known
