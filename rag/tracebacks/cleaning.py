"""Undo what terminals, loggers, launchers and forums do to a program's output."""

import re
from typing import NamedTuple

from rag.core.patterns import lazy
from rag.core.text import without_surrogates
from rag.tracebacks.escapes import expand_tracebacks

MAX_LINE_CHARS = 4000

_ANSI = lazy(
    r"\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\x1b\[[0-?]{0,40}[@-~]|\x1b\(B"
    # Colour codes whose escape character was spelled out or lost on the way.
    r"|(?:\\x1b|\\033|\\u001b|\^\[|[␛←\ufffd])\[[\d;]{0,40}[mK]"
    r"|\[\d\d?(?:;\d{1,3}){0,9}m(?![\]\s]*s?\])"
)
_CONTROL = lazy(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_TYPOGRAPHY = (("‘", "'"), ("’", "'"), ("“", '"'), ("”", '"'), ("…", "..."), ("\xa0", " "))
_FENCE = lazy(r"[ \t>]{0,12}(`{3,}+|~{3}(?!~))[\w+#-]{0,20} *$")
_TIME = (
    r"(?:\d{2,4}[-/]\d\d[-/]\d{2,4}[ T_]|[A-Z][a-z]{2} +\d\d? )?\d\d:\d\d:\d\d(?:[.,]\d+|-\d{6})?"
    r"(?:Z|[+-]\d\d:?\d\d)?"
)
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)\b"
_LOG_PREFIX = lazy(
    rf"\[?{_TIME}\]?(?:[^\n]{{0,40}}?\b{_LEVEL}(?: *[\]|:-]+)?(?: \[[\w.:-]+\])?|:| [|-](?= ))? ?"
    rf"|\[?[IWEF]\d{{0,4}} (?:[\d:.]+ +){{0,2}}[\w/.-]+:\d+\] ?"
    rf"|{_LEVEL}(?::[\w.]+:| [\d: -]{{8,20}}\[[\w.:]+\] ?)|\[{_LEVEL}[^\]]{{0,60}}\]:? ?|INFO:? "
)
_LEVEL_NAME = lazy(_LEVEL)
_STREAM = lazy(
    r"(?:\[(?:rank|default) ?\d+\]:|\[\d+,\d+\]<std(?:err|out)>:|"
    r"\([\w.]* ?(?:(?:rank=|TP)\d+ )?pid=\d+[^)]{0,40}\)) ?"
)
_GLUED = lazy(r"(?<=[^\n:])(?=\[rank\d+\]:)")
_LINE_BREAK = lazy(r"<br ?/?>$", re.MULTILINE)
_HEADER = "Traceback (most recent call last)"
_FLAT_FRAME = lazy(r'(?<=\S) +(?=File "[^"\n]{1,300}", line \d)')
_BAR = lazy(
    r"(?:\d%\|[^|]{0,200}\|[^\[]{0,40}|\dit )\[[\d:]+[<,][^\]]{0,300}\]|\[=*+>?\.*+\] - .*"
    r"|(?<![━╸╺ ]) *+━{5}[━╸╺ ]*+\d.*"
)
_PYTEST_ERROR = lazy(r"^E {3}", re.MULTILINE)
_QUOTED = lazy(r" {0,3}(?:>(?: |$))+")
_GROUP_MARGIN = lazy(r" *[|+](?: |$)")
_WRAPPED_LOCATION = lazy(r"(?:/|[A-Z]:\\)\S{30,400}(?: in)?")
_LATE_ERROR = lazy(r"(?<![\w.])[\w.]{0,80}(?:Error|Exception): |Traceback \(most|CUDA out of")


class Line(NamedTuple):
    text: str
    fenced: bool = False  # inside a Markdown code block
    logged: bool = False  # had a logger's prefix, or is a progress bar
    stream: str = ""  # the rank or worker that printed it
    level: str = ""  # as the logger's prefix named it

    @property
    def is_error(self) -> bool:
        return self.level in ("ERROR", "CRITICAL", "FATAL")


def plain_text(text: str) -> str:
    """Without colours, control characters or a forum's curly quotes."""
    if "[" in text or "\x1b" in text:
        text = _ANSI.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = without_surrogates(text)
        for fancy, plain in _TYPOGRAPHY:
            text = text.replace(fancy, plain)
    return _CONTROL.sub("", text)


