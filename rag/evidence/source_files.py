"""The user's source files that a traceback names, where the caller allows them to be read."""

import os
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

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


def read_sources(frames: Iterable[Frame], more: Iterable[str], access: Access) -> dict[str, str]:
    """Each file's text. One that no longer holds its frames' lines is some other program."""
    own = [frame for frame in frames if frame.is_editable]
    vouched = [path for path in more if Frame(path, None, None, None).is_editable]
    quoted = [frame.path for frame in reversed(own) if frame.line and frame.code]
    sources = {}
    for path in list(dict.fromkeys([*quoted, *vouched]))[:_MOST_FILES]:
        text = read_source(Path(path), access)
        if text and all(_holds(text, frame) for frame in own if frame.path == path):
            sources[path] = text
    return sources


def read_source(path: Path, access: Access) -> str | None:
    try:
        if path.suffix != ".py" or not access.allows(path) or not path.is_file():
            return None
        if path.stat().st_size > _LARGEST_FILE:
            return None
        with tokenize.open(path) as file:
            return file.read(_LARGEST_FILE)
    except (OSError, ValueError, SyntaxError):
        return None


def _holds(text: str, frame: Frame) -> bool:
    if not (frame.line and frame.code):
        return True
    line = text.split("\n")[frame.line - 1 : frame.line]
    return "".join("".join(line).split()).startswith("".join(frame.code.split()))
