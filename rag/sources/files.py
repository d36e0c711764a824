"""The files that a source names."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from rag.errors import RagError, first_line


def find_files(source: str) -> list[Path]:
    """The files of a file, folder or glob, sorted. A path that exists is never read as a glob."""
    if not source:
        return []
    path = _expanded(source)
    visited: set[Path] = set()
    try:
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
            return sorted(_files_at(path, visited))
        root = source_root(source)
        matches = _matches(root, path.relative_to(root).parts, set())
        return sorted({file for match in matches for file in _files_at(match, visited)})
    except OSError as error:
        raise RagError(
            f"Cannot list {error.filename or source}: {first_line(error)}. "
            "Check the path and its permissions."
        ) from error


def source_root(source: str) -> Path:
    """The folder that a source's files are named from."""
    path = _expanded(source)
    if os.path.isdir(path):  # noqa: PTH112
        return path
    return next(
        (folder for folder in path.parents if not glob.has_magic(str(folder)) or folder.is_dir()),
        path.parent,
    )


def _expanded(source: str) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on "~unknown")


def _visible(folder: Path) -> list[Path]:
    """Links come last, so that a folder reached twice goes by its real name."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(entries, key=lambda entry: (entry.is_symlink(), entry))


def _folders_under(top: Path, visited: set[Path]) -> Iterator[Path]:
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) not in visited:
            visited.add(real)
            yield folder
            waiting += [
                entry
                for entry in reversed(_visible(folder))
                # A link that leads back up would bring in everything around the source.
                if entry.is_dir() and not real.is_relative_to(entry.resolve())
            ]


def _files_at(path: Path, visited: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for folder in _folders_under(path, visited):
            yield from filter(Path.is_file, _visible(folder))


def _matches(at: Path, parts: tuple[str, ...], visited: set[Path]) -> Iterator[Path]:
    """Globbing, one part at a time: the standard library's `**` goes round symlink loops."""
    if not parts:
        yield at
    elif not at.is_dir():
        return
    elif parts[0] == "**":
        for folder in _folders_under(at, visited):
            yield from _matches(folder, parts[1:], visited)
    else:
        for name in sorted(glob.glob(parts[0], root_dir=at)):  # noqa: PTH207 (skips hidden names)
            yield from _matches(at / name, parts[1:], visited)
