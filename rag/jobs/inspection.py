"""Puts the probe into a job, and collects what it recorded."""

import ast
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rag.errors import RagError, first_line

# Not a temporary folder: a process that outlives the job keeps it on its path, and anyone could
# make that folder again and put code in it.
_STARTUP = Path(__file__).parent.with_name("probe") / "startup"
_MAX_RECORDS = 4096
# As in the probe's `sampler.py`.
_REQUEST = "request"

ProbeRecord = dict[str, Any]


class Probe:
    """A private folder, in which the job's processes leave their records."""

    def __init__(self, watch: bool = False) -> None:
        self._watch, self._requests = watch, 0
        if os.pathsep in str(_STARTUP):
            raise RagError(
                f"Cannot inspect the job: PYTHONPATH cannot hold {_STARTUP}. "
                f"Install rag in a folder without {os.pathsep!r} in its path."
            )
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="rag-", ignore_cleanup_errors=True)
            self._folder = Path(self._scratch.name)
            (self._folder / _REQUEST).touch()
        except OSError as error:
            raise RagError(
                f"Cannot inspect the job: {first_line(error)}. Set TMPDIR to a writable folder."
            ) from error

    def variables(self, given: Mapping[str, str] = os.environ) -> dict[str, str]:
        """What to add to the job's environment, which is otherwise as `given`."""
        paths = given.get("PYTHONPATH")
        # The second spelling tells `sitecustomize` that the variable was empty.
        path = f"{_STARTUP}{os.pathsep}{paths}" if paths else f"{_STARTUP}{os.sep}{os.curdir}"
        watching = {"RAG_PROBE_WATCH": "1"} if self._watch else {}
        return {"PYTHONPATH": path, "RAG_PROBE_FOLDER": str(self._folder), **watching}

    def findings(self) -> list[ProbeRecord]:
        """What the watch has reported since the last call."""
        return self._take("*.found")

    def ask_for_stacks(self) -> None:
        self._requests += 1
        with suppress(OSError):
            os.truncate(self._folder / _REQUEST, self._requests)

    def stacks(self) -> dict[int, ProbeRecord]:
        """The new answers to the last request, by process id."""
        # They are Python literals, since importing `json` would slow the start of every process.
        answers = self._take("*.stacks", ast.literal_eval)
        return {each["pid"]: each for each in answers if each["request"] == self._requests}

    def collect(self) -> list[ProbeRecord]:
        """The snapshots, oldest first. The folder is removed."""
        with self._scratch:
            return self._take("*.json")

    def _take(
        self, pattern: str, read: Callable[[str], ProbeRecord] = json.loads
    ) -> list[ProbeRecord]:
        found = []
        for file in sorted(self._folder.glob(pattern))[-_MAX_RECORDS:]:
            with suppress(OSError, ValueError, SyntaxError):
                found.append(read(file.read_text("ascii")))
                file.unlink()
        return found
