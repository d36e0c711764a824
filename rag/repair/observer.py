"""Runs the job in a process that is already confined, and stops it once it has shown enough."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rag.core.settings import Settings
from rag.evidence.ownership import with_owners
from rag.evidence.source_files import Access
from rag.following.follow import Crash, Following, JobListener, follow
from rag.jobs.inspection import ProbeRecord
from rag.jobs.job import Launch
from rag.repair.draft import EditedFile
from rag.repair.trial import End, Goal, StatementLines, Training, Trial, statement_at
from rag.results import Answer
from rag.tracebacks import parse

# A job that ends within this time is never stopped, so a later failure in it still shows.
_SHORT_JOB_SECONDS = 60
# A job that is silent for this long is stopped, if it is clear that it cannot go on.
_STALL_SECONDS = 20
_NO_NETWORK = re.compile(
    r"Network is unreachable|failure in name resolution|Name or service not known|ProxyError"
    r"|OfflineModeIsEnabled|LocalEntryNotFoundError|outgoing traffic has been disabled"
)
_NO_WRITING = re.compile(r"Permission denied|Read-only file system|cannot be opened")


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialJob:
    command: Sequence[str]
    settings: Settings
    # The user's own test, for a shell.
    check: str | None = None
    # For each run.
    timeout: float


def observe(job: TrialJob, goal: Goal, refuses_writes: bool) -> Trial:
    observer = _Observer(goal, job.timeout)
    silent = os.open(os.devnull, os.O_WRONLY)
    os.set_inheritable(silent, True)  # So that the output is kept, and then thrown away.
    place = goal.statement
    passing = {"RAG_PROBE_PASSING": f"{place.first}:{place.last}:{place.file}"} if place else {}
    launch = Launch(job.command, variables=passing, output=silent, stop=observer.stop)
    following = Following(
        settings=lambda: job.settings, watch=True, stall=_STALL_SECONDS, search=False
    )
    threading.Thread(target=observer.time_it, daemon=True).start()
    outcome = follow(launch, following, observer)
    status = outcome.ending.status
    trial = Trial(
        end=(observer.end or "failed") if status else "finished",
        seconds=observer.seconds,
        status=status,
        answer=outcome.answer,
        findings=observer.so_far.causes,
        passed=observer.passed,
        training=observer.training,
    )
    if crash := outcome.crash:
        error = f"{trial.problem}\n{crash.asked[-20_000:]}"
        refused = refuses_writes and _NO_WRITING.search(trial.problem)
        end: End = "blocked" if refused or _NO_NETWORK.search(error) else "failed"
        trial = _with_places(replace(trial, end=end), crash)
    if job.check and not trial.is_broken:
        trial = replace(trial, check_failure=_check_failure(job.check, job.timeout))
    return trial


class _Observer(JobListener):
    def __init__(self, goal: Goal, timeout: float) -> None:
        self.stop = threading.Event()
        self.end: End | None = None
        self.so_far = Answer()
        self.passed = False
        self._goal, self._timeout = goal, timeout
        self._started, self._ended = time.monotonic(), 0.0
        self._progress: dict[int, ProbeRecord] = {}

    def found(self, new: Answer, so_far: Answer) -> None:
        self.so_far = so_far

    def stalled(self, stall: Answer, so_far: Answer, is_hopeless: bool) -> None:
        if is_hopeless:
            self.so_far = so_far
            self._stop_as("stalled")

    def recorded(self, record: ProbeRecord) -> None:
        self.passed |= record.get("key") == "passed"
        if record.get("key") == "progress":
            self._progress = self._progress | {record["pid"]: record}

    def ended(self, ending: object) -> None:
        self._ended = time.monotonic()

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def training(self) -> Training:
        """Of the process that got furthest. One rank with a NaN is enough."""
        records = list(self._progress.values())
        if not records:
            return Training()
        best = max(records, key=lambda record: record["steps"])
        finite = False if any(each["finite"] is False for each in records) else best["finite"]
        return Training(best["steps"], finite, best["moved"], best["first_loss"], best["loss"])

    def time_it(self) -> None:
        parent = os.getppid()
        while not self.stop.wait(0.2) and not self._ended:
            is_late = self.seconds > self._timeout or os.getppid() != parent
            is_long = self.seconds > max(_SHORT_JOB_SECONDS, 2 * self._goal.seconds)
            if is_late or (is_long and self._has_shown_enough()):
                self._stop_as("stopped" if self._has_shown_enough() else "timed out")

    def _has_shown_enough(self) -> bool:
        goal = self._goal
        if not goal.seconds:  # The job as it is runs until something goes wrong.
            return bool(self.so_far.causes)
        steps = self.training.steps
        has_trained = steps > goal.steps or not (steps or goal.steps)
        return (self.passed or not goal.statement) and has_trained and self.seconds > goal.seconds

    def _stop_as(self, end: End) -> None:
        self.end = self.end or end
        self.stop.set()


def _with_places(trial: Trial, crash: Crash) -> Trial:
    error = with_owners(parse(crash.asked), Access()).error
    places = [
        (os.path.realpath(frame.path), frame.line)
        for frame in (error.frames if error else ())
        if frame.is_editable and frame.line and Path(frame.path).is_file()
    ]
    statement = _statement(*places[-1]) if places else None
    return replace(
        trial, output=crash.asked, inspection=crash.inspection, places=places, statement=statement
    )


def _statement(file: str, line: int) -> StatementLines | None:
    with suppress(OSError, SyntaxError, ValueError):
        return statement_at(EditedFile.read(Path(file)).before, file, line)
    return None


def _check_failure(check: str, timeout: float) -> str | None:
    try:
        done = subprocess.run(
            check, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return f"it did not end in {timeout:g} s"
    last = done.stdout.decode(errors="replace").strip().rpartition("\n")[2][:200]
    return (last or f"exit status {done.returncode}") if done.returncode else None
