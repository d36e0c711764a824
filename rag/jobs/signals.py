"""Each signal reaches the job once. POSIX only.

The job shares our process group, so it keeps the terminal, and a signal to the group (Ctrl-C,
`kill %1`, a scheduler) reaches it unaided. Only a signal to us alone must be passed on. A handler
cannot tell the two apart, so an idle third member of the group is asked whether it got one too.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rag.jobs.looker import Looker
from rag.jobs.relay import Relay

# The signals that ask a job to end.
_ENDING = {getattr(signal, f"SIG{name}") for name in ("INT", "TERM", "HUP", "QUIT", "XCPU", "ALRM")}
# A handler would make a real fault of ours repeat for ever, so these are blocked and waited for.
_FAULTS = {getattr(signal, f"SIG{name}") for name in ("SEGV", "BUS", "ILL", "FPE", "TRAP", "SYS")}
# These cannot be caught, or end no process.
_LEFT = {
    getattr(signal, f"SIG{name}")
    for name in ("KILL", "STOP", "CHLD", "CONT", "URG", "TTIN", "TTOU")
}
_HANDLED = signal.valid_signals() - _LEFT - _FAULTS
_EXITED = 0
# `timeout` and schedulers signal the members of a job one after another.
_SAME_SIGNAL_SECONDS = 0.05
# It starts with the signals blocked, so they stay pending until it is asked. Its input ends only
# if we get SIGKILL, which was meant for the job too.
_WITNESS = """
import os, signal, sys
while asked := os.read(0, 1):
    got = asked[0] in signal.sigpending()
    while asked[0] in signal.sigpending():
        signal.sigwait(asked)
    os.write(1, bytes([got]))
os.kill(int(sys.argv[1]), signal.SIGKILL)
"""


class Signals:
    """Make it before the job starts, so that no signal is lost."""

    def __init__(self) -> None:
        self.told_to_end_at: float | None = None
        # A pipe, since Python runs no handler for a signal that comes just before a wait begins.
        self._events, self._bell = os.pipe()
        os.set_blocking(self._bell, False)
        signal.set_wakeup_fd(self._bell)
        self._pending: list[int] = []
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        # What is ignored, as under nohup, stays ignored, and the job inherits that.
        self._before = {
            number: signal.signal(number, self._note)
            for number in _HANDLED
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }

    def attend(
        self, job: "subprocess.Popen[bytes]", relays: Sequence[Relay], looker: Looker
    ) -> None:
        """Until the job exits."""

        def wait() -> None:
            job.wait()
            os.write(self._bell, bytes([_EXITED]))

        def hear_faults() -> None:
            while True:
                os.write(self._bell, bytes([signal.sigwait(_FAULTS)]))

        signal.pthread_sigmask(signal.SIG_BLOCK, _FAULTS)
        with _blocked():  # Threads inherit the mask, which leaves the signals to this one.
            witness = subprocess.Popen(
                # Resolved, so that `pkill -f rag` does not match the path of our environment.
                [Path(sys.executable).resolve(), "-I", "-S", "-c", _WITNESS, str(job.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
            for relay in relays:
                relay.start()
            looker.start(job.pid)
            threading.Thread(target=wait, daemon=True).start()
            threading.Thread(target=hear_faults, daemon=True).start()
        with witness:
            try:
                while (number := self._next_event()) != _EXITED:
                    if number == signal.SIGWINCH:
                        _resize(relays)
                    else:
                        self._pass_on(number, job, witness)
                        looker.told_at = self.told_to_end_at
            finally:
                witness.kill()

    def restore(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _next_event(self) -> int:
        if not self._pending:
            self._pending += os.read(self._events, 1)
        return self._pending.pop(0)

    def _drop_repeats(self, number: int) -> None:
        while select.select([self._events], [], [], 0)[0]:
            self._pending += os.read(self._events, 1)
        self._pending = [other for other in self._pending if other != number]

    def _note(self, number: int, frame: object) -> None:
        if number in _ENDING:
            self.told_to_end_at = time.monotonic()

    def _pass_on(
        self, number: int, job: "subprocess.Popen[bytes]", witness: "subprocess.Popen[bytes]"
    ) -> None:
        time.sleep(_SAME_SIGNAL_SECONDS)
        reached = _also_got(witness, number) and _in_our_group(job)
        self._drop_repeats(number)
        if not reached:
            _send(job, number)
        if number == signal.SIGTSTP:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)  # Returns at `fg` or `bg`.
            signal.signal(number, self._note)
            if not reached:
                _send(job, signal.SIGCONT)
            self._pending.append(signal.SIGWINCH)  # A stopped job is not told of a resize.


def die_of(number: int) -> None:
    """A shell treats death by a signal differently from any exit code."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core would replace the job's.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _blocked() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _also_got(witness: "subprocess.Popen[bytes]", number: int) -> bool:
    assert witness.stdin and witness.stdout
    try:
        witness.stdin.write(bytes([number]))
        return witness.stdout.read(1) == b"\x01"
    except OSError:
        return False


def _in_our_group(job: "subprocess.Popen[bytes]") -> bool:
    try:
        return os.getpgid(job.pid) == os.getpgrp()
    except OSError:
        return True


def _send(job: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(PermissionError):  # As with sudo.
        job.send_signal(number)


def _resize(relays: Sequence[Relay]) -> None:
    changed = [relay.resize() for relay in relays]
    if any(changed):
        # The job may have asked for the size before we had copied it.
        os.killpg(os.getpgrp(), signal.SIGWINCH)
