"""The package versions of each command's last good run, kept where only the user can read them."""

import hashlib
import json
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rag.core.redaction import without_secrets
from rag.core.settings import home
from rag.environment.moves import Move, listed_versions, moves
from rag.jobs.interpreter import python_of

_MOST_COMMANDS = 500


def what_moved(command: Sequence[str], python: Path | None = None) -> list[Move]:
    """Since the command last ran well in this folder. Empty too if it never has."""
    return RunHistory(command, python).moved()


class RunHistory:
    """Make it before the job starts: packages may be changed while a long job runs.

    Trouble with the files must not cost a run or an answer, so it only leaves the history empty.
    """

    def __init__(self, command: Sequence[str], python: Path | None = None) -> None:
        self._versions: dict[str, str] = {}
        with suppress(OSError, RuntimeError, ValueError):
            # Only this digest of the command is stored, and no secret goes into it.
            words = f"{Path.cwd()}\0{without_secrets(shlex.join(command))}"
            self._file = home() / "good-runs" / hashlib.sha256(os.fsencode(words)).hexdigest()
            if python := python or python_of(command):
                self._versions = listed_versions(
                    python / "bin/python" if python.is_dir() else python
                )

    def keep_as_good(self) -> None:
        if not self._versions:
            return
        with suppress(OSError):
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Many jobs may end at once, and none must leave half a file.
            draft = self._file.with_suffix(f".{os.urandom(4).hex()}")
            draft.touch(0o600)
            draft.write_text(json.dumps(self._versions), "utf-8")
            draft.replace(self._file)
            kept = list(self._file.parent.iterdir())
            if len(kept) > _MOST_COMMANDS:
                for old in sorted(kept, key=os.path.getmtime)[: _MOST_COMMANDS // 10]:
                    old.unlink()

    def moved(self) -> list[Move]:
        if self._versions:
            with suppress(OSError, ValueError, TypeError):
                return moves(dict(json.loads(self._file.read_bytes())), self._versions)
        return []
