"""Keeps a bounded part of a job's output, at little cost until someone asks for the text."""

import io
from collections import deque

from rag.errors import RagError
from rag.tracebacks import read_paste
from rag.tracebacks.reading import GAP

BLOCK = 1 << 20
_LAST_BLOCKS = 8
_TRACEBACK_BLOCKS = 4  # of the earliest, and again of the latest
_TRACEBACK = b"Traceback (most recent call"


class Transcript:
    """The first block, the last few, and some of those between them that hold a traceback."""

    def __init__(self) -> None:
        self._early: list[tuple[int, bytes]] = []
        self._late: deque[tuple[int, bytes]] = deque(maxlen=_TRACEBACK_BLOCKS)
        self._last: deque[tuple[int, bytes]] = deque(maxlen=_LAST_BLOCKS)
        self._open = bytearray()
        self._count = 0
        self._keep_next = True

    def add(self, piece: bytes) -> None:
        self._open += piece
        if len(self._open) < BLOCK:
            return
        block = (self._count, bytes(self._open))
        self._open.clear()
        self._count += 1
        self._last.append(block)
        # The search for one byte is many times faster, and most blocks end there.
        traced = b'"' in block[1] and _TRACEBACK in block[1]
        if traced or self._keep_next:
            (self._early if len(self._early) < _TRACEBACK_BLOCKS else self._late).append(block)
        self._keep_next = traced  # It may run on into the next block.

    def text(self) -> str:
        blocks = dict([*self._early, *self._late, *self._last, (self._count, bytes(self._open))])
        kept = io.BytesIO()
        for number, block in sorted(blocks.items()):
            kept.write(block if number == 0 or number - 1 in blocks else GAP.encode() + block)
        # Output that begins as binary may still end in a traceback.
        for start in (0, max(0, kept.getvalue().rfind(_TRACEBACK))):
            kept.seek(start)
            try:
                return read_paste(kept)
            except RagError:
                continue
        return ""
