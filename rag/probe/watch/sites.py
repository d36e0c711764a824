"""Places in the user's code."""

from __future__ import annotations

import functools
import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..stack import is_user_file


class CallSite(NamedTuple):
    code: types.CodeType
    line: int
    instruction: int = -1

    def record(self) -> dict[str, Any]:
        found: dict[str, Any] = {"file": self.code.co_filename, "line": self.line}
        if self.instruction >= 0 and hasattr(self.code, "co_positions"):  # Python 3.11
            positions = itertools.islice(self.code.co_positions(), self.instruction // 2, None)
            line, end_line, column, end_column = next(positions)
            if column is not None:
                found["span"] = [line, column, end_line, end_column]
        return found


# The user's frames of one call, innermost first.
Sites = tuple[CallSite, ...]


def frames() -> Iterator[types.FrameType]:
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


@functools.lru_cache(maxsize=4096)
def _is_own_file(path: str) -> bool:
    # Generated code, such as a traced graph, has no file to edit.
    return is_user_file(path) and not path.startswith(("<eval", "<string"))


def is_own(code: types.CodeType) -> bool:
    return _is_own_file(code.co_filename)


def here() -> Sites:
    """It runs at every step, so it makes no generator."""
    found = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        if _is_own_file(frame.f_code.co_filename):
            found.append(CallSite(frame.f_code, frame.f_lineno, frame.f_lasti))
        frame = frame.f_back
    return tuple(found)


def outside_models(sites: Sites) -> Sites:
    """From the call of the outermost `forward`."""
    inside = [number for number, site in enumerate(sites, 1) if site.code.co_name == "forward"]
    return sites[max(inside, default=0) :] or sites


def definition(function: object) -> Sites:
    """Empty unless the user wrote it."""
    code = getattr(function, "__code__", None)
    return (CallSite(code, code.co_firstlineno),) if code and is_own(code) else ()
