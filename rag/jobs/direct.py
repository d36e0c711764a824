"""Output that the job writes directly, so that it sees a full disk as it would without rag."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from rag.jobs.transcript import BLOCK, Transcript

# Reading back more would delay the answer.
_MOST_READ = 256 * BLOCK


def is_direct(target: int) -> bool:
    """A file, a device that may refuse a write, or a stream that we were given closed."""
    if sys.platform == "win32":
        return False
    status = os.fstat(target)
    if stat.S_ISREG(status.st_mode) or not os.get_inheritable(target):
        return True
    is_device = stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)
    is_null = status.st_rdev == Path(os.devnull).stat().st_rdev
    return is_device and not is_null and not os.isatty(target)


class Direct:
    """Make it before the job starts: what the file holds by then is not the job's."""

    def __init__(self, target: int) -> None:
        import fcntl

        self._target = target
        self._start: int | None = None
        status = os.fstat(target)
        if stat.S_ISREG(status.st_mode):
            appends = fcntl.fcntl(target, fcntl.F_GETFL) & os.O_APPEND
            self._start = status.st_size if appends else os.lseek(target, 0, os.SEEK_CUR)
        self._read = self._start

    def fresh(self) -> bytes:
        """What the job has written since the last call, or the end of it."""
        with suppress(OSError):
            if self._read is not None and (end := os.fstat(self._target).st_size) != self._read:
                start, self._read = max(self._read if self._read < end else 0, end - BLOCK), end
                with _path_of(self._target).open("rb") as file:
                    file.seek(start)
                    return file.read(end - start)
        return b""

    def text(self) -> str:
        if self._start is None:
            return ""
        kept = Transcript()
        with suppress(OSError), _path_of(self._target).open("rb") as file:
            end = os.fstat(file.fileno()).st_size
            start = self._start if self._start <= end else 0  # Someone truncated it.
            file.seek(max(start, end - _MOST_READ))
            while file.tell() < end and (count := file.readinto(kept.space())):
                kept.filled(count)
        return kept.text()


def _path_of(descriptor: int) -> Path:
    """The descriptor itself is seldom open for reading."""
    if sys.platform == "darwin":
        import fcntl

        return Path(
            os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        )
    return Path(f"/proc/self/fd/{descriptor}")
