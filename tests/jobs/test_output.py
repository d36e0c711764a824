"""Where the job's output goes, and what is kept of it."""

import io
import subprocess
import sys

import pytest

from rag.jobs.console import ConsoleDecoder, console_variables
from rag.jobs.transcript import BLOCK, Transcript
from rag.tracebacks import parse
from support.commands import RAG
from support.forum import SHAPES, traceback

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")

JOBS = {
    "shell": ["sh", "-c", "trap '' XFSZ; for n in $(seq 3000); do echo row $n; done; : >done"],
    "killed by the limit": ["seq", "3000"],
    "python": [sys.executable, "-S", "-c", "print('x' * 9000, flush=True); open('done', 'w')"],
}


@linux
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("redirect", [">/dev/full 2>&1", ">log 2>&1", ">&- 2>/dev/null"])
def test_output_that_cannot_be_written_is_to_the_job_as_it_is_alone(tmp_path, job, redirect):
    def outcome(name, *before):
        (folder := tmp_path / name).mkdir()
        shell = ["sh", "-c", f'ulimit -c 0; ulimit -f 4; exec "$@" {redirect}', "sh"]
        # With no config to read, `rag` looks for no fixes.
        status = subprocess.run([*shell, *before, *JOBS[job]], cwd=folder, timeout=60).returncode
        return status, {file.name: file.read_bytes() for file in folder.iterdir()}

    assert outcome("with", *RAG, "run", "--config", "absent", "--") == outcome("alone")


@linux
def test_a_log_is_read_back_from_where_the_job_began(tmp_path):
    (tmp_path / "log").write_text(traceback("ModuleNotFoundError: No module named 'cv2'") + "\n")
    job = ["sh", "-c", 'test -f /dev/stdout && echo "$0" >&2; exit 3', traceback(SHAPES)]
    with (tmp_path / "log").open("a") as log:
        ran = subprocess.run([*RAG, "run", "--", *job], stdout=log, stderr=log, timeout=120)
    advice = (tmp_path / "log").read_text().partition("── rag")[2]
    assert ran.returncode == 3 and "mat1 and mat2" in advice and "cv2" not in advice


def kept_of(output):
    kept, source = Transcript(), io.BytesIO(output)
    while count := source.readinto(kept.space()[:100_000]):
        kept.filled(count)
    return kept.text()


def test_a_traceback_in_the_middle_of_a_long_output_is_kept():
    rows = b"closing worker\n" * (BLOCK // 15 + 1)
    text = kept_of(rows * 3 + traceback(SHAPES).encode() + b"\n" + rows * 12 + b"the end")
    assert parse(text).error.message in SHAPES and text.endswith("the end")


def test_binary_output_may_still_end_in_a_traceback():
    text = kept_of(b"\x1f\x8b" + bytes(range(256)) * 400 + b"\n" + traceback(SHAPES).encode())
    assert parse(text).error.message in SHAPES


@pytest.mark.parametrize("given", ["cp1252", "cp1252:strict"])
def test_a_python_bound_for_a_windows_console_can_print_any_character(given):
    local = {"PYTHONIOENCODING": given}
    command = [sys.executable, "-S", "-c", "print('\\u2713')"]
    assert subprocess.run(command, env=local, capture_output=True).returncode == 1
    printed = subprocess.check_output(command, env=local | console_variables(local, True))
    console = ConsoleDecoder("cp437")
    assert "".join(console.decode(bytes([byte])) for byte in printed).strip() == "✓"
    assert console.decode("déjà".encode("cp437")) == "déjà"
    assert console_variables(local, to_console=False) == {}
