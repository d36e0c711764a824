"""What to ask about a job that has ended."""

import signal
import sys
from collections.abc import Sequence

from rag.evidence.survived import without_survived
from rag.jobs.job import Ending
from rag.tracebacks import parse

# In a shell's words, since those are what people paste into forums.
_CRASHES = {
    "SIGSEGV": "Segmentation fault (core dumped)",
    "SIGBUS": "Bus error (core dumped)",
    "SIGILL": "Illegal instruction (core dumped)",
    "SIGFPE": "Floating point exception (core dumped)",
    "SIGABRT": "Aborted (core dumped)",
}
_DELIBERATE = {"SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGPIPE", "SIGUSR1", "SIGUSR2"}
_LIMITS = {"SIGXCPU", "SIGXFSZ", "SIGALRM"}
_LAST_LINES = 5
_LAST_CHARS = 2000


def question(ending: Ending, command: Sequence[str] = ()) -> str | None:
    """None if the job succeeded, was stopped on purpose, or left nothing to go on."""
    killer = _killer(ending.status)
    if ending.status == 0 or ending.cut_short or killer in _DELIBERATE:
        return None
    if killer == "SIGKILL":
        # It comes without warning, so any error in the output is one that the job survived.
        return "Killed"
    if killer not in _CRASHES and (ending.status < 0 or killer in _LIMITS):
        # So does any other signal from outside.
        return signal.strsignal(-ending.status if ending.status < 0 else ending.status - 128)
    streams = [stream for stream in ending.streams if stream]
    # Of two streams, we cannot tell which was written last.
    keep_last_words = len(streams) == 1 and killer not in _CRASHES
    output = "\n".join(without_survived(stream, command, keep_last_words) for stream in streams)
    if killer in _CRASHES:
        return f"{output}\n{_CRASHES[killer]}".lstrip()
    if error := parse(output).error:
        return None if error.type == "KeyboardInterrupt" else output
    return "\n".join(output.strip()[-_LAST_CHARS:].splitlines()[-_LAST_LINES:]) or None


def _killer(status: int) -> str | None:
    if sys.platform == "win32":
        return {0xC0000005: "SIGSEGV", 0xC000013A: "SIGINT"}.get(status)
    try:
        # A wrapper script reports its child's signal as 128 + N.
        return signal.Signals(-status if status < 0 else status - 128).name
    except ValueError:
        return None
