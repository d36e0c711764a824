"""Makes a proved change in the user's own files and environment."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rag.core.settings import home
from rag.errors import RagError, first_line
from rag.repair.draft import ProjectDraft


def apply(draft: ProjectDraft, started_ns: int, tell: Callable[[str], None]) -> None:
    """`started_ns` is when the first trial began. Nothing is written if any file changed since."""
    for path, file in draft.files.items():
        was_touched = started_ns < path.stat().st_mtime_ns <= time.time_ns()
        if was_touched or path.read_bytes() != file.saved:
            raise RagError(
                f"{path} changed while the change was being tried, so nothing was applied. "
                "Run `rag fix` again."
            )
    if command := draft.proved_change().command:
        tell(f"Running: {shlex.join(command)}")
        if subprocess.run(command, stdout=2).returncode:
            raise RagError("That command failed, so no file was changed. Its output is above.")
        undo = draft.packages.undo if draft.packages else []
        tell(f"To undo it: {' && '.join(map(shlex.join, undo))}")
    for path, file in draft.files.items():
        try:
            kept = _keep(path, file.saved)
            _replace(path, file.content)
        except OSError as error:
            raise RagError(
                f"Cannot change {path}: {first_line(error)}. Make the change above by hand."
            ) from error
        tell(f"Changed {path}. To undo it: {shlex.join(['cp', str(kept), str(path)])}")


def _keep(path: Path, content: bytes) -> Path:
    (home() / "undo").mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=home() / "undo")
    kept = Path(folder, path.name)
    kept.write_bytes(content)
    return kept


def _replace(path: Path, content: bytes) -> None:
    """Whole or not at all, even on a full disk."""
    if not os.access(path, os.W_OK):
        raise PermissionError("it is read-only")
    with tempfile.TemporaryDirectory(prefix=".rag-", dir=path.parent) as folder:
        new = Path(folder, path.name)
        new.write_bytes(content)
        shutil.copymode(path, new)
        if hasattr(os, "chown") and os.geteuid() == 0:
            os.chown(new, path.stat().st_uid, path.stat().st_gid)
        new.replace(path)
