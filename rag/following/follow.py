"""Runs a job, follows it, and explains it. It prints nothing: a `JobListener` does."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rag.core.ranks import WAITING
from rag.core.settings import Settings
from rag.core.stacks import own_files, paced_frames
from rag.errors import RagError
from rag.following.signs import Signs
from rag.jobs.cgroup import MemoryWatch
from rag.jobs.history import what_moved
from rag.jobs.inspection import Probe, ProbeRecord
from rag.jobs.job import Ending, Glimpse, Launch, run_job
from rag.jobs.silence import Silence
from rag.results import Answer, Cause

if TYPE_CHECKING:
    from rag.assistant import Assistant

_NO_ERROR = "The job raised no error."
# A scheduler writes to the log just before its signal, and a timeout takes a while to end a job.
_NOTICE_SECONDS, _DYING_SECONDS = 2, 60
# An interrupted job that was busy is worth a look only after a silence of this length.
_BUSY_SECONDS = 10
_KILLED = re.compile(r"\bKilled\b|SIGKILL")


@dataclass(frozen=True, slots=True, kw_only=True)
class Following:
    """How closely to follow a job."""

    # Read only once there is something to explain, so that a bad config stops no job.
    settings: Callable[[], Settings]
    # The job's interpreter, if it is not to be found out.
    python: Path | None = None
    inspect: bool = True
    watch: bool = False
    # Any silence of this many seconds is a stall. Without it, the job must stand still for long.
    stall: float | None = None
    # Without it, no index is opened and no thread is listed.
    search: bool = True


class JobListener:
    """Hears of a job as it runs. This one says nothing."""

    def found(self, new: Answer, so_far: Answer) -> None:
        """Something that raised no error. It is called in another thread."""

    def stalled(self, stall: Answer, so_far: Answer, is_hopeless: bool) -> None:
        """The job is silent. Unless that `is_hopeless`, it may go on. Any thread may call it."""

    def recorded(self, record: ProbeRecord) -> None:
        """Whatever the probe reports while the job runs. It is called in another thread."""

    def ended(self, ending: Ending) -> None:
        """Before a failure is explained."""

    def trouble(self, error: BaseException) -> None:
        """Our own, which changes nothing for the job."""


@dataclass(frozen=True, slots=True)
class Crash:
    """The failure that ended a job."""

    asked: str
    inspection: dict[str, Any]
    answer: Answer
    assistant: "Assistant"
    # The probe was asked for and Python raised the error, yet nothing was recorded.
    was_missed: bool


@dataclass(frozen=True, slots=True)
class JobOutcome:
    ending: Ending
    # The crash, and all that was found before it.
    answer: Answer
    crash: Crash | None = None


def follow(launch: Launch, following: Following, listener: JobListener) -> JobOutcome:
    """Call it in the main thread. It raises only if the job cannot start."""
    return _Follower(launch, following, listener).run()


class _Follower:
    def __init__(self, launch: Launch, following: Following, listener: JobListener) -> None:
        self._launch, self._following, self._listener = launch, following, listener
        self._found = Answer()
        self._watched: list[ProbeRecord] = []
        self._probe: Probe | None = None
        if following.inspect or following.watch:
            with self._harmless():
                self._probe = Probe(following.watch)
        self._signs, self._silence = Signs(), Silence(self._probe, following.stall)
        self._stall, self._stall_began = Answer(), 0.0
        self._told_stalls: set[object] = set()
        self._signalled_at: float | None = None
        self._has_spoken = False

    def run(self) -> JobOutcome:
        launch, memory = self._launch, MemoryWatch()
        if self._probe:
            added = self._probe.variables({**os.environ, **launch.variables})
            launch = replace(launch, variables={**launch.variables, **added})
        try:
            ending = run_job(launch, self._look)
        finally:
            snapshots = self._probe.collect() if self._probe else None
        crash = None
        with self._harmless():
            self._listener.ended(ending)
            self._tell_signs(ending.status)
            crash = self._crash(ending, snapshots, memory.facts()) if ending.status else None
        with self._harmless():
            crash = self._settle_stall(ending, crash)
        so_far = self._so_far
        return JobOutcome(ending, _joined(crash.answer, so_far) if crash else so_far, crash)

    def _look(self, job: Glimpse) -> None:
        with self._harmless():
            self._look_at_output(job)
        for record in self._probe.findings() if self._probe else []:
            self._watched.append(record)
            with self._harmless():
                self._listener.recorded(record)
                if "files" in record:  # A finding, which the source may yet show to be harmless.
                    answer = self._ask(_NO_ERROR, _watching([record]))
                    if any(cause.origin == "watch" for cause in answer.causes):
                        self._tell(answer)

    def _look_at_output(self, job: Glimpse) -> None:
        # A log file that the job writes to has our own words too.
        if any(job.written) and not self._has_spoken:
            self._silence.broken()
        self._has_spoken = False
        self._signs.read(job.written)
        self._tell_signs()
        if job.told_at and job.told_at != self._signalled_at:
            # At once: a hung job may ignore the signal, and SIGKILL comes next.
            self._signalled_at = job.told_at
            stall = self._silence.longest(job.told_at - _NOTICE_SECONDS)
            if stall and (stall["is_still"] or stall["silent"] > _BUSY_SECONDS):
                self._tell_stall(stall, only_if_sure=not stall["is_still"])
        elif stall := self._silence.look(job.pid):
            self._tell_stall(stall, only_if_sure=not stall["is_overdue"])

    def _tell_signs(self, status: int | None = None) -> None:
        for text in self._signs.due(status):
            answer = self._ask(text, {"files": []})
            # The watch knows more than the output shows.
            seen = {each.location for each in self._found.causes if each.origin == "watch"}
            causes = [each for each in answer.causes[:1] if each.origin != "thread"]
            if causes and not (seen and causes[0].location in {None, *seen}):
                self._tell(replace(answer, causes=causes, observed=[]))

    def _explained(self, stall: ProbeRecord) -> Answer:
        record = stall | {"output": self._signs.recent.decode(errors="replace")}
        python = next((each["executable"] for each in stall["processes"]), None)
        files = own_files(stall["processes"])
        answer = self._ask(_NO_ERROR, {"stall": record, "files": files, "executable": python})
        return _with_causes(answer, [each for each in answer.causes if each.origin == "watch"])

    def _tell_stall(self, stall: ProbeRecord, only_if_sure: bool) -> None:
        answer = self._explained(stall)
        if only_if_sure and answer.confidence != "high":
            return
        self._stall, self._stall_began, causes = answer, stall["began"], answer.causes
        # A cause is spoken of once, wherever other threads are. With none, a place is.
        places = (*answer.observed[1:], *answer.ranks) if stall["is_still"] and not causes else None
        # If silences were asked for, then again whenever the job has moved on.
        is_hopeless = _is_hopeless(answer)
        occasion = _occasion(stall) if self._following.stall and not is_hopeless else None
        told = (occasion, is_hopeless, places, *map(_identity, causes))
        if told not in self._told_stalls:
            self._told_stalls.add(told)
            self._has_spoken = True
            self._listener.stalled(self._stall, self._so_far, is_hopeless)

    def _settle_stall(self, ending: Ending, crash: Crash | None) -> Crash | None:
        """A stall explains a later timeout. One that the job got over is forgotten."""
        stall = self._silence.longest(time.monotonic() - _DYING_SECONDS)
        is_last = stall and stall["began"] == self._stall_began
        if not is_last or not (ending.status or ending.cut_short):
            self._stall = Answer()
        if crash and stall and stall["is_still"] and _only_waited(crash.answer):
            seen = self._explained(stall)
            if seen.confidence == "high":
                self._stall = replace(seen, error=crash.answer.error, observed=[])
                return replace(crash, answer=self._stall)
        return crash

    @property
    def _so_far(self) -> Answer:
        return _joined(self._stall, self._found)

    def _tell(self, answer: Answer) -> None:
        """Only what is new, since every rank finds the same."""
        known = set(map(_identity, self._found.causes))
        causes = [cause for cause in answer.causes if _identity(cause) not in known]
        observed = [line for line in answer.observed if line not in self._found.observed]
        if causes or ((observed or answer.ranks) and not answer.causes):
            new = replace(_with_causes(answer, causes), observed=observed)
            self._found = _joined(self._found, new)
            self._listener.found(new, self._so_far)

    def _crash(
        self, ending: Ending, snapshots: list[ProbeRecord] | None, memory: dict[str, int] | None
    ) -> Crash | None:
        from rag.evidence.snapshots import inspection_of
        from rag.following.question import question
        from rag.tracebacks import parse

        if not (asked := question(ending, self._launch.command)):
            return None
        error = parse(asked).error
        recorded = inspection_of(error, snapshots or []) if error else None
        inspection = _watching(self._watched) | (recorded or {})
        if memory and (memory["oom_kills"] or _KILLED.search(asked)):
            inspection["killed"] = memory
        answer = self._ask(asked, inspection, online=self._settings.online)
        is_from_python = bool(error and error.kind == "exception" and error.frames)
        was_missed = snapshots is not None and not recorded and is_from_python
        return Crash(asked, inspection, answer, self._assistant, was_missed)

    def _ask(self, text: str, inspection: dict[str, Any], online: bool = False) -> Answer:
        from rag.jobs.interpreter import python_of

        ask = partial(
            self._assistant.ask, text, read_files=True, inspection=inspection or None, online=online
        )
        ask = partial(ask, moved=what_moved(self._launch.command, self._following.python))
        if python := self._following.python:
            return ask(python=python)
        guessed = inspection.get("executable") or python_of(self._launch.command)
        try:
            return ask(python=guessed)
        except RagError:
            if not guessed:
                raise
            return ask()  # A Python too broken to describe itself may be why the job failed.

    @cached_property
    def _settings(self) -> Settings:
        return self._following.settings()

    @cached_property
    def _assistant(self) -> "Assistant":
        from rag.assistant import Assistant, open_assistant

        if self._following.search:
            return open_assistant(self._settings)
        return Assistant(replace(self._settings, use_kept=False), None)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        """Whatever happens to us, the job runs and the status is its own."""
        try:
            yield
        except BaseException as error:
            self._listener.trouble(error)


def _occasion(stall: ProbeRecord) -> object:
    """Another thread's output ends a silence, but not the wait of a main thread."""
    threads = (thread for each in stall["processes"] for thread in each["threads"])
    frames = (frame for each in threads if each["is_main"] for frame in paced_frames(each))
    marks = frozenset((frame["line"], frame["mark"]) for frame in frames)
    return marks if marks and stall["is_still"] else stall["began"]


