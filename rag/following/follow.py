"""Runs a job, follows it, and explains it. It prints nothing: a `Listener` does."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rag.core.settings import Settings
from rag.errors import RagError
from rag.jobs.cgroup import MemoryWatch
from rag.jobs.history import what_moved
from rag.jobs.inspection import Probe, Record
from rag.jobs.job import Ending, Launch, Stream, run_job
from rag.results import Answer, Cause

if TYPE_CHECKING:
    from rag.assistant import Assistant

_NO_ERROR = "The job raised no error."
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
    # Without it, no index is opened and no thread is listed.
    search: bool = True


class Listener:
    """Hears of a job as it runs. This one says nothing."""

    def found(self, new: Answer, so_far: Answer) -> None:
        """Something that raised no error. It is called in another thread."""

    def recorded(self, record: Record) -> None:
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
class Outcome:
    ending: Ending
    # The crash, and all that was found before it.
    answer: Answer
    crash: Crash | None = None


def follow(launch: Launch, following: Following, listener: Listener) -> Outcome:
    """Call it in the main thread. It raises only if the job cannot start."""
    return _Follower(launch, following, listener).run()


class _Follower:
    def __init__(self, launch: Launch, following: Following, listener: Listener) -> None:
        self._launch, self._following, self._listener = launch, following, listener
        self._found = Answer()
        self._watched: list[Record] = []
        self._probe: Probe | None = None
        if following.inspect or following.watch:
            with self._harmless():
                self._probe = Probe(following.watch)

    def run(self) -> Outcome:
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
            crash = self._crash(ending, snapshots, memory.facts()) if ending.status else None
        return Outcome(ending, _joined(crash.answer, self._found) if crash else self._found, crash)

    def _look(self, streams: Sequence[Stream]) -> None:
        for record in self._probe.findings() if self._probe else []:
            self._watched.append(record)
            with self._harmless():
                self._listener.recorded(record)
                self._tell(self._ask(_NO_ERROR, _watching([record])))

    def _tell(self, answer: Answer) -> None:
        """Only what is new, since every rank finds the same."""
        known = set(map(_identity, self._found.causes))
        causes = [cause for cause in answer.causes if _identity(cause) not in known]
        observed = [line for line in answer.observed if line not in self._found.observed]
        if causes or ((observed or answer.ranks) and not answer.causes):
            cited = {thread for cause in causes for thread in cause.threads}
            results = [each for each in answer.results if each.id in cited]
            new = replace(answer, error=None, causes=causes, observed=observed, results=results)
            self._found = _joined(self._found, new)
            self._listener.found(new, self._found)

    def _crash(
        self, ending: Ending, snapshots: list[Record] | None, memory: dict[str, int] | None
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


def _watching(records: list[Record]) -> dict[str, Any]:
    files = list(dict.fromkeys(file for each in records for file in each.get("files", ())))
    return {"watched": records, "files": files} if records else {}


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
