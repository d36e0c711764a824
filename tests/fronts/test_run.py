import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from rag.following.question import question
from rag.jobs import job
from rag.jobs.job import Ending
from rag.jobs.looker import Looker
from rag.jobs.relay import Relay
from rag.tracebacks import parse
from support import forum
from support.commands import RAG, rag
from support.llm_server import free_port

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and terminals")

# Names each signal that it gets. A handler alone would merge two that come close together.
LISTENER = """
import os, signal, sys
heard, bell = os.pipe()
os.set_blocking(bell, False)
signal.set_wakeup_fd(bell)
for name in "INT TERM HUP QUIT USR1 USR2".split():
    signal.signal(getattr(signal, "SIG" + name), lambda *_: None)
print("ready", flush=True)
while True:
    print(signal.Signals(os.read(heard, 1)[0]).name, flush=True)
"""


def python(code):
    return ["--", sys.executable, "-S", "-c", code]


@contextmanager
def started(*arguments, **streams):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    command = [*RAG, "run", *arguments]
    with subprocess.Popen(command, bufsize=0, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def line(stream):
    assert select.select([stream], [], [], 60)[0]
    return stream.readline().decode().strip()


@contextmanager
def on_terminal(command, **options):
    import pexpect

    with pexpect.spawn(command[0], command[1:], timeout=30, **options) as terminal:
        yield terminal


def test_pipes_carry_the_exact_bytes_and_success_adds_nothing():
    data = bytes(range(256)) * 4000 + b"\r\n"
    with started("--", "sh", "-c", r"cat; printf 'a\r\nb' >&2") as process:
        assert process.communicate(data, timeout=60) == (data, b"a\r\nb")
        assert process.returncode == 0


def test_one_destination_keeps_the_order():
    code = "import os\nfor n in range(500): os.write(1 + n % 2, b'%d ' % n)"
    with started(*python(code), stderr=subprocess.STDOUT) as process:
        assert list(map(int, process.stdout.read().split())) == list(range(500))


def test_the_job_gets_our_environment_and_descriptors():
    given = {"PATH": os.environ["PATH"], "ODD": "a=b"}
    with started("--no-inspect", "--", "env", env=given) as process:
        assert dict(row.split("=", 1) for row in process.stdout.read().decode().split()) == given
    source, inlet = os.pipe()
    with started(*python(f"import os; os.write({inlet}, b'x')"), pass_fds=[inlet]) as process:
        os.close(inlet)
        assert os.read(source, 1) == b"x"
    os.close(source)


def test_success_loads_nothing_heavy():
    imports = rag("run", "true", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {row.rpartition("|")[2].strip() for row in imports.splitlines()}
    assert "rag.jobs.job" in modules
    assert not modules & {"numpy", "faiss", "onnxruntime", "rich", "rag.assistant"}


def test_an_early_error_is_found_under_much_noise(forum_index):
    code = (
        f"import sys; print('result'); print({forum.traceback(forum.SHAPES)!r}, file=sys.stderr)\n"
        "sys.stderr.write('closing worker\\n' * 300_000); sys.exit(3)"
    )
    finished = rag("run", "-k", 1, "--llm", "none", "--index", forum_index, *python(code))
    assert (finished.returncode, finished.stdout) == (3, "result\n")
    advice = finished.stderr.rpartition("closing worker\n")[2]
    assert "nn.Linear(128, 10)" in advice
    assert "Extractive summary" in advice


def test_a_job_killed_in_silence_gets_advice_and_we_die_the_same_way():
    finished = rag("run", "--", "sh", "-c", "kill -KILL $$")
    assert finished.returncode == -signal.SIGKILL
    assert "needs more RAM" in finished.stderr


@pytest.mark.parametrize("status", [-11, 139])
@pytest.mark.parametrize("output", ["", "epoch 1\nx.py:3: UserWarning: this is slow\nepoch 2"])
def test_a_crash_becomes_the_error(status, output):
    assert "Segmentation fault" in parse(question(Ending(status, [output], False))).error.message


@pytest.mark.parametrize(
    ("status", "output"),
    [(1, "\n"), (130, "bye"), (-15, "bye"), (1, forum.traceback("KeyboardInterrupt"))],
)
def test_nothing_is_asked_without_a_fault_to_go_on(status, output):
    assert question(Ending(status, [output], False)) is None


def test_a_failed_lookup_is_one_line_and_keeps_the_status(tmp_path):
    finished = rag("run", "--config", tmp_path / "gone", "--", "sh", "-c", "echo Oops; exit 7")
    (said,) = finished.stderr.splitlines()
    assert finished.returncode == 7
    assert "gone" in said


def test_a_command_that_cannot_start(tmp_path):
    (tmp_path / "train.py").touch()
    for name, status, cause in [("gone", 127, "not found"), ("train.py", 126, "executable")]:
        finished = rag("run", "--", tmp_path / name)
        (said,) = finished.stderr.splitlines()
        assert finished.returncode == status
        assert cause in said


def test_each_signal_arrives_once_whether_sent_to_us_or_to_the_group():
    names = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"]
    with started(*python(LISTENER), preexec_fn=hear_all_signals) as process:
        assert line(process.stdout) == "ready"
        for name, following in zip(names, names[3:] + names[:3], strict=True):
            # Signals are passed on in order, so a second copy would come before the next one.
            os.killpg(process.pid, signal.Signals[name])
            assert line(process.stdout) == name
            os.kill(process.pid, signal.Signals[following])
            assert line(process.stdout) == following


def hear_all_signals():
    """The tests may themselves be running under nohup, or in the background."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


def test_a_leftover_process_neither_holds_us_nor_loses_its_output():
    with started(
        "--", "sh", "-c", "exec 3<&0; (read word <&3; echo $word) & echo first"
    ) as process:
        assert process.wait(60) == 0
        assert process.communicate(b"later\n", timeout=60) == (b"first\nlater\n", b"")


def test_a_slow_reader_gets_everything():
    with started(*python("print('x' * 100_000)")) as process:
        first = process.stdout.read(1)
        time.sleep(0.6)  # Longer than leftover processes are waited for.
        assert len(first + process.stdout.read()) == 100_001


def test_a_reader_that_leaves_ends_the_job_quietly():
    with started("--", "yes") as process:
        assert line(process.stdout) == "y"
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE
        assert process.stderr.read() == b""


def test_a_terminal_stays_a_terminal():
    code = """
import os, time
print([os.isatty(n) for n in range(3)], tuple(os.get_terminal_size()), "\\x1b[31m1%\\r2%")
print("hello", input("name? "))
while os.get_terminal_size() != (120, 40):
    time.sleep(0.02)
try:
    print("resized")
    time.sleep(60)
finally:
    print("saved")
"""
    command = [*RAG, "run", *python(code)]
    with on_terminal(command, dimensions=(30, 90), preexec_fn=hear_all_signals) as terminal:
        terminal.expect_exact(b"[True, True, True] (90, 30) \x1b[31m1%\r2%\r\nname? ")
        terminal.sendline("ada")
        terminal.expect_exact("hello ada")
        terminal.setwinsize(40, 120)
        terminal.expect_exact("resized")
        terminal.sendintr()
        rest = terminal.read()
        terminal.wait()
    assert b"saved" in rest
    assert rest.endswith(b"KeyboardInterrupt\r\n")
    assert terminal.signalstatus == signal.SIGINT


def test_ctrl_z_and_fg_in_a_shell():
    shell = ["bash", "--norc", "--noediting", "+o", "history", "-i"]
    with on_terminal(shell, preexec_fn=hear_all_signals) as terminal:
        job = "sh -c 'echo $((6 * 7))up; read word; echo got-$word'"
        terminal.sendline(f"'{sys.executable}' -m rag run -- {job}")
        terminal.expect_exact("42up")
        terminal.sendcontrol("z")
        terminal.expect_exact("Stopped")
        terminal.sendline("fg; echo status-$?")
        terminal.sendline("back")
        terminal.expect_exact("got-back")
        terminal.expect_exact("status-0")


def test_torchrun_gets_the_fix_for_the_rank_that_failed(tmp_path, forum_index):
    pytest.importorskip("torch")
    script = tmp_path / "train.py"
    script.write_text(
        "import torch, torch.distributed as dist\n"
        "dist.init_process_group('gloo')\n"
        "if dist.get_rank() == 1:\n"
        "    head = torch.nn.Linear(64, 10)\n"
        "    head(torch.ones(8, 128))\n"
        "dist.barrier()\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", script]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    finished = rag("run", "--index", forum_index, "--", *torchrun, env=loopback)
    output, _, advice = finished.stderr.partition("── rag")
    assert finished.returncode == 1
    assert "ChildFailedError" in output
    assert forum.SHAPES in advice
    assert "nn.Linear(128, 10)" in advice


def test_the_status_is_the_jobs_though_the_parent_ignores_sigchld():
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    with started("--", "sh", "-c", "exit 3", preexec_fn=ignore) as process:
        assert process.wait(60) == 3


@pytest.mark.parametrize("name", ["./job", "job"])
def test_a_script_with_no_interpreter_line_runs_as_in_a_shell(tmp_path, name):
    (tmp_path / "job").write_text('echo "got $1"\n')
    (tmp_path / "job").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    finished = rag("run", "--", name, "a b", cwd=tmp_path, env=path)
    assert (finished.returncode, finished.stdout) == (0, "got a b\n")


def test_a_binary_for_another_machine_is_not_given_to_the_shell(tmp_path):
    (tmp_path / "job").write_bytes(b"\xcf\xfa\xed\xfe\0\0\0\0\necho ran\n")
    (tmp_path / "job").chmod(0o755)
    finished = rag("run", "--", tmp_path / "job")
    assert (finished.returncode, finished.stdout) == (126, "")
    assert "not a program for this machine" in finished.stderr


def test_windows_is_given_the_whole_path_of_the_active_python(tmp_path, monkeypatch):
    (tmp_path / "python").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    relay, looker = Relay(1), Looker(lambda *_: None, None)
    start = partial(job._start, folder=None, inlets=[relay.inlet])
    started_job = job._run_on_windows(["python", "-c", "echo $0"], {}, start, [relay], looker)
    looker.finish()
    relay.job_exited()
    relay.wait()
    assert (started_job[0], relay.text().strip()) == (0, str(tmp_path / "python"))


@pytest.mark.parametrize("name", ["XCPU", "ALRM", "VTALRM", "ABRT", "SEGV", "RTMIN", "RTMAX"])
def test_any_signal_that_would_end_us_is_left_to_the_job(name):
    number = getattr(signal, f"SIG{name}", None) or pytest.skip("not on this system")
    listener = LISTENER.replace('"INT TERM', f'"{name} INT TERM')
    with started(*python(listener)) as process:
        assert line(process.stdout) == "ready"
        for send in (os.kill, os.killpg):
            send(process.pid, number)
            assert line(process.stdout) == number.name
            os.kill(process.pid, signal.SIGUSR1)
            assert line(process.stdout) == "SIGUSR1"


def test_sigkill_to_us_ends_the_job():
    with started(*python(LISTENER)) as process:
        assert line(process.stdout) == "ready"
        os.kill(process.pid, signal.SIGUSR1)
        assert line(process.stdout) == "SIGUSR1"
        process.kill()
        with pytest.raises(BrokenPipeError):  # Once the job has gone, nothing reads its input.
            for _ in range(600):
                process.stdin.write(b"x")
                time.sleep(0.05)


def test_a_full_screen_program_gets_each_key_at_once():
    code = """
import curses
def main(screen):
    screen.addstr("press")
    return screen.getkey()
print("got", curses.wrapper(main), "then", input())
"""
    variables = os.environ | {"TERM": "xterm"}
    with on_terminal([*RAG, "run", *python(code)], env=variables) as terminal:
        terminal.expect_exact("press")
        terminal.send("q")
        terminal.expect_exact("\x1b[?1049l")
        time.sleep(0.3)
        assert terminal.getecho()
        terminal.sendline("word")
        terminal.expect_exact("got q then word")
