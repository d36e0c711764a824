import json
import signal
import subprocess
import sys
import time
from itertools import takewhile

import pytest

from rag.core.losses import lasting_nan
from rag.following.signs import Signs
from rag.tracebacks.ranks import read_ranks
from support.commands import RAG, rag

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

HANGS = "import queue\nprint('ready', flush=True)\nqueue.Queue().get()\n"
BROADCAST = (
    "/site-packages/torch/nn/modules/loss.py:634: UserWarning: Using a target size "
    "(torch.Size([{}])) that is different to the input size (torch.Size([32, 1])). This will "
    "likely lead to incorrect results due to broadcasting. Please ensure they have the same size.\n"
)


def start(folder, source, *options):
    (folder / "job.py").write_text(source)
    command = [*RAG, "run", "--report", "why.json", *options, "--", sys.executable, "job.py"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def keys(folder):
    return [each["key"] for each in json.loads((folder / "why.json").read_text())["causes"]]


def test_a_hang_is_explained_once_while_it_lasts_and_kept_in_the_report(tmp_path):
    with start(tmp_path, HANGS, "--stall", "3") as job:
        said = list(takewhile(lambda line: "The queue is empty" not in line, job.stderr))
        assert (job.poll(), keys(tmp_path)) == (None, ["stall/empty-queue"])
        job.terminate()
        assert ("".join(said) + job.stderr.read()).count("fallen silent") == 1
    assert (job.returncode, keys(tmp_path)) == (-signal.SIGTERM, ["stall/empty-queue"])


def test_a_wait_is_not_told_again_because_another_thread_prints(tmp_path):
    source = (
        "import os, sys, threading\n"
        "def beat():\n"
        "    for line in sys.stdin:\n"
        "        print('alive', flush=True)\n"
        "threading.Thread(target=beat).start()\n"
        "os.read(os.pipe()[0], 1)\n"
    )
    with start(tmp_path, source, "--stall", "2") as job:
        assert any("stands still" in line for line in job.stderr)
        time.sleep(1)  # Output that comes at once is taken for rag's own.
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        time.sleep(6)
        job.terminate()
        assert "fallen silent" not in job.stderr.read()


def test_a_scheduler_that_ends_a_hung_job_gets_its_cause(tmp_path):
    with start(tmp_path, HANGS) as job:
        job.stdout.readline()
        time.sleep(12)
        job.terminate()
        assert "job.py:3" in job.stderr.read()
    assert (job.returncode, keys(tmp_path)) == (-signal.SIGTERM, ["stall/empty-queue"])


def test_a_stall_that_the_job_gets_over_is_forgotten(tmp_path):
    with start(tmp_path, "input()\nprint('on')\n", "--stall", "3") as job:
        assert any("The job waits for input" in line for line in job.stderr)
        assert job.communicate("yes\n")[0] == "on\n"
    assert (job.returncode, keys(tmp_path)) == (0, [])


def test_a_nan_loss_and_a_harmful_warning_are_explained_at_exit_0(tmp_path):
    output = BROADCAST.format(32) + "".join(f"loss {n}\n" for n in (2.0, 9e9, "nan", "nan"))
    finished = rag("run", "--report", "why.json", "--", "printf", output, cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (0, output)
    assert "Training diverged" in finished.stderr
    assert len(keys(tmp_path)) == 2


@pytest.mark.parametrize(
    "output",
    [
        "loss nan\nloss 0.5\n",
        "loss 0.5 val_loss nan\n" * 3,
        "loss nan, skipping the batch\n" * 3,
        "{'loss': 0.7, 'grad_norm': nan}\n" * 3,
        "loss=0.5 aux_loss=nan\n" * 3,
        BROADCAST.format(""),
    ],
)
def test_healthy_output_is_no_sign(output):
    signs = Signs()
    signs.read([output.encode()])
    assert list(signs.due(0)) == []


@pytest.mark.parametrize(
    "line",
    [
        "Epoch 3: 40%|####  | 4/10 [00:01<00:02, 3it/s, train_loss=nan.0]",
        "step 7 | Loss: tensor(nan, grad_fn=<MseLossBackward0>)",
        "{'loss': 0.0, 'grad_norm': nan, 'epoch': 1.0}",
        '{"train/loss": NaN}',
        "epoch 2 loss nan acc 0.10",
    ],
)
def test_a_nan_is_read_as_loggers_write_it(line):
    before, nans = lasting_nan(f"loss 0.9\n{line}\r{line}")
    assert (len(before), len(nans)) == (1, 2)


def test_a_job_that_runs_well_waits_for_no_parser_and_no_notes():
    finished = rag("run", "--", "echo", "loss 0.5", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "rag.following.follow" in finished.stderr
    assert "rag.tracebacks" not in finished.stderr


def test_a_timeout_is_explained_by_the_stall_before_it(tmp_path):
    source = HANGS.replace(
        "queue.Queue().get()",
        "import signal\n"
        "def give_up(*_):\n"
        "    raise RuntimeError('Timed out waiting 9000ms for recv operation to complete')\n"
        "signal.signal(signal.SIGALRM, give_up)\n"
        "signal.alarm(12)\n"
        "queue.Queue().get()",
    )
    with start(tmp_path, source) as job:
        assert job.stderr.read().count("The queue is empty") == 1
    assert (job.returncode, keys(tmp_path)) == (1, ["stall/empty-queue"])


def test_a_log_forgets_a_silence_once_a_rank_fails():
    log = (
        "rag: rank 0,1 on a: waiting in barrier\n"
        "[rank1]: Traceback (most recent call last):\n"
        '[rank1]:   File "train.py", line 3, in <module>\n'
        "[rank1]: KeyError: 'label'\n"
    )
    assert [(each.rank, each.state) for each in read_ranks(log)] == [(1, "failed: KeyError")]


def test_a_watch_that_saw_no_training_says_so():
    said = [rag("run", *flag, "--", sys.executable, "-c", "").stderr for flag in (["--watch"], [])]
    assert "checked no training" in said[0]
    assert said[1] == ""
