"""The JSON values in a file, one at a time: from an array, one a line, or one after another."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import ijson

from rag.errors import first_line
from rag.sources.decoding import read_text
from rag.sources.skipped import Unreadable, broken_record, cut_off
from rag.sources.strays import check_syntax_fault, name_other_content

MAX_RECORD_CHARS = 32 << 20
MAX_DEPTH = 100

# A position, and either a JSON value or the Unreadable that stands in its place.
Record = tuple[str | None, object]

_ARRAY_START = re.compile(r"\[\s*(?:[\[\]{]|null\b|$)")
_RECORD_LINE = re.compile(r'^\{\s*"[^\n]*\}[ \t\r]*$', re.MULTILINE)
_ESCAPE_CHARACTERS = "\\u0123456789abcdefABCDEF"
_SURROGATE_ESCAPE = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def read_records(path: Path, on_offset: Callable[[int], None] | None = None) -> Iterator[Record]:
    """Every record of a file. A fault that ends the reading is the last record."""
    pieces = read_text(path, on_offset)
    try:
        head = next(pieces)
        split = _splitter(path, head.lstrip())
        # NULs are never JSON, and a crash can leave a run of them at the end of a file.
        for position, value in split(piece.replace("\x00", "") for piece in chain([head], pieces)):
            if isinstance(value, Unreadable):
                check_syntax_fault(path, head)
            yield position, value
    except Unreadable as fault:
        yield None, fault
    finally:
        pieces.close()


def _splitter(path: Path, head: str) -> Callable[[Iterable[str]], Iterator[Record]]:
    if _ARRAY_START.match(head):
        return _streamed_records
    first, _, rest = head.partition("\n")
    if first.startswith("{"):
        spans_lines = rest.strip() and isinstance(_parse_line(first), Unreadable)
        return _streamed_records if spans_lines and not _RECORD_LINE.search(rest) else _line_records
    if '"posts"' in rest and _RECORD_LINE.search(rest):
        return _line_records
    raise name_other_content(path, head)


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


def _line_records(pieces: Iterable[str]) -> Iterator[Record]:
    number, size = 1, 0
    unfinished: list[str] = []
    try:
        for piece in pieces:
            *ends, start = piece.split("\n")
            for end in ends:
                if size + len(end) > MAX_RECORD_CHARS:
                    yield f"line {number}", _too_large()
                elif (line := "".join([*unfinished, end])).strip():
                    yield f"line {number}", _parse_line(line)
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


def _streamed_records(pieces: Iterable[str]) -> Iterator[Record]:
    """ijson's own `items` names every level, which takes memory quadratic in the nesting."""
    count, size = 0, 0
    open_values: list[Any] = []
    key = None
    try:
        for events, length in _events(pieces):
            size += length
            for event, value in events:
                if event == "map_key":
                    key = value
                    continue
                if event in ("end_map", "end_array"):
                    if not open_values:
                        continue
                    value = open_values.pop()
                elif open_values or event != "start_array":
                    opens = event in ("start_map", "start_array")
                    if opens:
                        value = {} if event == "start_map" else []
                    if open_values and type(open_values[-1]) is dict:
                        open_values[-1][key] = value
                    elif open_values:
                        open_values[-1].append(value)
                    if opens:
                        open_values.append(value)
                        if len(open_values) > MAX_DEPTH:
                            raise _too_deep()
                else:
                    continue
                if not open_values:
                    count, size = count + 1, 0
                    yield f"topic {count}", value
            if size > MAX_RECORD_CHARS:
                raise _too_large()
    except Unreadable as fault:
        yield f"topic {count + 1}", fault


def _events(pieces: Iterable[str]) -> Iterator[tuple[list[tuple[str, Any]], int]]:
    """Batches of parser events, each with the length of the text it came from."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    for piece in _without_lone_surrogates(pieces):
        try:
            parser.send(piece.encode())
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


def _without_lone_surrogates(pieces: Iterable[str]) -> Iterator[str]:
    """ijson gives up at half an emoji, which any text cut by JavaScript can hold."""
    held: list[str] = []
    size = 0
    for piece in pieces:
        # What may be the start of an escape waits for the next piece.
        ready = piece.rstrip(_ESCAPE_CHARACTERS)
        if ready:
            text = "".join([*held, ready])
            yield _SURROGATE_ESCAPE.sub(lambda escape: escape[1] or "\ufffd", text)
            held, size = [], 0
        held.append(piece[len(ready) :])
        size += len(held[-1])
        if size > MAX_RECORD_CHARS:
            raise _too_large()
    if size:
        yield "".join(held)
