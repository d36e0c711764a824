"""Carries a job's output to ours, byte for byte, and keeps the part that matters."""

import io
import logging
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from rag.errors import first_line
from rag.jobs.console import ConsoleDecoder
from rag.jobs.transcript import Transcript

log = logging.getLogger(__name__)

_PIPE_SIZE = 1 << 18
# What the job can have left unread at its exit: the largest that a pipe grows.
_BACKLOG = 1 << 20
# How long its own children get to finish, if they still hold the stream.
_LINGER_SECONDS = 0.3


class Relay:
    """The job writes to `inlet`, which is a terminal if `target` is one."""

    def __init__(self, target: int) -> None:
        self._kept = Transcript()
        self._read = 0
        self.broken = False
        self.target = target
        self._is_terminal = sys.platform != "win32" and os.isatty(target)
        try:
            self._source, self.inlet = _terminal_like(target) if self._is_terminal else os.pipe()
        except OSError:  # Some containers have no pseudo-terminals to give.
            self._is_terminal = False
            self._source, self.inlet = os.pipe()
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # A wider pipe takes fewer turns to empty.
                fcntl.fcntl(self._source, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        code_page = os.device_encoding(target) if sys.platform == "win32" else None
        self._console = ConsoleDecoder(code_page) if code_page else None
        self._modes = _modes(self._source) if self._is_terminal else None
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
                size = termios.tcgetwinsize(self.target)
                if size != termios.tcgetwinsize(self._source):
                    termios.tcsetwinsize(self._source, size)
                    return True
        return False

    def job_exited(self) -> None:
        self._deadline = time.monotonic() + _LINGER_SECONDS

    def wait(self) -> None:
        self._thread.join()

    def text(self) -> str:
        return self._kept.text()

    def fresh(self) -> bytes:
        """What the job has written since the last call, or the end of it."""
        written, self._read = self._kept.since(self._read)
        return written

    def _carry(self) -> None:
        with io.FileIO(self._source, closefd=False) as source:
            while not self.broken and (piece := self._receive(source)):
                self._send(piece)
                self._kept.filled(len(piece))
        self._ended = True
        os.close(self._source)

    def _copy_modes(self) -> None:
        """A full-screen program sets the keyboard's mode through its output, which is ours."""
        if self._modes and (modes := _modes(self._source)) and modes != self._modes:
            import termios

            self._modes = modes
            with suppress(termios.error):
                kept = termios.tcgetattr(self.target)
                output = modes[1] | kept[1] & termios.OPOST
                wanted = [modes[0], output, kept[2], modes[3], *kept[4:6], modes[6]]
                termios.tcsetattr(self.target, termios.TCSADRAIN, wanted)

    def _receive(self, source: io.FileIO) -> memoryview | None:
        while True:
            overdue = self._deadline is not None and time.monotonic() > self._deadline
            ready = _readable(self._source, 0 if overdue else 0.1)
            self._copy_modes()
            if overdue and (not ready or self._backlog <= 0):
                self._hand_over()
                return None
            if ready:
                space = self._kept.space()
                try:
                    piece = space[: source.readinto(space) or 0]
                except OSError:  # How a pseudo-terminal ends on Linux.
                    return None
                self._backlog -= len(piece) if overdue else 0
                return piece

    def _send(self, piece: memoryview) -> None:
        while piece:
            try:
                if self._console:  # Unlike `os.write`, this takes UTF-8 whatever the code page.
                    with open(self.target, "wb", closefd=False) as console:
                        console.write(self._console.decode(bytes(piece)).encode())
                    break
                piece = piece[os.write(self.target, piece) :]
            except BlockingIOError:
                select.select([], [self.target], [])
            except OSError as error:
                self.broken = True
                if not isinstance(error, BrokenPipeError):
                    with suppress(OSError):
                        log.warning("rag: Cannot write the job's output: %s.", first_line(error))
                return

    def _hand_over(self) -> None:
        """Processes that the job left running would die of a broken pipe when we exit."""
        with suppress(OSError):
            subprocess.Popen(
                ["cat"],
                stdin=self._source,
                stdout=self.target,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


def _terminal_like(target: int) -> tuple[int, int]:
    import termios

    source, inlet = os.openpty()
    modes = termios.tcgetattr(inlet)
    with suppress(termios.error):
        modes = termios.tcgetattr(target)
    # The real terminal turns \n into \r\n. Doing it here too would double the \r.
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(inlet, termios.TCSANOW, modes)
    return source, inlet


def _modes(terminal: int) -> list[Any] | None:
    import termios

    with suppress(termios.error):
        return termios.tcgetattr(terminal)
    return None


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
