"""Bytes from a pipe or file -> text of a bounded size that still holds the errors."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from rag.core.patterns import lazy
from rag.core.text import HEAD_BYTES, decode
from rag.errors import RagError

MAX_PASTE_CHARS = 200_000  # longer input is condensed to this or less
TAIL_CHARS = 50_000
WINDOW_CHARS = 16_000  # kept around an error marker
WINDOWS_AT_EACH_END = 2  # for each of the two kinds of marker
GAP = "\n[...]\n"
EMPTY_FILE = "The file is empty. The job may still be running, or its errors went to another file."

_BLOCK = 1 << 20
_MOST_WHOLE_BLOCKS = 20
_MAX_BINARY_SHARE = 0.25
_BINARY_MAGIC = (b"\x1f\x8b", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"%PDF-", b"\x7fELF")
_NOT_TEXT = lazy(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
# Plain substrings, because str.find outruns a regular expression many times over. Only the
# first group is certain: "Error: 0.13" may be printed at every step and must not crowd it out.
_STRONG_MARKERS = ("most recent call", "Segmentation fault", "Fatal Python error", "` failed")
_WEAK_MARKERS = ("Error:", "Error\x1b", "Exception:", "error:", "fatal:", "Killed", "core dumped",
                 "Bus error", "out of memory", "Watchdog caught", "what():")  # fmt: skip


def read_paste(
    stream: BinaryIO, may_be_empty: bool = False, stays_whole: Callable[[str], bool] | None = None
) -> str:
    """Decode a pipe or file of any size, in bounded memory.

    `stays_whole` tells from its start that the text is no log, and would be spoilt by a gap.
    """
    pieces = _decoded(stream)
    start = list(islice(pieces, 2))
    if stays_whole and stays_whole("".join(start)):
        text = "".join([*start, *islice(pieces, _MOST_WHOLE_BLOCKS)])
    else:
        text = _condense(chain(start, pieces))
    text = text.replace("\r\n", "\n")
    if not text.strip():
        if may_be_empty:
            return ""
        raise RagError("The input is empty. Paste an error, or pipe a program's output with 2>&1.")
    return text


def condense(text: str) -> str:
    if len(text) <= MAX_PASTE_CHARS:
        return text
    return _condense(text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))


def _decoded(stream: BinaryIO) -> Iterator[str]:
    head = b""
    while len(head) < HEAD_BYTES and (more := stream.read(HEAD_BYTES)):
        head += more
    pieces = decode(chain([head], iter(lambda: stream.read(_BLOCK), b"")))
    start = next(pieces, "")
    if _is_binary(head, start[:HEAD_BYTES].rstrip("\0")):
        raise RagError("The input is binary, not text. Give the log itself, unpacked, or paste it.")
    return chain([start], pieces)


def _is_binary(head: bytes, text: str) -> bool:
    if not text:
        return b"\0" in head
    unreadable = len(_NOT_TEXT.findall(text))
    return head.startswith(_BINARY_MAGIC) or unreadable > _MAX_BINARY_SHARE * len(text)


class _Windows:
    """The first few and the last few stretches of a stream that surround a marker."""

    def __init__(self, markers: tuple[str, ...], lead: int) -> None:
        self._markers = markers
        self._lead = lead
        self._first: list[tuple[int, str]] = []
        self._last: deque[tuple[int, str]] = deque(maxlen=WINDOWS_AT_EACH_END)
        self._resume = 0

    def collect(self, buffer: str, offset: int) -> None:
        """`buffer` lies at `offset` in the stream. Its last markers wait for the next call."""
        stop = len(buffer) - WINDOW_CHARS
        position = max(0, self._resume - offset)
        upcoming = dict.fromkeys(self._markers, -1)
        while True:
            for marker, at in list(upcoming.items()):
                if at < position:
                    upcoming[marker] = buffer.find(marker, position)
                    if upcoming[marker] < 0:
                        del upcoming[marker]
            hit = min(upcoming.values(), default=stop)
            if hit >= stop:
                break
            start = max(0, hit - self._lead)
            kept = self._first if len(self._first) < WINDOWS_AT_EACH_END else self._last
            kept.append((offset + start, buffer[start : start + WINDOW_CHARS]))
            # A marker near the window's end gets a window of its own, so that it is kept whole.
            position = start + WINDOW_CHARS * 7 // 8
        self._resume = offset + max(position, stop)

    def kept(self) -> list[tuple[int, str]]:
        return [*self._first, *self._last]


def _condense(blocks: Iterable[str]) -> str:
    # A traceback follows its header, whereas frames come before an error line.
    strong = _Windows(_STRONG_MARKERS, lead=WINDOW_CHARS // 16)
    weak = _Windows(_WEAK_MARKERS, lead=WINDOW_CHARS * 5 // 8)
    buffer, offset = "", 0
    for block in blocks:
        buffer += block
        if offset + len(buffer) > MAX_PASTE_CHARS:
            strong.collect(buffer, offset)
            weak.collect(buffer, offset)
            offset += len(buffer) - TAIL_CHARS
            buffer = buffer[-TAIL_CHARS:]
    return _joined(sorted([*strong.kept(), *weak.kept(), (offset, buffer)]))


def _joined(windows: list[tuple[int, str]]) -> str:
    pieces: list[str] = []
    end = 0
    for start, text in windows:
        pieces.append(GAP + text if start > end else text[end - start :])
        end = max(end, start + len(text))
    return "".join(pieces)
