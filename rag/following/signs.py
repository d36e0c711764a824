"""Picks from a running job's output the signs of a failure that raises nothing."""

import math
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rag.core.losses import logged_losses
from rag.core.patterns import lazy

# Only warnings after which the job goes on and gives a wrong result, or runs without its GPU.
HARMFUL = (
    "Using a target size",
    "optimizer contains a parameter group with duplicate",
    "Found missing adapter keys",
    "Could not find response key",
    "Could not find instruction key",
    "CUDA initialization: CUDA unknown error",
    "CUDA initialization: Unexpected error",
    "CUDA initialization: The NVIDIA driver on your system is too old",
    "Specified provider 'CUDAExecutionProvider'",
)
_WARNING = lazy(rf": (UserWarning: ({'|'.join(HARMFUL)}).*)(?:\n  (\S.*))?")
_PLACE = lazy(r"((?:\b[A-Z]:)?[^:\r\n]+\.py):(\d+)$")
_SIZE = lazy(r"torch\.Size\(\[([\d, ]*)\]\)")
# Of a flood of losses, the first and the last few tell enough.
_READ_BYTES, _KEPT_BYTES = 4096, 16_000
# How long a sign must stand. A NaN may pass, and a warning may be the start of a crash.
_NAN_SECONDS, _WARNING_SECONDS = 5, 2
_NAN = "nan"


class Signs:
    """Gives texts to ask about, each kind once."""

    def __init__(self) -> None:
        # The end of the output.
        self.recent = b""
        self._unfinished: dict[int, bytes] = {}
        self._first_loss: list[str] = []
        self._losses: deque[str] = deque(maxlen=9)
        self._nans: list[str] = []
        # By kind: when it is due, and the text.
        self._seen: dict[str, tuple[float, str]] = {}
        self._told: set[str] = set()

    def read(self, written: Sequence[bytes]) -> None:
        """What is new on each stream."""
        for stream, piece in enumerate(written):
            if piece:
                self.recent = (self.recent + piece[-_KEPT_BYTES:])[-_KEPT_BYTES:]
                piece = self._unfinished.get(stream, b"") + piece
                end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
                self._unfinished[stream] = piece[end:][-_READ_BYTES:]
                self._read_lines(piece[:end])

    def due(self, status: int | None = None) -> Iterator[str]:
        """Give the job's status once it has ended."""
        if status is not None:
            self._read_lines(b"\n".join(self._unfinished.values()))
        for kind, (moment, text) in self._seen.items():
            is_ripe = time.monotonic() > moment and (kind != _NAN or len(self._nans) > 1)
            if status is not None:  # A crash's own diagnosis reads the warnings before it.
                is_ripe = status <= 0 or kind == _NAN
            if is_ripe and kind not in self._told:
                self._told.add(kind)
                yield text

    def _read_lines(self, lines: bytes) -> None:
        if b"UserWarning: " in lines:
            self._read_warnings(lines.decode(errors="replace"))
        if len(lines) > 2 * _READ_BYTES:
            lines = lines[:_READ_BYTES] + b"\n" + lines[-_READ_BYTES:]
        if _NAN not in self._told and b"loss" in lines.lower():
            self._read_losses(lines.decode(errors="replace"))

    def _read_warnings(self, lines: str) -> None:
        for found in _WARNING.finditer(lines):
            warning, kind, code = found.groups()
            if kind in self._seen or _is_plain_broadcast(warning):
                continue
            if at := _PLACE.search(lines[max(found.start() - 500, 0) : found.start()]):
                # As a traceback, so that the notes read the source around the line.
                frame = f'  File "{at[1].strip()}", line {at[2]}, in <module>\n    {code or ""}'
                warning = f"Traceback (most recent call last):\n{frame}\n{warning}"
            self._seen[kind] = time.monotonic() + _WARNING_SECONDS, warning

    def _read_losses(self, lines: str) -> None:
        for value, line in logged_losses(lines):
            if math.isnan(value):
                self._nans = [*self._nans, line][:3]
            else:
                (self._losses if self._first_loss else self._first_loss).append(line)
                self._nans = []
                self._seen.pop(_NAN, None)
        if self._nans:
            moment = self._seen.get(_NAN, (time.monotonic() + _NAN_SECONDS,))[0]
            self._seen[_NAN] = moment, "\n".join([*self._first_loss, *self._losses, *self._nans])


def _is_plain_broadcast(warning: str) -> bool:
    """One side is only repeated to fit the other, as a constant target is."""
    shapes = [list(map(int, re.findall(r"\d+", each))) for each in _SIZE.findall(warning)]
    pairs = zip_longest(*map(reversed, shapes), fillvalue=1)
    return len(shapes) == 2 and math.prod(map(max, pairs)) <= max(map(math.prod, shapes))