def clean_lines(text: str) -> list[Line]:
    text = plain_text(expand_tracebacks(text))
    if "<br" in text:
        text = _LINE_BREAK.sub("", text)
    if "[rank" in text:
        text = _GLUED.sub("\n", text)
    raw_lines = [piece for line in text.split("\n") for piece in _bounded(line.rstrip())]
    margin = _shared_margin(raw_lines) if 'File "' in text else None
    # In pytest's output ">" marks the failing line; elsewhere it is a quotation.
    unquote = ">" in text and not _PYTEST_ERROR.search(text)
    grouped = "Exception Group Traceback" in text
    lines: list[Line] = []
    fence = ""
    after_bar = False
    for raw in raw_lines:
        if ("```" in raw or "~~~" in raw) and (mark := _FENCE.match(raw)):
            if not fence or mark[1].startswith(fence):
                fence = "" if fence else mark[1]
                lines.append(Line(""))
            continue
        if unquote and (quote := _QUOTED.match(raw)):
            raw = raw[quote.end() :]
        whole = raw
        raw, logged, stream = _without_prefixes(raw, margin)
        named = raw != whole and _LEVEL_NAME.search(whole, 0, len(whole) - len(raw))
        level = named[0] if named else ""
        if grouped and (edge := _GROUP_MARGIN.match(raw)):
            raw = raw[edge.end() :]
        if "│" in raw and raw.lstrip().startswith("│") and raw.count("│") > 1:
            raw = raw.strip(" │")
            if lines and _WRAPPED_LOCATION.fullmatch(lines[-1].text):
                raw = _rejoined(lines.pop().text, raw)
        if ("]" in raw or "━" in raw) and (bar := _BAR.search(raw)):
            if after_bar:
                lines.pop()
            lines.append(Line(raw[: bar.end()], bool(fence), True, stream))
            after_bar = True
            raw, logged = raw[bar.end() :].lstrip(), False
        if after_bar and not raw:
            continue
        after_bar = False
        # People close a fence at the end of their last line.
        closes = raw.rstrip().endswith("```") and raw.count("```") == 1
        raw = raw.rstrip().rstrip("`") if closes else raw
        lines.extend(Line(piece, bool(fence), logged, stream, level) for piece in _unflattened(raw))
    return _deinterleaved(lines) if any(line.stream for line in lines) else lines


def _rejoined(start: str, rest: str) -> str:
    """Rich folds a frame's heading at the edge of its box, even in the middle of a word."""
    return f"{start} {rest}" if start.endswith(" in") or rest.startswith("in ") else start + rest


def _bounded(line: str) -> list[str]:
    """An enormous line keeps its start, and its first and last error."""
    if len(line) <= MAX_LINE_CHARS:
        return [line]
    starts = [found.start() for found in _LATE_ERROR.finditer(line, MAX_LINE_CHARS - 500)]
    return [
        line[start : start + MAX_LINE_CHARS] for start in sorted({0, *starts[:1], *starts[-1:]})
    ]


def _shared_margin(lines: list[str]) -> re.Pattern[str] | None:
    """Whatever stands before each line of a traceback: from srun, Docker or journald."""
    seen: set[str] = set()
    for line in lines:
        at = max(line.find(_HEADER, 0, 200), line.find('File "', 0, 200))
        shape = re.sub(r"\d+", "0", line[: max(at, 0)].strip())
        if shape in seen and shape.strip(">|+E#│ "):
            return re.compile(" *" + re.escape(shape).replace("0", r"\d++") + " ?")
        seen.add(shape)
    return None


def _without_prefixes(raw: str, margin: re.Pattern[str] | None) -> tuple[str, bool, str]:
    stream = ""
    if margin and (found := margin.match(raw)):
        stream, raw = re.sub(_TIME, "", found[0]).strip(), raw[found.end() :]
    for _ in range(2):  # torchrun's --tee puts its label before the rank's
        if found := _STREAM.match(raw):
            stream, raw = found[0].strip(), raw[found.end() :]
    if found := _LOG_PREFIX.match(raw):
        return raw[found.end() :], True, stream
    return raw, False, stream


def _unflattened(line: str) -> list[str]:
    """Give headers and frames their own lines again where a paste ran them together."""
    if '", line ' not in line and _HEADER not in line:
        return [line]
    return _FLAT_FRAME.sub("\n  ", line).split("\n")


def _deinterleaved(lines: list[Line]) -> list[Line]:
    """Gather each stream's lines, so that streams come in the order in which they failed."""
    blocks: list[list[Line]] = []
    open_blocks: dict[str, list[Line]] = {}
    failed: set[str] = set()
    for line in lines:
        if not line.stream:
            blocks.append([line])
            continue
        first_failure = _HEADER in line.text and line.stream not in failed
        if first_failure:
            failed.add(line.stream)
        if first_failure or line.stream not in open_blocks:
            blocks.append([])
            open_blocks[line.stream] = blocks[-1]
        open_blocks[line.stream].append(line)
    return [line for block in blocks for line in block]
