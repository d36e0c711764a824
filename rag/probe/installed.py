"""Whether an installer put a file where it is, as `pip install --target` does in any folder."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def install_folder(file: Path, may_read: Callable[[Path], bool] = lambda _: True) -> Path | None:
    """The folder whose metadata lists the file. That of an editable install lists no source."""
    for folder in filter(may_read, file.parents):
        entry = f"\n{file.relative_to(folder).as_posix()},".encode(errors="replace")
        for record in _records(folder):
            with suppress(OSError):
                if may_read(record) and entry in _listing(record, record.stat().st_mtime_ns):
                    return folder
    return None


def _records(folder: Path) -> list[Path]:
    try:
        return [record for record in folder.glob("*.dist-info/RECORD") if record.is_file()]
    except (OSError, ValueError):
        return []


@functools.lru_cache(maxsize=512)
def _listing(record: Path, _modified: int) -> bytes:
    return b"\n" + record.read_bytes()
