import json
import sys
import sysconfig
from pathlib import Path

import pytest

from rag.jobs.interpreter import python_of
from support.commands import assert_one_clear_line, rag
from support.environments import Venv

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

# Its message has several known causes, and nothing here decides among them.
UNDECIDED = """
import torchvision
raise RuntimeError("mat1 and mat2 shapes cannot be multiplied (308x24 and 7x32)")
"""
NOT_INSPECTED = "Could not inspect"


@pytest.fixture
def job(tmp_path):
    """Runs in an environment of its own, which has no `rag`."""
    python = Venv(tmp_path / "venv").add("torchvision", "4.2").python
    (tmp_path / "job.py").write_text(UNDECIDED)
    (tmp_path / "scratch").mkdir()

    def run(*arguments):
        arguments = [str(part).replace("PYTHON", str(python)) for part in arguments]
        variables = {"TMPDIR": str(tmp_path / "scratch")}
        finished = rag("run", "--report", "why.json", *arguments, cwd=tmp_path, env=variables)
        assert not list((tmp_path / "scratch").glob("rag-*"))
        finished.said = " ".join(finished.stderr.split())
        finished.report = json.loads((tmp_path / "why.json").read_text())
        return finished

    return run


def versions(finished):
    return (finished.report["environment"] or {}).get("packages", {})


def test_a_plain_run_asks_the_jobs_python_and_reports_as_ask_does(job):
    finished = job("--no-inspect", "--", "PYTHON", "job.py")
    assert (finished.returncode, versions(finished)["torchvision"]) == (1, "4.2")
    assert finished.report.keys() == json.loads(rag("ask", "--json", "Killed").stdout).keys()
    assert len(finished.report["causes"]) > 1


def test_inspection_reaches_through_a_shell_unless_turned_off(job, tmp_path):
    command = ("--", "sh", "-c", "PYTHON job.py")
    (tmp_path / "rag.toml").write_text("inspect = false")
    for options in ([], ["--config", "rag.toml", "--inspect"]):
        finished = job(*options, *command)
        assert versions(finished)["torchvision"] == "4.2"
        assert NOT_INSPECTED not in finished.said
    for options in (["--no-inspect"], ["--config", "rag.toml"]):
        assert "torchvision" not in versions(job(*options, *command))
    assert "torchvision" in versions(job("--no-inspect", "--python", "PYTHON", *command))


def test_the_answer_points_at_the_line_that_built_the_layer(job, tmp_path):
    (tmp_path / "job.py").write_text(
        "import torch\nfrom torch import nn\n"
        "net = nn.Sequential(\n  nn.Linear(4, 6),\n  nn.Linear(5, 2),\n)\nnet(torch.ones(3, 4))"
    )
    finished = job("--", sys.executable, "job.py")
    cause = finished.report["causes"][0]
    assert (cause["confidence"], cause["location"]["line"]) == ("high", 5)
    assert "job.py:5" in finished.said


def test_an_isolated_python_is_answered_from_its_traceback(job):
    finished = job("--", "PYTHON", "-I", "job.py")
    assert finished.said.count(NOT_INSPECTED) == 1
    assert finished.returncode == 1 and finished.report["causes"]


@pytest.mark.parametrize(("program", "status"), [("true", 0), ("false", 1), ("no-such-job", 127)])
def test_with_nothing_to_ask_an_empty_report_replaces_the_last(job, tmp_path, program, status):
    (tmp_path / "why.json").write_text("stale")
    finished = job("--", program)
    assert finished.returncode == status
    assert (finished.report["error"], finished.report["causes"]) == (None, [])


def test_a_report_that_cannot_be_written_stops_the_job_from_starting(tmp_path):
    finished = rag("run", "--report", tmp_path / "absent/why.json", "--", "echo", "ran")
    assert_one_clear_line(finished, "Cannot write", "--report")
    assert finished.stdout == ""


def test_a_python_that_cannot_describe_itself_does_not_cost_the_answer(job, tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\necho 'RuntimeError: CUDA out of memory'; exit 1")
    (tmp_path / "python").chmod(0o755)
    assert job("--", "./python").report["causes"]


@pytest.mark.parametrize(
    "start",
    [
        "#!{}",
        "#!{} -u",
        "#!/usr/bin/env {}",
        "#!/bin/sh\n'''exec' \"{}\" \"$0\" \"$@\"\n' '''",
    ],
)
def test_a_scripts_python_is_found(tmp_path, start):
    script = tmp_path / "train"
    script.write_text(start.format(sys.executable) + "\n")
    script.chmod(0o755)
    assert python_of([str(script)]) == Path(sys.executable)


def test_other_commands_have_no_python():
    assert python_of([f"{sysconfig.get_path('scripts')}/torchrun"]).name.startswith("python")
    assert python_of(["sh", "-c", "python"]) is None
    assert python_of(["no-such-job"]) is None
