"""Small trainings under the watch. `# %%` begins each, and `prelude.txt` comes before it.

A faulty one is named by the key of its finding, and `# here` marks the line. If its name says
"mended", the finding has a change, after which the program runs with no finding.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rag.core.source import Source
from rag.diagnosis.watched import wording
from support.watching import Runner

FOLDER = Path(__file__).parent
# It prints what any change to the arithmetic or to the random numbers would change.
STATE = """
print(torch.rand(1).item(), torch.is_grad_enabled())
for each in list(globals().values()):
    if isinstance(each, nn.Module):
        print([value.flatten().tolist() for value in each.state_dict().values()])
"""


def programs(name):
    _, *parts = re.split(r"^# %% (.*)\n", (FOLDER / f"{name}.txt").read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


HEALTHY, FAULTY, LIBRARIES = map(programs, ("healthy", "faulty", "libraries"))


@pytest.fixture(scope="module")
def runner():
    started = Runner()
    yield started
    started.close()


@pytest.fixture(scope="module")
def library_runner():
    pytest.importorskip("lightning")
    started = Runner(imports=["transformers.trainer", "lightning"])
    yield started
    started.close()


def run(runner, file, program=None, watch=True):
    if program:
        file.write_text((FOLDER / "prelude.txt").read_text() + program)
    ran = runner.run(file, 2 if "init_process_group" in file.read_text() else 1, watch)
    assert ran.status == 0, ran.output
    assert not [each for each in ran.unseen if "failed" in each]
    return ran


def key_of(name):
    return re.split("[,:]", name)[0]


def assert_found(runner, file, name, program):
    (cause,) = run(runner, file, program).causes
    assert cause.key == key_of(name)
    assert ("# here" in cause.location.code) == ("# here" in program)
    assert bool(cause.change) == ("mended" in name)
    if cause.change:
        file.write_text(Source(str(file), file.read_text()).edited(cause.change.edits))
        assert run(runner, file).causes == []


def assert_unchanged(runner, file, program):
    watched = run(runner, file, program + STATE)
    assert watched.causes == []
    assert watched.output == run(runner, file, watch=False).output


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program_gets_no_finding(runner, tmp_path, name):
    assert run(runner, tmp_path / "train.py", HEALTHY[name]).causes == []


# Ranks print in no fixed order.
@pytest.mark.parametrize("name", [name for name in HEALTHY if "ranks" not in name][::4])
def test_the_weights_and_the_output_are_as_without_the_watch(runner, tmp_path, name):
    assert_unchanged(runner, tmp_path / "train.py", HEALTHY[name])


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found_at_its_line(runner, tmp_path, name):
    assert_found(runner, tmp_path / "train.py", name, FAULTY[name])


@pytest.mark.libraries
@pytest.mark.parametrize("name", LIBRARIES)
def test_under_a_trainer_or_the_compiler(library_runner, tmp_path, name):
    if key_of(name) in wording():
        assert_found(library_runner, tmp_path / "train.py", name, LIBRARIES[name])
    else:
        assert_unchanged(library_runner, tmp_path / "train.py", LIBRARIES[name])


def test_a_check_that_fails_steps_aside_and_says_so_once(runner, tmp_path):
    file = tmp_path / "train.py"
    program = """
class Odd(Adam):
    __module__ = None
model = nn.Sequential(nn.Linear(8, 3), nn.Softmax(1))
odd = Odd(model.parameters())
odd.step()
odd.step()
fit(model, odd)
"""
    file.write_text((FOLDER / "prelude.txt").read_text() + program)
    ran = runner.run(file)
    assert ran.status == 0
    assert ["MissingCalls failed" in each for each in ran.unseen] == [True]
    assert [each.key for each in ran.causes] == ["softmax-twice"]


def test_rag_run_prints_a_finding_once_and_keeps_it_in_the_report(tmp_path):
    file, report = tmp_path / "train.py", tmp_path / "report.json"
    program = (
        FAULTY["never-cleared, mended"]
        + "with torch.autograd.detect_anomaly():\n    fit(mlp(), steps=9)\nprint('done')"
    )
    file.write_text((FOLDER / "prelude.txt").read_text() + program)
    command = [sys.executable, "-m", "rag", "run", "--watch", "--report", report, "--"]
    ran = subprocess.run(
        [*command, sys.executable, file], capture_output=True, text=True, cwd=tmp_path
    )
    assert (ran.returncode, ran.stdout) == (0, "done\n")
    assert ran.stderr.count("The gradients are never cleared") == 1
    assert ran.stderr.count("The watch cannot see") == 1
    (cause,) = json.loads(report.read_text())["causes"]
    assert (cause["key"], cause["origin"]) == ("never-cleared", "watch")
    assert "+    opt.zero_grad()" in cause["change"]["diff"]


# It stands in for a GPU, and counts what would wait for one.
ELSEWHERE = """
torch.Tensor.is_cpu, reads = False, []
for name in ("item", "tolist", "__bool__", "__float__", "__int__"):
    def read(tensor, original=getattr(torch.Tensor, name)):
        reads.append(step)
        return original(tensor)
    setattr(torch.Tensor, name, read)
step, model = 0, mlp(nn.Dropout())
opt = SGD(model.parameters(), lr=0.1)
for step, (x, y) in enumerate(batches(250), 1):
    update(opt, F.cross_entropy(model(x / (step != BAD)), y))
print(sorted({each for each in reads if each > 32}))
"""


def test_on_another_device_the_reads_back_off(runner, tmp_path):
    assert run(runner, tmp_path / "train.py", f"BAD = 0{ELSEWHERE}").output == "[64, 128]\n"


def test_a_nan_that_is_read_late_still_has_its_step(runner, tmp_path):
    (cause,) = run(runner, tmp_path / "train.py", f"BAD = 70{ELSEWHERE}").causes
    assert (cause.key, cause.title.split()[-1]) == ("nan-late", "70")
