"""Carries a job's output to ours, byte for byte, and keeps the part that matters."""

import logging
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO, cast

from rag.errors import RagError, first_line
from rag.tracebacks import read_paste

log = logging.getLogger(__name__)

_CHUNK = 1 << 16
# What the job can have left unread at its exit: the largest that a pipe grows.
_BACKLOG = 1 << 20
# How long its own children get to finish, if they still hold the stream.
_LINGER_SECONDS = 0.3


class Relay:
    """The job writes to `inlet`, which is a terminal if `target` is one."""

    def __init__(self, target: int) -> None:
        self.text = ""
        self.broken = False
        self._target = target
        self._is_terminal = sys.platform != "win32" and os.isatty(target)
        try:
            self._source, self.inlet = _terminal_like(target) if self._is_terminal else os.pipe()
        except OSError:  # Some containers have no pseudo-terminals to give.
            self._is_terminal = False
            self._source, self.inlet = os.pipe()
        self._ended = False
        self._deadline: float | None = None
        self._backlog = _BACKLOG
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self.resize()

    def start(self) -> None:
        os.close(self.inlet)
        self._thread.start()

    def resize(self) -> bool:
        """Whether the size had changed."""
        if self._is_terminal and not self._ended:
            import termios

            with suppress(termios.error):
                size = termios.tcgetwinsize(self._target)
                if size != termios.tcgetwinsize(self._source):
                    termios.tcsetwinsize(self._source, size)
                    return True
        return False

    def job_exited(self) -> None:
        self._deadline = time.monotonic() + _LINGER_SECONDS

    def wait(self) -> None:
        self._thread.join()

    def read(self, size: int) -> bytes:
        """For `read_paste`, which wants big blocks. Each piece is passed on as it comes."""
        block = bytearray()
        while len(block) < size and not self._ended:
            piece = self._receive()
            block += piece
            if not piece or not self._send(piece):
                self._ended = True
                os.close(self._source)
        return bytes(block)

    def _carry(self) -> None:
        while not self._ended:
            # Output that begins as binary may still end in a traceback.
            with suppress(RagError):
                self.text = read_paste(cast(BinaryIO, self))

    def _receive(self) -> bytes:
        while True:
            overdue = self._deadline is not None and time.monotonic() > self._deadline
            ready = _readable(self._source, 0 if overdue else 0.1)
            if overdue and (not ready or self._backlog <= 0):
                self._hand_over()
                return b""
            if ready:
                try:
                    piece = os.read(self._source, _CHUNK)
                except OSError:  # How a pseudo-terminal ends on Linux.
                    return b""
                self._backlog -= len(piece) if overdue else 0
                return piece

    def _send(self, piece: bytes) -> bool:
        while piece:
            try:
                piece = piece[os.write(self._target, piece) :]
            except BlockingIOError:
                select.select([], [self._target], [])
            except OSError as error:
                self.broken = True
                if not isinstance(error, BrokenPipeError):
                    with suppress(OSError):
                        log.warning("rag: Cannot write the job's output: %s.", first_line(error))
                return False
        return True

    def _hand_over(self) -> None:
        """What the job left running would die of a broken pipe when we exit."""
        with suppress(OSError):
            subprocess.Popen(
                ["cat"],
                stdin=self._source,
                stdout=self._target,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


def _terminal_like(target: int) -> tuple[int, int]:
    import termios

    source, inlet = os.openpty()
    modes = termios.tcgetattr(inlet)
    # The real terminal turns \n into \r\n. Doing it here too would double the \r.
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(inlet, termios.TCSANOW, modes)
    return source, inlet


def _readable(source: int, seconds: float) -> bool:
    if sys.platform == "win32":  # There, select takes only sockets.
        import _winapi
        import msvcrt

        try:
            if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(source))[0]:
                return True
        except OSError:
            return True
        time.sleep(seconds / 10)
        return False
    return bool(select.select([source], [], [], seconds)[0])
