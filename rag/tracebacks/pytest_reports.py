"""Rewrite pytest's account of a failure as the plain traceback that it stands for."""

import re

from rag.core.patterns import lazy
from rag.tracebacks.cleaning import Line
from rag.tracebacks.frames import read_frame
from rag.tracebacks.line_kinds import indent

MAX_LINES_TO_LOCATION = 60

_TITLE = lazy(r"_++ (?!_ )(\S.*) _++$")
_SUMMARY = lazy(r"(?:FAILED|ERROR) \S+?\.py::(\S.*?) - (.+)")
_DEFINITION = lazy(r" +(?:async )?def (\w+)")
_LOCATION = lazy(r"(\S{1,300}\.py):(\d{1,9}):(?: [A-Z][\w.]*)?$")


def as_plain_tracebacks(lines: list[Line]) -> list[Line]:
    if not any(line.text.startswith("E   ") for line in lines):
        return lines
    plain: list[str | Line] = []
    in_report = False
    function = ""
    margin: int | None = None  # the indent of the first of a run of "E" lines
    for at, line in enumerate(lines):
        text = line.text
        if text == "E" or text.startswith("E  "):
            if margin is None:
                margin = indent(text[1:])
                plain.append(re.sub(r"^(?=assert )", "AssertionError: ", text[1:].strip()))
            else:
                plain.append(" " + text[1 + min(margin, indent(text[1:])) :])
            continue
        margin = None
        if _TITLE.match(text):
            in_report = True
            plain.append("Traceback (most recent call last):")
        elif text.startswith(">  "):
            in_report = True
            path, number = _location_below(lines, at)
            plain += [f'  File "{path}", line {number}, in {function}', f" {text[1:]}"]
        elif text.startswith(("===", "--- ", "FAILED ", "ERROR ")):
            in_report = False  # the closing summary repeats each error, cut short
            plain.append("=====")
        elif not in_report or "above exception" in text or _shows_frame(lines, at):
            plain.append(line)
        elif definition := _DEFINITION.match(text):
            function = definition[1]
        elif not line.fenced and lines[at - 1].fenced:
            in_report = False
    return [Line(line, fenced=True) if isinstance(line, str) else line for line in plain]


def failed_tests(lines: list[Line]) -> tuple[tuple[str, str], ...]:
    """Each test's name and its report, or else its line in the closing summary."""
    reports: list[tuple[str, list[str]]] = []
    summary: dict[str, str] = {}
    report: list[str] = []
    for line in lines:
        if title := _TITLE.match(line.text):
            reports.append((title[1], report := []))
        elif line.text.startswith(("===", "--- ", "-----")):
            report = []
        elif ended := _SUMMARY.match(line.text):
            said = re.sub(r"^(?=assert )", "AssertionError: ", ended[2])
            summary[ended[1].replace("::", ".")] = said
        report.append(line.text)
    full = [(name, "\n".join(texts)) for name, texts in reports if any(map(_is_error, texts))]
    named = {re.sub(r"^ERROR at \w+ of ", "", name) for name, _ in full}
    return (*full, *(each for each in summary.items() if each[0] not in named))


def _is_error(text: str) -> bool:
    return text.startswith(("E   ", "Traceback (most"))


def _shows_frame(lines: list[Line], at: int) -> bool:
    """The short format prints a location, then one line of source."""
    return any(read_frame(line.text) for line in lines[max(at - 1, 0) : at + 1])


def _location_below(lines: list[Line], at: int) -> tuple[str, str]:
    """The long format prints a frame's path after its source."""
    below = (_LOCATION.match(line.text) for line in lines[at + 1 : at + MAX_LINES_TO_LOCATION])
    return next(((found[1], found[2]) for found in below if found), ("", "0"))
