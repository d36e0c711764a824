"""Runs programs side by side until they have been silent for a while, and explains each."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from rag.core.source import Source
from rag.core.stacks import own_files
from rag.diagnosis.stalls import stall_causes
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access
from rag.jobs.inspection import Probe
from rag.jobs.silence import Silence


class Silent:
    """`is_ready` says from a sample whether the program has got to where it stays."""

    def __init__(self, arguments, folder, is_ready):
        self._probe, self._is_ready = Probe(), is_ready
        self._silence, self._log = Silence(self._probe, 1), Path(folder, f"{id(self)}.log")
        with self._log.open("w") as log:
            self._job = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=os.environ | self._probe.variables() | {"OMP_NUM_THREADS": "1"},
            )
        self.record = None

    def look(self):
        assert self._job.poll() is None, self._log.read_text()
        self._silence.look(self._job.pid)
        if (stall := self._silence.longest(0)) and self._is_ready(stall):
            self.record = stall | {"output": self._log.read_text()}
            self.end()

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self._job.pid, signal.SIGKILL)
        self._job.communicate()
        self._probe.collect()


def sample(jobs):
    deadline = time.monotonic() + 300
    try:
        while pending := [job for job in jobs if not job.record]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
            for job in pending:
                job.look()
    finally:
        for job in jobs:
            if not job.record:
                job.end()


def causes_of(record):
    inspection = {"stall": record, "files": own_files(record["processes"])}
    failure = gather_evidence("No error.", Access(), inspection=inspection)
    return [each.cause for each in stall_causes(failure)]


def assert_names(cause, key, file):
    """The line to blame ends in `# here`."""
    assert cause.key == f"stall/{key}"
    assert Path(cause.location.file) == file
    assert cause.location.code.endswith("# here")


def mended(file, cause):
    path = file.with_name(f"mended_{file.name}")
    path.write_text(Source(str(file), file.read_text()).edited(cause.change.edits))
    return path
