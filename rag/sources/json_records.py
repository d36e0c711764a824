"""The JSON values in a file, one at a time: from an array, one a line, or one after another."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import ijson

from rag.errors import first_line
from rag.sources.file_text import read_text
from rag.sources.other_files import explain_not_json
from rag.sources.skipped import Unreadable, broken_record, cut_off

MAX_RECORD_CHARS = 32 << 20
MAX_DEPTH = 100

# A position, and either a JSON value or the Unreadable that stands in its place.
PlacedValue = tuple[str | None, object]
_Event = tuple[str, Any]

_RECORD_LINE = re.compile(r'^\{ *"', re.MULTILINE)
_SURROGATE_ESCAPE = re.compile(
    r"\\(?:(\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
# These match only after a key. Inside a string, a backslash would come before the quote.
_NOT_A_NUMBER = re.compile(r'":(?<=\w":) ?(?:NaN|-?Infinity)')
_LONG_INTEGER = re.compile(r'":(?<=\w":) ?(-?[0-9]{19,}+)(?![.eE])')


class JsonLine(NamedTuple):
    """A record that is cut from its file, but not decoded yet."""

    text: str


def read_records(path: Path) -> Iterator[PlacedValue]:
    """Every record of a file. A fault that ends the reading is the last record."""
    return decoded(split_records(path))


def decoded(records: Iterable[PlacedValue]) -> Iterator[PlacedValue]:
    for position, value in records:
        yield position, _parse_line(value.text) if isinstance(value, JsonLine) else value


def split_records(
    path: Path, on_offset: Callable[[int], None] | None = None, content: bytes | None = None
) -> Iterator[PlacedValue]:
    """Decodes only what it must in order to find where each record ends."""
    pieces = read_text(path, on_offset, content)
    try:
        head = next(pieces, "")
        split = _splitter(path, head.lstrip())
        # NULs are never JSON, and a crash can leave a run of them at the end of a file.
        yield from split(piece.replace("\x00", "") for piece in chain([head], pieces))
    except Unreadable as fault:
        yield None, fault
    finally:
        pieces.close()


def _splitter(path: Path, head: str) -> Callable[[Iterable[str]], Iterator[PlacedValue]]:
    if head.startswith("["):
        return _streamed_records
    first, _, rest = head.partition("\n")
    if first.startswith("{"):
        spans_lines = rest.strip() and isinstance(_parse_line(first), Unreadable)
        return _streamed_records if spans_lines and not _RECORD_LINE.search(rest) else _line_records
    # Records under a damaged first line.
    if not first.startswith("<") and _RECORD_LINE.search(rest):
        return _line_records
    raise explain_not_json(path, head)


def _too_large() -> Unreadable:
    detail = (
        f"A record is over {MAX_RECORD_CHARS >> 20} MB. "
        "Save the topics as a JSON array, or one a line."
    )
    return Unreadable("too large", detail, broken=True)


def _too_deep() -> Unreadable:
    return broken_record("The JSON is nested far deeper than any topic")


def _parse_line(line: str) -> object:
    try:
        return json.loads(line.strip().removesuffix(","), strict=False)
    except RecursionError:
        return _too_deep()
    except json.JSONDecodeError as error:
        return broken_record(f"This is not valid JSON (at column {error.colno})")
    except ValueError:
        return broken_record("A number is too long")


def _line_records(pieces: Iterable[str]) -> Iterator[PlacedValue]:
    number, size = 1, 0
    unfinished: list[str] = []
    try:
        for piece in pieces:
            *ends, start = piece.split("\n")
            for end in ends:
                if size + len(end) > MAX_RECORD_CHARS:
                    yield f"line {number}", _too_large()
                elif (line := "".join([*unfinished, end])).strip():
                    yield f"line {number}", JsonLine(line)
                number, size, unfinished = number + 1, 0, []
            size += len(start)
            if size <= MAX_RECORD_CHARS:
                unfinished.append(start)
    except Unreadable as fault:
        if not isinstance(value := _parse_line("".join(unfinished)), Unreadable):
            yield f"line {number}", value
            number += 1
        yield f"line {number}", fault
        return
    if size > MAX_RECORD_CHARS:
        yield f"line {number}", _too_large()
    elif (line := "".join(unfinished)).strip():
        value = _parse_line(line)
        ends_early = isinstance(value, Unreadable) and line.lstrip().startswith("{")
        yield f"line {number}", cut_off() if ends_early and not _is_closed(line) else value


def _is_closed(line: str) -> bool:
    return line.rstrip().endswith("}") and line.count("{") <= line.count("}")


def _streamed_records(pieces: Iterable[str]) -> Iterator[PlacedValue]:
    assembler = _Assembler()
    count, size = 0, 0
    try:
        for events, length in _events(pieces):
            size += length
            for value in assembler.values(events):
                count, size = count + 1, 0
                yield f"topic {count}", value
            if size > MAX_RECORD_CHARS:
                raise _too_large()
    except Unreadable as fault:
        yield f"topic {count + 1}", fault


class _Assembler:
    """Builds values from events: ijson's own `items` needs memory quadratic in the nesting."""

    def __init__(self) -> None:
        self._open: list[Any] = []
        self._key = None
        # The arrays around the records are never built.
        self._outer_arrays = 0

    def values(self, events: list[_Event]) -> Iterator[object]:
        stack = self._open
        for event, value in events:
            if event == "map_key":
                self._key = value
            elif not stack and event in ("start_array", "end_array"):
                self._outer_arrays += 1 if event == "start_array" else -1
                if self._outer_arrays > MAX_DEPTH:
                    raise _too_deep()
            elif event in ("end_map", "end_array"):
                finished = stack.pop()
                if not stack:
                    yield finished
            elif event in ("start_map", "start_array"):
                container: object = {} if event == "start_map" else []
                if len(stack) >= MAX_DEPTH:
                    raise _too_deep()
                if stack:
                    self._attach(container)
                stack.append(container)
            elif stack:
                self._attach(value)
            else:
                yield value

    def _attach(self, value: object) -> None:
        parent = self._open[-1]
        if isinstance(parent, dict):
            parent[self._key] = value
        else:
            parent.append(value)


