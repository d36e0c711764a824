"""Starts a command and waits for its end."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NoReturn

from rag.errors import RagError, first_line
from rag.jobs.console import console_variables
from rag.jobs.direct import Direct, is_direct
from rag.jobs.looker import Looker
from rag.jobs.relay import Relay

# Time to save a checkpoint. A job that runs on for longer was not ended by the signal.
_WIND_DOWN_SECONDS = 60

_Start = Callable[[Sequence[str], dict[str, str]], "subprocess.Popen[bytes]"]


@dataclass(frozen=True, slots=True)
class Launch:
    command: Sequence[str]
    # Where it runs, if not in our own working folder.
    folder: Path | None = None
    # Added to its environment.
    variables: Mapping[str, str] = field(default_factory=dict)
    # A descriptor that takes both its streams, in place of ours.
    output: int | None = None
    # Set this to end the job and all its descendants.
    stop: threading.Event | None = None


@dataclass(frozen=True, slots=True)
class Ending:
    status: int  # minus the signal, if one killed the job
    # A bounded part of standard output, then of standard error if it went elsewhere. They are
    # not read after a success.
    streams: Sequence[str]
    cut_short: bool  # by a signal from outside, by `stop`, or because its reader left


@dataclass(frozen=True, slots=True)
class Glimpse:
    """A job as it runs."""

    pid: int
    # What each stream has got since the last glimpse, or the end of that.
    written: Sequence[bytes]
    # When a signal last asked it to end, by `time.monotonic`.
    told_at: float | None


class CannotStartError(RagError):
    def __init__(self, program: str, error: OSError) -> None:
        missing = isinstance(error, FileNotFoundError)
        if missing and shutil.which(program):
            reason = "its interpreter is missing. Check its #! line"
        elif missing:
            reason = "command not found. Check the name and PATH"
        elif error.errno == errno.ENOEXEC:
            reason = "it is not a program for this machine. Check what it was built for"
        else:
            reason = f"{first_line(error)}. Make it executable, or name its interpreter first"
        super().__init__(f"Cannot run {program!r}: {reason}.")
        self.status = 127 if missing else 126


def run_job(launch: Launch, look: Callable[[Glimpse], None] = lambda job: None) -> Ending:
    """`look` is called in another thread, a few times a second while the job runs."""
    # One stream for one destination, or lines would change their order.
    targets = [launch.output] if launch.output else [1] if _one_destination() else [1, 2]
    streams = [Direct(target) if is_direct(target) else Relay(target) for target in targets]
    relays = [stream for stream in streams if isinstance(stream, Relay)]
    inlets = [each.inlet if isinstance(each, Relay) else launch.output for each in streams]
    start = partial(_start, folder=launch.folder, inlets=inlets)
    environment = {**_given_environment(), **launch.variables}
    attend = _run_on_windows if sys.platform == "win32" else _run_on_posix
    looker = Looker(
        lambda pid, told_at: look(Glimpse(pid, [each.fresh() for each in streams], told_at)),
        launch.stop,
    )
    status, told_at = attend(launch.command, environment, start, relays, looker)
    looker.told_at = told_at
    told = told_at is not None and time.monotonic() - told_at < _WIND_DOWN_SECONDS
    for relay in relays:
        relay.job_exited()
    try:
        for relay in relays:
            relay.wait()
        looker.finish()
    except KeyboardInterrupt:
        told = True
    texts = [stream.text() for stream in streams] if status else []
    return Ending(status, texts, told or looker.stopped or any(each.broken for each in relays))


def exit_as(status: int) -> NoReturn:
    """At once, so that nothing in the interpreter's shutdown can change the status."""
    if sys.platform == "win32":
        os._exit(status - (1 << 32) if status >= 1 << 31 else status)
    if status < 0:
        from rag.jobs.signals import die_of

        die_of(-status)
    os._exit(status if status >= 0 else 128 - status)


def _run_on_posix(
    command: Sequence[str],
    environment: dict[str, str],
    start: _Start,
    relays: list[Relay],
    looker: Looker,
) -> tuple[int, float | None]:
    from rag.jobs.signals import Signals

    signals = Signals()
    try:
        job = start(command, environment)
        signals.attend(job, relays, looker)
    finally:
        signals.restore()
    return job.returncode, signals.told_to_end_at


def _run_on_windows(
    command: Sequence[str],
    environment: dict[str, str],
    start: _Start,
    relays: list[Relay],
    looker: Looker,
) -> tuple[int, float | None]:
    environment = environment | console_variables(environment, os.device_encoding(1) is not None)
    # The console gives Ctrl-C to the job itself.
    before = signal.signal(signal.SIGINT, lambda *_: setattr(looker, "told_at", time.monotonic()))
    try:
        job = start(_found_on_path(command), environment)
        for relay in relays:
            relay.start()
        looker.start(job.pid)
        job.wait()
    finally:
        signal.signal(signal.SIGINT, before)
    return job.returncode, looker.told_at


def _start(
    command: Sequence[str],
    environment: dict[str, str],
    folder: Path | None,
    inlets: list[int | None],
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            command,
            stdout=inlets[0],
            stderr=inlets[-1],
            cwd=folder,
            env=environment,
            # Descriptors that we inherited, as from `<(...)`, are meant for the job.
            close_fds=sys.platform == "win32",
        )
    except OSError as error:
        if error.errno == errno.ENOEXEC and (script := _shell_script(command[0])):
            return _start(["/bin/sh", script, *command[1:]], environment, folder, inlets)
        raise CannotStartError(command[0], error) from error


def _found_on_path(command: Sequence[str]) -> list[str]:
    """Windows looks beside the running program before PATH, and would find our own Python."""
    return [shutil.which(command[0]) or command[0], *command[1:]]


def _shell_script(program: str) -> str | None:
    """Its path, if it is text with no `#!` line, which a shell runs as a script of its own."""
    if sys.platform != "win32" and (path := shutil.which(program)):
        with suppress(OSError), Path(path).open("rb") as file:
            if b"\0" not in file.readline(256):
                return path
    return None


def _given_environment() -> dict[str, str]:
    """In the C locale, Python sets LC_CTYPE as it starts. Linux remembers what it was."""
    environment = dict(os.environ)
    with suppress(OSError):
        given = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environment.pop("LC_CTYPE", None)
        for name, _, value in (pair.partition("=") for pair in given):
            if name == "LC_CTYPE":
                environment[name] = value
    return environment


def _one_destination() -> bool:
    for stream in (0, 1, 2):
        try:
            os.fstat(stream)
        except OSError:  # Closed, so one of our pipes would take its number.
            os.open(os.devnull, os.O_RDWR)
    out, err = os.fstat(1), os.fstat(2)
    return out.st_ino != 0 and os.path.samestat(out, err) and is_direct(1) == is_direct(2)
