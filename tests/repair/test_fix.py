"""`rag fix`, as a user runs it."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support.commands import RAG, assert_one_clear_line, rag

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it asks first")

MISSPELT = "import math\nprint(math.sqrtt(4))\n"
TRAINING = """
import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(6, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.randn(32, 4)
torch.save(model.state_dict(), "best.pt")
for step in range(30):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(x), x[:, :1])
    loss.backward()
    optimizer.step()
"""


@pytest.fixture
def project(tmp_path):
    for name in ("project", "scratch"):
        (tmp_path / name).mkdir()
    return tmp_path / "project"


def fix(project, source, *options):
    (project / "job.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    report, scratch = project.parent / "report.json", project.parent / "scratch"
    command = ["fix", "--report", report, *options, "--", sys.executable, "job.py"]
    finished = rag(*command, cwd=project, env={"TMPDIR": str(scratch), "PIP_NO_INDEX": "1"})
    assert not list(scratch.iterdir())
    finished.said = " ".join(finished.stdout.split())
    finished.report = json.loads(report.read_text()) if report.exists() else None
    return finished


def test_a_training_job_is_proved_and_its_checkpoint_is_left_alone(project):
    (project / "best.pt").write_text("a week of training")
    finished = fix(project, TRAINING)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "It trained for 30 steps" in finished.said
    assert {file.name: file.read_text() for file in project.iterdir()} == {
        "best.pt": "a week of training",
        "job.py": TRAINING,
    }
    change = finished.report["causes"][0]["change"]
    assert change["proved"]
    subprocess.run(["patch", "-p1"], input=change["diff"].encode(), cwd=project, check=True)
    assert "nn.Linear(8, 1)" in (project / "job.py").read_text()


def test_a_second_failure_behind_the_first_is_mended_too(project):
    finished = fix(project, MISSPELT + "print(math.floorr(2.5))\n", "--apply")
    assert (finished.returncode, len(finished.report["causes"])) == (0, 2)
    assert "sqrt(4))\nprint(math.floor(2.5)" in (project / "job.py").read_text()


@pytest.mark.parametrize(
    ("start", "encoding", "line_end"),
    [("# é\n", "utf-8-sig", "\r\n"), ("# coding: latin-1\n# é\n", "latin-1", "\n")],
)
def test_apply_keeps_the_encoding_and_line_ends_and_can_be_undone(
    project, start, encoding, line_end
):
    saved = (start + MISSPELT).replace("\n", line_end).encode(encoding)
    finished = fix(project, saved, "--apply")
    assert (project / "job.py").read_bytes() == saved.replace(b"sqrtt", b"sqrt")
    subprocess.run(shlex.split(finished.stdout.rpartition("To undo it: ")[2]), check=True)
    assert (project / "job.py").read_bytes() == saved


def test_a_change_that_fails_the_users_check_is_not_proved(project):
    finished = fix(project, MISSPELT, "--apply", "--check", "echo too slow; exit 1")
    assert finished.returncode == 1
    assert "Your check fails: too slow" in finished.said
    assert "AttributeError" in finished.said
    assert not any(c["change"]["proved"] for c in finished.report["causes"] if c["change"])
    assert (project / "job.py").read_text() == MISSPELT


def test_a_healthy_job_exits_0_and_one_with_no_change_to_try_exits_1(project):
    healthy, unknown = fix(project, "print(1)"), fix(project, "raise RuntimeError('odd')")
    assert (healthy.returncode, unknown.returncode) == (0, 1)
    assert "Nothing is wrong" in healthy.said
    assert "There is no change to try" in unknown.said


def test_run_points_to_fix_only_with_a_change_to_try(project):
    for source, has_change in ((MISSPELT, True), ("raise RuntimeError('odd')", False)):
        (project / "job.py").write_text(source)
        finished = rag("run", "--", sys.executable, "job.py", cwd=project)
        assert ("rag fix --" in finished.stderr) == has_change


def test_a_command_that_does_not_exist_gets_one_line(project):
    assert_one_clear_line(rag("fix", "--", "no-such-program", cwd=project), "no-such-program")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_folder(project, number):
    mark, scratch = f"sleeper-{os.getpid()}-{number}", project.parent / "scratch"
    child = [sys.executable, "-c", "import time; time.sleep(300)", mark]
    (project / "job.py").write_text(
        f"import subprocess\nsubprocess.run({child}, start_new_session=1)"
    )

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]

    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        [*RAG, "fix", "--", sys.executable, "job.py"], cwd=project, env=variables
    ) as run:
        while not sleepers():
            assert run.poll() is None
            time.sleep(0.1)
        run.send_signal(number)
    assert (run.returncode, sleepers(), list(scratch.iterdir())) == (130, [], [])
