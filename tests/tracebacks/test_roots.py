import pytest

from rag.tracebacks import parse

DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
TORCH = "/env/site-packages/torch/utils/data/worker.py"
LIBRARY = "/usr/lib/python3.12/zoneinfo/_common.py"


def trace(error, code="work()", path="job.py"):
    frame = f'  File "{path}", line 3, in run\n    {code}\n'
    return f"Traceback (most recent call last):\n{frame}{error}\n"


ROOT = "RuntimeError: the real one"
REAL = trace(ROOT)
PEER = trace("RuntimeError: [pair.cc:5] Connection closed by peer [127.0.0.1]:4000")
LAUNCHER = trace("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:")
OTHER = trace("OSError: another one")

CASES = {
    "cause": REAL + CAUSED + trace("JobFailed: stage 2", "raise JobFailed(stage) from error"),
    "broken handler": REAL + DURING + trace("NameError: name 'log' is not defined"),
    "cache miss": trace("KeyError: 'a'", "cache[key]") + DURING + REAL,
    "end of data": trace("StopIteration") + DURING + REAL,
    "empty queue": trace("_queue.Empty") + CAUSED + REAL,
    "library rewords": trace("OSError: 2", path=LIBRARY) + DURING + trace(ROOT, "raise", LIBRARY),
    "worker": trace("RuntimeError: Caught RuntimeError in replica 0 on device 0.") + REAL,
    "spawn": trace("ProcessRaisedException:\n\n-- Process 0 terminated with the following") + REAL,
    "torchrun": PEER + REAL + LAUNCHER,
    "warning": "a.py:1: UserWarning: slow\n  f()\n" + REAL,
    "destructor": "Exception ignored in: <function close>\n" + OTHER + REAL,
    "survived": OTHER + "INFO step done\n" * 20 + REAL,
    "asked first": f"I get\n{REAL}When I change the path I get\n{OTHER}",
    "moved on": f"{OTHER}I fixed that one, but now I get\n{REAL}",
    "interrupted": REAL + trace("KeyboardInterrupt"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_root_comes_first_and_the_rest_is_kept(case):
    paste = parse(CASES[case])
    assert f"{paste.error.type}: {paste.error.message}" == ROOT
    assert len(paste.errors) > 1


def test_a_lookup_that_the_user_wraps_is_still_the_cause():
    text = trace("KeyError: 'label'") + CAUSED + trace("JobFailed: stage 2", "raise JobFailed(s)")
    assert parse(text).error.type == "KeyError"


def test_interleaved_ranks_keep_their_own_frames():
    peer, real = PEER.splitlines(), trace(ROOT, "mine()").splitlines()
    text = "".join(f"[rank0]: {a}[rank1]: {b}\n" for a, b in zip(peer, real, strict=True))
    error = parse(text + LAUNCHER).error
    assert (error.message, error.failing_line) == ("the real one", "mine()")


def test_a_worker_error_points_at_the_users_loop():
    outer = trace("RuntimeError: Caught RuntimeError in DataLoader worker process 0.", "next(it)")
    error = parse(f"{outer}Original {trace(ROOT, path=TORCH)}").error
    assert (error.message, error.failing_line) == ("the real one", "next(it)")


def test_a_crash_beats_the_launcher_that_reports_it():
    summary = "  traceback : Signal 15 (SIGTERM) received by PID 7\n"
    summary += "  traceback : Signal 11 (SIGSEGV) received by PID 8\n"
    error = parse(f"{LAUNCHER}=====\n{summary}").error
    assert (error.kind, error.signature) == ("crash", "Signal 11 (SIGSEGV) received by PID N")


def test_a_device_side_assert_names_its_assertion():
    kernel = "Loss.cu:9: nll: block: [0,0,0], thread: [4,0,0] Assertion `t < n_classes` failed.\n"
    paste = parse(kernel * 3 + trace("RuntimeError: CUDA error: device-side assert triggered"))
    assert paste.error.signature.endswith("triggered Assertion t < n_classes failed")
    assert [error.kind for error in paste.errors] == ["exception", "crash"]


AT_THE_TOP = trace("OSError: no such plugin").replace("in run", "in <module>")
ROWS = "".join(f"row {number}\n" for number in range(50))


@pytest.mark.parametrize("crash", ["Segmentation fault (core dumped)", "Aborted (core dumped)"])
def test_a_crash_long_after_an_error_is_the_failure(crash):
    assert parse(AT_THE_TOP + ROWS + crash).error.kind == "crash"
    assert parse(AT_THE_TOP + crash).error.type == "OSError"


def test_the_work_and_the_crash_of_other_ranks_do_not_clear_the_one_that_failed():
    summary = "  traceback : Signal 11 (SIGSEGV) received by PID 8\n  exitcode  : 1 (pid: 7)\n"
    assert parse(AT_THE_TOP + ROWS + LAUNCHER + summary).error.type == "OSError"
