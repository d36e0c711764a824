"""Puts the probe into a job, and collects what it recorded."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from rag.errors import RagError, first_line

_SOURCE = Path(__file__).parent.with_name("probe")
_MAX_SNAPSHOTS = 256


class Probe:
    """A private folder with a copy of the probe. The job's processes leave snapshots in it."""

    def __init__(self) -> None:
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="rag-", ignore_cleanup_errors=True)
            self._folder = Path(self._scratch.name)
            package = self._folder / "_rag_probe"
            package.mkdir()
            for file in _SOURCE.glob("*.py"):
                shutil.copyfile(file, package / file.name)
            (package / "sitecustomize.py").rename(self._folder / "sitecustomize.py")
            (package / "__init__.py").write_text("")  # Only the hooks load at start-up.
        except OSError as error:
            raise RagError(
                f"Cannot inspect the job: {first_line(error)}. Set TMPDIR to a writable folder."
            ) from error

    def variables(self) -> dict[str, str]:
        """What to add to the job's environment."""
        path = filter(None, (str(self._folder), os.environ.get("PYTHONPATH")))
        return {"PYTHONPATH": os.pathsep.join(path)}

    def collect(self) -> list[dict[str, Any]]:
        """The snapshots, oldest first. The folder is removed."""
        found = []
        with self._scratch:
            for file in sorted(self._folder.glob("*.json"))[-_MAX_SNAPSHOTS:]:
                with suppress(OSError, ValueError):
                    found.append(json.loads(file.read_bytes()))
        return found
