"""Whose each frame is, where the disk knows better than the path."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rag.evidence.source_files import Access
from rag.tracebacks import Frame, Paste
from rag.tracebacks.libraries import dotted, library_start
from rag.tracebacks.model import failing_line

_PROJECT_FILES = ("pyproject.toml", "setup.py")


def with_owners(paste: Paste, access: Access) -> Paste:
    """A file that an installer lists is a library's, and one in a checkout is the user's."""
    if paste.error is None:
        return paste
    examples = {frame.path: frame for frame in paste.error.frames}
    modules = {path: _module(frame, access) for path, frame in examples.items()}
    if all(modules[path] == frame.module for path, frame in examples.items()):
        return paste
    frames = tuple(replace(frame, module=modules[frame.path]) for frame in paste.error.frames)
    error = replace(paste.error, frames=frames, failing_line=failing_line(frames))
    return replace(paste, error=error, errors=(error, *paste.errors[1:]))


def _module(frame: Frame, access: Access) -> str | None:
    file = Path(frame.path)
    with suppress(OSError, ValueError):
        if "-packages" in frame.path or not (access.allows(file) and file.is_file()):
            return frame.module
        from rag.probe.installed import install_folder

        file = file.absolute()
        if folder := install_folder(file, access.allows):
            return dotted(file.relative_to(folder).as_posix())
        if _is_checked_out(file.as_posix(), access):
            return None
    return frame.module


def _is_checked_out(path: str, access: Access) -> bool:
    """A torch that was built from source stays a library: the notes know it by its frames."""
    start = library_start(path)
    if start is None or path.startswith("torch/", start):
        return False
    folder = Path(path[:start])
    project = folder.parent if folder.name == "src" else folder
    files = (project / name for name in _PROJECT_FILES)
    return any(access.allows(file) and file.is_file() for file in files)