def _events(pieces: Iterable[str]) -> Iterator[tuple[list[_Event], int]]:
    """Batches of parser events, each with the length of the text it came from."""
    events = ijson.sendable_list()
    # Without use_float, a number of thousands of digits raises SystemError in the C parser.
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    for piece in _whole_tokens(pieces):
        try:
            parser.send(_strict_json(piece).encode())
        except (ijson.JSONError, ValueError) as error:
            yield events, 0
            cause = first_line(error).removeprefix("b'").partition("\\n")[0].rstrip(".")
            raise broken_record(f"The JSON is invalid from here on ({cause})") from None
        yield events, len(piece)
        events.clear()
    try:
        parser.close()
    except ijson.JSONError:
        raise cut_off() from None
    yield events, 0


def _strict_json(text: str) -> str:
    """ijson gives up at what real writers emit: half an emoji, an integer past 64 bits, NaN."""
    text = _SURROGATE_ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\ufffd", text)
    text = _LONG_INTEGER.sub(r'":"\1"', text)
    return _NOT_A_NUMBER.sub('":null', text)


def _whole_tokens(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, cut only where no escape or number can be split."""
    held: list[str] = []
    size = 0
    for piece in pieces:
        end = max(piece.rfind(","), piece.rfind("}")) + 1
        if end:
            yield "".join([*held, piece[:end]])
            held, size = [], 0
        held.append(piece[end:])
        size += len(held[-1])
        if size > MAX_RECORD_CHARS:
            raise _too_large()
    if size:
        yield "".join(held)
