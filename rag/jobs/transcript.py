"""Keeps a bounded part of a job's output, at little cost until someone asks for the text."""

import io
from collections import deque

from rag.errors import RagError

BLOCK = 1 << 20
_LAST_BLOCKS = 8
_TRACEBACK_BLOCKS = 4  # of the earliest, and again of the latest
_TRACEBACK = b"Traceback (most recent call"


class Transcript:
    """The first block, the last few, and some of those between them that hold a traceback."""

    def __init__(self) -> None:
        self._early: dict[int, bytes] = {}
        self._late: deque[tuple[int, bytes]] = deque(maxlen=_TRACEBACK_BLOCKS)
        # Used in turn, since fresh memory for each block would double the cost of relaying.
        self._ring: list[bytearray] = []
        self._size = 0
        self._keep_next = True

    def space(self) -> memoryview:
        """Where to put the next bytes. Then say how many, with `filled`."""
        number, used = divmod(self._size, BLOCK)
        if len(self._ring) == number < _LAST_BLOCKS:
            self._ring.append(bytearray(BLOCK))
        return memoryview(self._ring[number % _LAST_BLOCKS])[used:]

    def filled(self, count: int) -> None:
        number, used = divmod(self._size, BLOCK)
        self._size += count
        if used + count < BLOCK:
            return
        block = self._ring[number % _LAST_BLOCKS]
        # The search for one byte is many times faster, and `rfind` three times as fast as `in`.
        traced = b"T" in block and b"(" in block and block.rfind(_TRACEBACK) >= 0
        if traced or self._keep_next:
            if len(self._early) < _TRACEBACK_BLOCKS:
                self._early[number] = bytes(block)
            else:
                self._late.append((number, bytes(block)))
        self._keep_next = traced  # It may run on into the next block.

    def since(self, offset: int) -> tuple[bytes, int]:
        """What came after the offset, up to the last block's worth, and the next offset."""
        end = self._size
        at, parts = max(offset, end - BLOCK), []
        while at < end:
            number, used = divmod(at, BLOCK)
            parts.append(bytes(self._ring[number % _LAST_BLOCKS][used : used + end - at]))
            at += len(parts[-1])
        return b"".join(parts), end

    def text(self) -> str:
        from rag.tracebacks.reading import GAP, read_paste

        blocks = self._early | dict(self._late)
        for start in range(0, self._size, BLOCK)[-_LAST_BLOCKS:]:
            block = self._ring[start // BLOCK % _LAST_BLOCKS]
            blocks[start // BLOCK] = bytes(block[: self._size - start])
        kept = io.BytesIO()
        for number, part in sorted(blocks.items()):
            kept.write(part if number == 0 or number - 1 in blocks else GAP.encode() + part)
        # Output that begins as binary may still end in a traceback.
        for start in (0, max(0, kept.getvalue().rfind(_TRACEBACK))):
            kept.seek(start)
            try:
                return read_paste(kept)
            except RagError:
                continue
        return ""
