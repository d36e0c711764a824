"""Stack frames, as Python, IPython, pytest and rich print them."""

import re
from dataclasses import replace

from rag.core.patterns import lazy
from rag.tracebacks.libraries import dotted, library_start
from rag.tracebacks.model import Frame

_PATH = r"(?:[A-Za-z]:[\\/]|[~/.])[^:\"]{0,300}?\.pyx?c?|[^\s:\"]{1,300}?\.pyx?c?"
_FORMATS = (
    lazy(
        # A selection often starts inside the first frame's heading.
        r"(?:File [\"']|(?:i?l?e )?\"|(?=[^\s\"']++\", line))"
        r"(?P<path>[^\"']{0,400})[\"'], line (?P<line>\d{1,9})\d*"
        r"(?:,? in ?(?P<function>\S*)(?P<code>.*))?"
    ),
    lazy(
        r"(?:Cell|Input) (?P<path>In ?\[\d*\])"
        r"(?:, line (?P<line>\d{1,9})|, in (?P<function><[^>]*>|\w+)|$)"
    ),
    lazy(r"File (?P<path>[^\"]{1,300}?):(?P<line>\d{1,9})(?:, in (?P<function>[\w.<>]+).*)?$"),
    lazy(
        rf"(?P<path><ipython-input[\w-]*>|<\w[\w ]*>|{_PATH})(?::(?P<line>\d{{1,9}}):?)? in"
        r"(?: (?P<function><cell line: \d+>|[\w.<>]*)(?:\(.*)?)?$"
    ),
)
# What is left of "<ipython-input-3> in train(model)" once a forum has taken it for a tag.
_NAMELESS = lazy(r"in(?: (\w*)\(.*\))?$")
_NUMBERED = lazy(r"(?P<arrow>[-–—]{0,6}>|[❱→])? *(?P<line>\d{1,6})(?: |$)(?P<code>.*)")
_CARETS = lazy(r" *+([~^]++)")
_PACKAGES = lazy(r".*(?:site|dist)-packages/(?:[^/]*\.egg/)?")
_STANDARD = lazy(
    r".*(?:/lib(?:64)?/python\d[\d.]*t?|(?:python[\d.-]*|conda\d?|forge\d?|envs/[^/]+)/lib)/",
    re.IGNORECASE,
)
_LAUNCHER = lazy(
    r"/(?:bin|Scripts)/(torchrun|accelerate|deepspeed|pytest|vllm|lm_eval|llamafactory)\b"
)


def read_frame(line: str, in_traceback: bool = False) -> Frame | None:
    """The frame that a stripped line starts, with its code if that is on the same line."""
    if in_traceback and (nameless := _NAMELESS.match(line)):
        return Frame("", nameless[1] or None, None, None)
    if " in" not in line and not line.startswith(("File ", "Cell ")):
        return None
    for pattern in _FORMATS:
        if found := pattern.match(line):
            parts = found.groupdict()
            code = (parts.get("code") or "").strip()
            path, number = parts["path"], int(parts["line"] or 0) or None
            # IPython puts the class before a method's name, and Python does not.
            function = (parts["function"] or "").rpartition(".")[2]
            return Frame(path, function or None, code or None, module_of(path), number)
    return None


def with_carets(frame: Frame, above: str, line: str) -> Frame:
    """The frame with what the line marks, if it is a line of carets below the frame's code."""
    carets = _CARETS.fullmatch(line)
    # Releases of Python differ in how many carets a wide character gets.
    if not carets or frame.marked or above.strip() != frame.code or not above.isascii():
        return frame
    start, end = (at - above.index(frame.code) for at in carets.span(1))
    return replace(frame, marked=(start, end)) if start >= 0 and end <= len(frame.code) else frame


def numbered_source(line: str) -> tuple[bool, int, str] | None:
    """For a line of a numbered listing: whether the arrow points at it, its number and code."""
    found = _NUMBERED.match(line)
    return (bool(found["arrow"]), int(found["line"]), found["code"].strip(" │")) if found else None


def module_of(path: str) -> str | None:
    path = re.sub(r"[\\/]+", "/", path)
    if path.startswith("<frozen "):
        return path[8:].rstrip(">")
    if path.startswith("<__array_function__"):
        return "numpy"
    if launcher := _LAUNCHER.search(path):
        return launcher[1]
    root = _PACKAGES.match(path) or _STANDARD.match(path)
    start = root.end() if root else library_start(path)
    return None if start is None else dotted(path[start:]) or None
