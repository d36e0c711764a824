"""Reports in which an application states an error's type and message as separate fields."""

from rag.core.patterns import lazy
from rag.tracebacks.candidates import Candidate
from rag.tracebacks.cleaning import plain_text
from rag.tracebacks.continuations import joined
from rag.tracebacks.error_lines import read_error_line
from rag.tracebacks.escapes import JSON_STRING, unescape
from rag.tracebacks.model import Frame

MAX_FIELD_DISTANCE = 4000  # characters between the type and the message

_LABEL = r"(?m)^[ *#-]{0,8}+(?:Exception|Error) "
_REPORT = lazy(rf"{_LABEL}[Mm]essage")
_TYPE = lazy(
    rf"{_LABEL}(?:[Tt]ype|[Cc]lass)\**+:\**+ *+`?([\w.]*?[A-Z]\w*+)`? *$"
    r"|\"(?:ename|exc(?:eption)?_?[tT]ype)\": ?\"([\w.]++)\""
    r"|\"(?:name|type|error(?:_?[tT]ype)?)\": ?\"([\w.]{1,100}(?:Error|Exception))\""
)
# A message in a Markdown report runs on to the next heading, field, fence or frame.
_LINES = r"\S.*+(?:\n(?!#|```|- \*\*|[A-Z][\w ]{0,20}: *$|Traceback| *File \").*+){0,40}"
_MESSAGE = lazy(
    rf"{_LABEL}[Mm]essage\**+:\**+\s*+(?P<text>{_LINES})"
    rf"|\"(?:evalue|(?:exception_?|error_?)?[mM]essage)\": ?(?P<json>{JSON_STRING})"
)
_UNTYPED = lazy(
    r"(?:Error occurred when executing [^\n:]{1,100}:|!!! Exception during processing ?!!!(?= \S))"
    rf"\s*+(?!File \")(?P<text>{_LINES})"
)
# A reply or a record of a log, on a line of its own or with a line for each field.
_ERROR_FIELD = lazy(
    r"""(?m)^[ \t]*+(?:\{.{0,2000}?)?["']error["']: ?"""
    r"""(?:\{[^{}]{0,300}?["']message["']: ?)?"""
    rf"""({JSON_STRING}|'(?:[^'\\\n]|\\.)*+').*"""
)


def with_reported_error(
    candidates: list[Candidate], text: str, frames: tuple[Frame, ...]
) -> list[Candidate]:
    """`frames` are those of a traceback with no last line, which is how reports list them."""
    text = plain_text(text)
    name, message = _fields(text)
    if not message:
        return _with_error_field(candidates, text)
    first_line = message.partition("\n")[0]
    printed = [seen for seen in candidates if seen.type and seen.first_line == first_line]
    if printed and (not name or printed[-1].link):
        return candidates  # the traceback says more than the report does
    if not name:
        return [Candidate(None, message, frames=frames), *candidates]
    if printed:
        name, frames = printed[-1].type, printed[-1].frames or frames
    # A report's log holds older errors too, whereas a JSON reply often only sums up a traceback.
    is_report = _REPORT.search(text) is not None
    return [*candidates, Candidate(name, message, "exception", frames=frames, supersedes=is_report)]


def _with_error_field(candidates: list[Candidate], text: str) -> list[Candidate]:
    field = _ERROR_FIELD.search(text) if 'error"' in text or "error'" in text else None
    message = joined(plain_text(unescape(field[1][1:-1])).split("\n")) if field else ""
    if not field or " " not in message or "Traceback" in message:
        return candidates
    first, newline, rest = message.partition("\n")
    found = Candidate(None, message)
    if (typed := read_error_line(first)) and typed.type:
        found = Candidate(typed.type, typed.message + newline + rest, typed.kind)
    # The scanner has read that line with its quotes and escapes.
    return [*(seen for seen in candidates if seen.frames or seen.first_line not in field[0]), found]


def _fields(text: str) -> tuple[str | None, str]:
    if "essage" in text or "evalue" in text:
        named = _TYPE.search(text)
        found = named and (
            _MESSAGE.search(text, named.end(), named.end() + MAX_FIELD_DISTANCE)
            or _MESSAGE.search(text, max(0, named.start() - MAX_FIELD_DISTANCE))
        )
        if named and found:
            message = found["text"] or plain_text(unescape(found["json"][1:-1]))
            return named[named.lastindex or 0], joined(message.split("\n"))
    found = _UNTYPED.search(text) if "executing" in text or "!!!" in text else None
    return None, joined(found["text"].partition("\n\n")[0].split("\n")) if found else ""
