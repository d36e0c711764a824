"""Where the last error waits for `rag remember`. Every `rag run` imports this, so it is light."""

from contextlib import suppress
from pathlib import Path

from rag.core.settings import home


def last_file() -> Path:
    return home() / "last-error.txt"


def forget_last() -> None:
    """Every run and question does, so that a fix is never attached to an older error."""
    with suppress(OSError):
        last_file().unlink()
