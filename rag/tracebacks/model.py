"""What the parser returns."""

from dataclasses import dataclass, field
from typing import Literal

from rag.results import Rank

ErrorKind = Literal["exception", "warning", "crash", "message"]


@dataclass(frozen=True, slots=True)
class Frame:
    path: str
    function: str | None
    code: str | None
    module: str | None  # dotted for library code, None for the user's own
    # Not compared: one frame is the same with or without it, since some formats leave it out.
    line: int | None = field(default=None, compare=False)
    # The part of `code` that the carets of Python 3.11 and later stand under.
    marked: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def package(self) -> str:
        """The import name of its library. Empty for the user's own code."""
        return (self.module or "").partition(".")[0]

    @property
    def is_downloaded(self) -> bool:
        """A model's own code in a cache, which `trust_remote_code=True` downloads."""
        return any(at in self.path for at in ("transformers_modules", "diffusers_modules"))

    @property
    def is_editable(self) -> bool:
        return self.module is None and not self.is_downloaded


@dataclass(frozen=True, slots=True)
class Error:
    type: str | None
    message: str
    signature: str  # the message's core with volatile parts masked: the key for matching
    kind: ErrorKind
    frames: tuple[Frame, ...]  # outermost first
    failing_line: str | None  # the code of the deepest user frame


@dataclass(frozen=True, slots=True)
class Paste:
    error: Error | None  # the root error
    errors: tuple[Error, ...]  # distinct errors, root first
    prose: str
    code: str
    text: str
    failed_tests: tuple[tuple[str, str], ...] = ()  # the name and the report of each
    ranks: tuple[Rank, ...] = ()


def failing_line(frames: tuple[Frame, ...]) -> str | None:
    own_code = (frame.code for frame in reversed(frames) if frame.module is None)
    return next(filter(None, own_code), None)
