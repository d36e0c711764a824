"""The user's source files that a traceback names, where the caller allows them to be read."""

import os
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rag.core.source import Source
from rag.tracebacks import Frame

_LARGEST_FILE = 500_000
_MOST_FILES = 12


@dataclass(frozen=True, slots=True)
class Access:
    """Permission to read local files: under `folder`, or else anywhere."""

    folder: Path | None = None

    def allows(self, path: Path) -> bool:
        # Merely looking at a Windows share sends it the user's credentials.
        if str(path).replace("\\", "/").startswith("//") or "\0" in str(path):
            return False
        real = Path(os.path.realpath(path))
        return self.folder is None or real.is_relative_to(os.path.realpath(self.folder))


def read_sources(frames: Iterable[Frame], more: Iterable[str], access: Access) -> dict[str, Source]:
    """Each file's text. One that no longer holds its frames' lines is some other program."""
    own = [frame for frame in frames if frame.is_editable]
    vouched = [path for path in more if Frame(path, None, None, None).is_editable]
    quoted = [frame.path for frame in reversed(own) if frame.line and frame.code]
    sources = {}
    for path in list(dict.fromkeys([*quoted, *vouched]))[:_MOST_FILES]:
        text = read_source(Path(path), access)
        source = Source(path, text or "")
        if text and all(holds(source, frame) for frame in own if frame.path == path):
            sources[path] = source
    return sources


def read_source(path: Path, access: Access) -> str | None:
    """With its own line ends and byte order mark, which a diff must repeat."""
    try:
        if path.suffix != ".py" or not access.allows(path) or not path.is_file():
            return None
        if path.stat().st_size > _LARGEST_FILE:
            return None
        with path.open("rb") as file:
            encoding, _ = tokenize.detect_encoding(file.readline)
            file.seek(0)
            return file.read(_LARGEST_FILE).decode(encoding.removesuffix("-sig"))
    except (OSError, ValueError, SyntaxError):
        return None


def holds(source: Source, frame: Frame) -> bool:
    if not (frame.line and frame.code):
        return True
    return "".join(source.line(frame.line).split()).startswith("".join(frame.code.split()))
