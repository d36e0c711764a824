"""Puts the probe into a job, and collects what it recorded."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from rag.errors import RagError, first_line

# Not a temporary folder: a process that outlives the job keeps it on its path, and anyone could
# make that folder again and put code in it.
_STARTUP = Path(__file__).parent.with_name("probe") / "startup"
_MAX_SNAPSHOTS = 256


class Probe:
    """A private folder, in which the job's processes leave snapshots."""

    def __init__(self) -> None:
        if os.pathsep in str(_STARTUP):
            raise RagError(
                f"Cannot inspect the job: PYTHONPATH cannot hold {_STARTUP}. "
                f"Install rag in a folder without {os.pathsep!r} in its path."
            )
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="rag-", ignore_cleanup_errors=True)
            self._folder = Path(self._scratch.name)
        except OSError as error:
            raise RagError(
                f"Cannot inspect the job: {first_line(error)}. Set TMPDIR to a writable folder."
            ) from error

    def variables(self) -> dict[str, str]:
        """What to add to the job's environment."""
        given = os.environ.get("PYTHONPATH")
        # The second spelling tells `sitecustomize` that the variable was empty.
        path = f"{_STARTUP}{os.pathsep}{given}" if given else f"{_STARTUP}{os.sep}{os.curdir}"
        return {"PYTHONPATH": path, "RAG_PROBE_FOLDER": str(self._folder)}

    def collect(self) -> list[dict[str, Any]]:
        """The snapshots, oldest first. The folder is removed."""
        found = []
        with self._scratch:
            for file in sorted(self._folder.glob("*.json"))[-_MAX_SNAPSHOTS:]:
                with suppress(OSError, ValueError):
                    found.append(json.loads(file.read_bytes()))
        return found
