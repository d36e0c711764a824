"""For `rag fix`: reports when the statement that failed before has run without an error."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from typing import Any


def install(place: str, report: Callable[[], None]) -> None:
    """`place` is FIRST:LAST:FILE. Tracing slows the job, so it ends with the first pass."""
    first, last, file = place.split(":", 2)
    lines, name = range(int(first), int(last) + 1), os.path.basename(file)  # noqa: PTH119
    holds: dict[Any, bool] = {}
    inside: set[Any] = set()

    def called(frame: Any, event: str, _: Any) -> Any:
        code = frame.f_code
        if not code.co_filename.endswith(name):
            return None
        if code not in holds:
            holds[code] = os.path.realpath(code.co_filename) == file
        return stepped if holds[code] else None

    def stepped(frame: Any, event: str, _: Any) -> Any:
        if event == "exception":
            inside.discard(frame)
        elif event == "line" and frame.f_lineno in lines:
            inside.add(frame)
        elif frame in inside:
            inside.clear()
            sys.settrace(None)
            threading.settrace(None)
            report()
            return None
        return stepped

    threading.settrace(called)
    sys.settrace(called)
