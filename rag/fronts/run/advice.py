"""What `rag run` says about a job that failed."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rag.assistant import open_assistant
from rag.core.settings import Settings
from rag.errors import RagError
from rag.evidence.snapshots import ProbeSnapshot, inspection_of
from rag.fronts.terminal import Terminal
from rag.fronts.wording import forum_hint, related_results, status_hint
from rag.jobs.interpreter import python_of
from rag.results import Answer, Summary, SummaryPart
from rag.rules.team.remembering import keep_last
from rag.tracebacks import Error, parse

_KILLED = re.compile(r"\bKilled\b|SIGKILL")
_NOT_INSPECTED = (
    "rag: Could not inspect the program, so this answer uses only its output. Inspecting needs "
    "Python 3.9 or later, without -I, -E or -S, and an exception that ends the program."
)


@dataclass(frozen=True, slots=True)
class FailedJob:
    command: Sequence[str]
    asked: str
    # None if the job ran without the probe.
    snapshots: list[ProbeSnapshot] | None
    # From the job's cgroup, where there is one.
    memory: dict[str, int] | None


def advise(
    failure: FailedJob,
    settings: Settings,
    keep: Callable[[Answer], None],
    *,
    python: Path | None,
    summarize: bool,
    everything: bool,
) -> None:
    """`keep` gets the answer as soon as there is one, and again when it has a summary."""
    os.dup2(2, 1)  # Standard output is the job's, whatever a library prints.
    terminal = Terminal(sys.stderr)
    terminal.line()
    error = parse(failure.asked).error
    recorded = inspection_of(error, failure.snapshots or []) if error else None
    if failure.snapshots is not None and not recorded and _is_from_python(error):
        terminal.line(_NOT_INSPECTED, "dim")
    assistant = open_assistant(settings)
    inspection = (recorded or {}) | _killing(failure)
    ask = partial(
        assistant.ask,
        failure.asked,
        read_files=True,
        inspection=inspection or None,
        online=settings.online,
    )
    guessed = None if python else inspection.get("executable") or python_of(failure.command)
    try:
        answer = ask(python=python or guessed)
    except RagError:
        if not guessed:
            raise
        answer = ask()  # A Python too broken to describe itself may be why the job failed.
    keep(answer)
    keep_last(answer.error)
    if not (answer.causes or answer.observed or answer.ranks or related_results(answer)):
        terminal.line("rag: No known fix matches this failure.", "dim")
        if hint := status_hint(answer, assistant.has_index, settings.status):
            terminal.line(hint, "dim")
        return
    terminal.line("── rag: fixes for this failure", "bold")
    terminal.answer(answer, everything)
    if settings.online and (hint := forum_hint(answer)):
        terminal.line(hint, "dim")

    def write_summary(on_part: Callable[[SummaryPart], None]) -> Summary | None:
        summary = assistant.summarize(failure.asked, answer, on_part)
        keep(replace(answer, summary=summary))
        return summary

    if summarize and answer.causes:
        terminal.summary(write_summary)


def _is_from_python(error: Error | None) -> bool:
    return error is not None and error.kind == "exception" and bool(error.frames)


def _killing(failure: FailedJob) -> dict[str, Any]:
    """The cgroup's memory figures, if the job or one of its workers was killed."""
    was_killed = failure.memory and (failure.memory["oom_kills"] or _KILLED.search(failure.asked))
    return {"killed": failure.memory} if was_killed else {}
