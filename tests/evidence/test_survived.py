"""A log with no exit status, in which a program caught an error and later called `sys.exit`."""

import subprocess
import sys

import pytest

from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access

CAUGHT = "import sys, traceback\ntry:\n {}['absent']\nexcept KeyError:\n traceback.print_exc()\n"


def log_of(folder, ending):
    (folder / "job.py").write_text(CAUGHT + ending)
    command = [sys.executable, "-S", folder / "job.py"]
    return subprocess.run(command, capture_output=True, text=True).stderr


def test_an_exit_for_another_reason_is_the_failure(tmp_path):
    log = log_of(tmp_path, "sys.exit(f'Only {1 + 1} rows were found')")
    error = gather_evidence(log, Access(tmp_path)).paste.error
    assert (error.type, error.message) == ("SystemExit", "Only 2 rows were found")
    assert error.frames[-1].line == 6
    assert gather_evidence(log, Access(tmp_path / "other")).paste.error.type == "KeyError"


@pytest.mark.parametrize(
    "ending", [" sys.exit('Giving up')", " failed = True\nif failed: sys.exit('Giving up')"]
)
def test_an_error_that_led_to_the_exit_is_the_failure(tmp_path, ending):
    log = log_of(tmp_path, ending)
    assert gather_evidence(log, Access(tmp_path)).paste.error.type == "KeyError"
