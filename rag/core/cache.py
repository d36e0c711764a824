"""What every start of the command would work out again, kept on disk as Python keeps bytecode.

Nothing of a question is kept. A file's name has a checksum of what it was made from, and one of its
content. So several installs can share the folder, and a stale or damaged file is never read. One
that cannot be written only costs time.
"""

import marshal
import mmap
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

Value = TypeVar("Value")
_PACKAGE = str(Path(__file__).parents[1])
# Of each name. The oldest go, with any draft that a killed process left.
_MOST_FILES = 3
_home: Callable[[], Path] | None = None


class CacheSlot(NamedTuple):
    folder: Path
    name: str
    source: str

    def find(self) -> Path | None:
        with suppress(OSError):
            for file in self.folder.glob(f"{self.source}-*.{self.name}"):
                if file == self._place_of(file):
                    return file
                file.unlink()
        return None

    @contextmanager
    def filling(self) -> Iterator[Path]:
        """Yields a draft to write. Another process sees the whole of it, or none of it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"draft-{os.urandom(8).hex()}.{self.name}"
        try:
            draft.touch()  # Fails before the caller's work, if the folder is read-only.
            yield draft
            # Over NFS, replacing a file would crash a process that has it mapped.
            if not (file := self._place_of(draft)).exists():
                draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        with suppress(OSError):
            files = sorted(self.folder.glob(f"*.{self.name}"), key=os.path.getmtime)
            for old in files[:-_MOST_FILES]:
                old.unlink()

    def _place_of(self, file: Path) -> Path:
        return self.folder / f"{self.source}-{_checksum(file):08x}.{self.name}"


def keep_under(home: Callable[[], Path]) -> None:
    """Only the command calls this. A program that imports rag starts once, and gets no files."""
    global _home
    _home = home


def cache_slot(name: str, made_from: str) -> CacheSlot | None:
    source = f"{zlib.crc32(os.fsencode(made_from)):08x}"
    return CacheSlot(_home() / "cache", name, source) if _home else None


def cached(name: str, make: Callable[[], Value]) -> Value:
    """Made again when any file of rag changes. The value may hold only Python's own types."""
    slot = None
    with suppress(OSError):
        slot = cache_slot(name, _install()) if _home else None
        if slot and (file := slot.find()):
            return cast(Value, marshal.loads(file.read_bytes()))
    value = make()
    if slot:
        with suppress(OSError), slot.filling() as draft:
            draft.write_bytes(marshal.dumps(value))  # type: ignore[arg-type]
    return value


@cache
def _install() -> str:
    return "\n".join([sys.version, *sorted(_stamps(_PACKAGE))])


def _stamps(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            status = entry.stat(follow_symlinks=False)
            yield f"{entry.path} {status.st_size} {status.st_mtime_ns}"
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


def _checksum(file: Path) -> int:
    if not file.stat().st_size:
        return 0
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return zlib.crc32(whole)
