"""Places in the user's code."""

from __future__ import annotations

import itertools
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..stack import is_user_file


class Site(NamedTuple):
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
Sites = tuple[Site, ...]


def frames() -> Iterator[types.FrameType]:
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def is_own(code: types.CodeType) -> bool:
    # Generated code, such as a traced graph, has no file to edit.
    return is_user_file(code.co_filename) and not code.co_filename.startswith(("<eval", "<string"))


def here() -> Sites:
    return tuple(Site(f.f_code, f.f_lineno, f.f_lasti) for f in frames() if is_own(f.f_code))


def outside_models(sites: Sites) -> Sites:
    """From the call of the outermost `forward`."""
    inside = [number for number, site in enumerate(sites, 1) if site.code.co_name == "forward"]
    return sites[max(inside, default=0) :] or sites


def definition(function: object) -> Sites:
    """Empty unless the user wrote it."""
    code = getattr(function, "__code__", None)
    return (Site(code, code.co_firstlineno),) if code and is_own(code) else ()
