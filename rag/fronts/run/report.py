"""rag run --report"""

import json
import logging
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from rag.errors import RagError, first_line
from rag.fronts.redacted import redacted
from rag.results import Answer

log = logging.getLogger(__name__)


class Report:
    """Opened before the job starts, so a bad path costs no run and an old report cannot linger."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._answer = Answer()
        try:
            shared = _job_stream(path) if path else None
            self._file = shared or (_open_private(path) if path else None)
            self._is_own_file = bool(path and not shared and path.is_file())
        except OSError as error:
            raise self._cannot_write(error) from error

    def keep(self, answer: Answer) -> None:
        self._answer = answer

    def update(self, answer: Answer) -> None:
        """While the job runs, since SIGKILL may come next. A pipe gets only the last word."""
        self.keep(answer)
        if self._is_own_file:
            self.write()

    def write(self) -> None:
        if not self._file:
            return
        text = json.dumps(redacted(self._answer), indent=2)
        try:
            if self._is_own_file:
                self._file.seek(0)
                self._file.truncate()
            print(text, file=self._file, flush=True)
        except OSError as error:
            raise self._cannot_write(error) from error

    def _cannot_write(self, error: OSError) -> RagError:
        return RagError(
            f"Cannot write {self._path}: {first_line(error)}. Give --report another path."
        )


def _job_stream(path: Path) -> TextIO | None:
    """The job's own log keeps its permissions and its content."""
    for stream in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream)):
                return os.fdopen(os.dup(stream), "w", encoding="utf-8")
    return None


def _open_private(path: Path) -> TextIO:
    """Pipes and devices keep their permissions."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        try:
            path.chmod(0o600)
        except OSError as error:
            # Some mounts have no permissions, and that must not cost the run.
            log.warning("Others may be able to read %s: %s.", path, first_line(error))
    return os.fdopen(descriptor, "w", encoding="utf-8")