def _only_waited(crash: Answer) -> bool:
    from rag.tracebacks.ranks import only_waited

    return crash.error is not None and only_waited(crash.error.message)


def _is_hopeless(stall: Answer) -> bool:
    """Even if there are several suspects, no rank is left to free the others."""
    all_wait = len(stall.ranks) > 1 and all(each.state.startswith(WAITING) for each in stall.ranks)
    return stall.confidence == "high" or (all_wait and bool(stall.causes))


def _watching(records: list[ProbeRecord]) -> dict[str, Any]:
    files = list(dict.fromkeys(file for each in records for file in each.get("files", ())))
    return {"watched": records, "files": files} if records else {}


def _with_causes(answer: Answer, causes: list[Cause]) -> Answer:
    cited = {thread for cause in causes for thread in cause.threads}
    results = [each for each in answer.results if each.id in cited]
    return replace(answer, error=None, causes=causes, results=results)


def _identity(cause: Cause) -> tuple[object, ...]:
    return cause.key or cause.title, cause.location


def _joined(first: Answer, second: Answer) -> Answer:
    known = set(map(_identity, first.causes))
    listed = {each.id for each in first.results}
    return replace(
        first,
        causes=first.causes + [each for each in second.causes if _identity(each) not in known],
        observed=list(dict.fromkeys(first.observed + second.observed)),
        ranks=first.ranks or second.ranks,
        environment=first.environment or second.environment,
        results=first.results + [each for each in second.results if each.id not in listed],
    )
