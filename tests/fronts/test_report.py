import difflib
import json
import os
import subprocess
import sys

import pytest

from rag.core.redaction import PLACEHOLDER
from rag.fronts.redacted import _cleaned
from support.commands import RAG, rag

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")
SECRET = "q7zx9rtpk2mnbv9lkjh"


@pytest.mark.parametrize("exists", [False, True])
def test_a_report_is_private_and_holds_paths_but_no_secret(tmp_path, exists):
    report = tmp_path / "why.json"
    if exists:
        report.write_text("stale" * 9999)
        report.chmod(0o644)
    code = f"import os\nopen('/home/ada/' + os.environ['ACME_KEY']).read(token='{SECRET}')"
    (tmp_path / "job.py").write_text(code)
    variables = {"ACME_KEY": "m4deup9value7"}
    rag("run", "--report", report, "--", sys.executable, "job.py", cwd=tmp_path, env=variables)
    text = report.read_text()
    assert f"/home/ada/{PLACEHOLDER}" in json.loads(text)["error"]["message"]
    assert SECRET not in text and "m4deup" not in text
    assert report.stat().st_mode & 0o777 == 0o600


def test_the_jobs_log_keeps_its_content_and_permissions(tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    log.chmod(0o644)
    with log.open("a") as output:
        subprocess.run([*RAG, "run", "--report", "/dev/stdout", "--", "echo", "ran"], stdout=output)
    assert json.loads(log.read_text().removeprefix("before\nran\n"))["causes"] == []
    assert log.stat().st_mode & 0o777 == 0o644


def test_a_fifo_is_written_and_left_alone(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    fifo.chmod(0o644)
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        rag("run", "--report", fifo, "--", "true")
        assert json.load(reader)["causes"] == []
    assert fifo.stat().st_mode & 0o777 == 0o644


def diff_of(old, new):
    lines = (each.splitlines(keepends=True) for each in (old, new))
    return _cleaned({"diff": "".join(difflib.unified_diff(*lines, "a/m.py", "b/m.py"))}, ())["diff"]


@pytest.mark.parametrize(
    ("before", "after"), [("b = 2\n", "b = 3\n"), ("b = 2\n", ""), ("c", "z\nc")]
)
def test_a_diff_beside_a_secret_still_applies(tmp_path, before, after):
    old = f"a = 1\nlogin(token='{SECRET}')\nb = 2\nc = 4\nd = 5\n"
    new = old.replace(before, after).replace("d = 5", "d = 6")
    (tmp_path / "m.py").write_text(old)
    assert SECRET not in diff_of(old, new)
    subprocess.run(["patch", "-p1"], input=diff_of(old, new), text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "m.py").read_text() == new


def test_a_diff_that_changes_a_line_with_a_secret_is_left_out():
    assert diff_of(f"f(token='{SECRET}')\n", f"g(token='{SECRET}')\n") is None
