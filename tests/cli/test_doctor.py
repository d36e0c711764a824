import json

import pytest

from rag.diagnosis.doctor.machine import small_shared_memory
from support.commands import assert_one_clear_line, rag
from support.environments import Venv, nvidia_smi


@pytest.mark.skipif(bool(small_shared_memory()), reason="this machine has a finding of its own")
def test_a_sound_environment_takes_one_line(tmp_path):
    venv = Venv(tmp_path / "env").with_real_torch()
    finished = rag("doctor", env={"VIRTUAL_ENV": str(venv.folder), "PATH": ""}, cwd=tmp_path)
    (line,) = finished.stdout.splitlines()
    assert finished.returncode == 0 and line.startswith(f"All is sound in {venv.python}")


def test_findings_as_text_and_as_json(tmp_path):
    venv = Venv(tmp_path / "env")
    env = {"PATH": nvidia_smi(tmp_path / "bin", "echo 'NVIDIA GeForce GTX 1080, 550.78, 6.1'")}
    text = rag("doctor", "--python", venv.folder, env=env)
    assert text.returncode == 1 and "pip install torch==2.14.1+cu126" in text.stdout

    finished = rag("doctor", "--python", venv.python, "--json", env=env)
    report = json.loads(finished.stdout)
    assert finished.returncode == 1 and report["environment"]["packages"] == {}
    assert report["environment"]["gpus"][0]["capability"] == "6.1"
    assert report["causes"][0]["title"].startswith("torch is not installed")


def test_no_interpreter(tmp_path):
    assert_one_clear_line(rag("doctor", "--python", tmp_path / "absent"), "There is no Python at")
    nothing = {"PATH": str(tmp_path), "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    assert_one_clear_line(rag("doctor", env=nothing), "--python")


def test_an_install_command_is_printed_once(tmp_path):
    assert rag("doctor", "--python", Venv(tmp_path).python).stdout.count("pip install") == 1
