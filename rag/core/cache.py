"""What every start of the command would work out again, kept on disk as Python keeps bytecode.

Nothing of a question is kept. A file that is missing, damaged or out of date is made anew, and one
that cannot be written only costs time.
"""

import marshal
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from rag.core.version import __version__

Value = TypeVar("Value")
_MAKER = (sys.version, __version__)
_home: Callable[[], Path] | None = None


def keep_under(home: Callable[[], Path]) -> None:
    """Only the command calls this. A program that imports rag starts once, and gets no files."""
    global _home
    _home = home


def cache_file(name: str) -> Path | None:
    return _home() / "cache" / name if _home else None


def cached(name: str, made_from: object, make: Callable[[], Value]) -> Value:
    """`made_from` and the value may hold only Python's own types."""
    value: Value | None = read(name, made_from)
    if value is None:
        value = make()
        write(name, made_from, value)
    return value


def stamps(files: Iterable[str | Path]) -> list[tuple[str, int, int]]:
    """Changes when one of the files does."""
    found = ((str(file), os.stat(file)) for file in files)  # noqa: PTH116 (`Path` is slower.)
    return [(file, each.st_size, each.st_mtime_ns) for file, each in found]


def read(name: str, made_from: object) -> Any:
    if file := cache_file(name):
        with suppress(OSError, EOFError, ValueError, TypeError):
            maker, source, value = marshal.loads(file.read_bytes())
            if (maker, source) == (_MAKER, made_from):
                return value
    return None


def write(name: str, made_from: Any, value: Any) -> None:
    if file := cache_file(name):
        with suppress(OSError), replacing(file) as draft:
            draft.write_bytes(marshal.dumps((_MAKER, made_from, value)))


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Another process sees the whole of the new file, or none of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{os.urandom(8).hex()}.{file.name}")
    try:
        draft.touch()  # Fails before the caller's work, if the folder is read-only.
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
