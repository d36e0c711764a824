"""The story of `rag fix`: run the job as it is, try changes, and say what came of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from rag.assistant import open_assistant
from rag.core.settings import Settings
from rag.jobs.interpreter import python_of
from rag.llm.loading import load_language_model
from rag.repair.draft import ProjectDraft, Remedy
from rag.repair.runner import Runner
from rag.repair.search import Attempt, Proposer, Search, SearchListener, TryRemedy, diagnosed_edits
from rag.repair.suggestions import suggested
from rag.repair.trial import Goal, Trial
from rag.repair.versions.proposing import VersionSearch
from rag.results import Answer


@dataclass(frozen=True, slots=True)
class Repair:
    # The job as it is.
    first: Trial
    # With a proved change, `observed` says what was checked. Without, it is the diagnosis.
    answer: Answer
    proved: Attempt | None = None
    attempts: list[Attempt] = field(default_factory=list)
    ran_out: bool = False

    @property
    def is_healthy(self) -> bool:
        first = self.first
        return first.end == "finished" and not (first.findings or first.check_failure)


def mend(runner: Runner, tries: int, progress: SearchListener, uses_model: bool = False) -> Repair:
    progress.starting()
    first = runner.run(ProjectDraft(), Goal())
    if not (first.is_broken or first.findings):
        return Repair(first, first.answer)
    progress.reproduced(first)
    settings = runner.job.settings
    proposers: list[Proposer] = [diagnosed_edits]
    if python := first.inspection.get("executable") or python_of(runner.job.command):
        proposers.append(VersionSearch(runner, Path(python), progress))
    if uses_model:
        proposers.append(_model_edits(settings))
    search = Search(runner, proposers, tries, progress)
    proved = search.mend(first)
    if proved:
        answer = _proved_answer(first.answer, proved, runner.job.check)
    else:
        answer = _with_threads(first, settings)
    return Repair(first, answer, proved, search.attempts, search.ran_out)


def _proved_answer(failure: Answer, proved: Attempt, check: str | None) -> Answer:
    """The first cause carries all the changes together."""
    checked = [*proved.verdict.checked, *([f"Your check passes: {check}"] if check else [])]
    first, *later = (
        replace(each.cause, confidence="high", check=None, change=None, threads=[])
        for each in proved.draft.remedies
        if each.packages in (None, proved.draft.packages)
    )
    first = replace(first, change=proved.draft.proved_change())
    return replace(failure, causes=[first, *later], more_causes=[], observed=checked, results=[])


def _with_threads(trial: Trial, settings: Settings) -> Answer:
    """Trials open no index, which would cost each of them half a second."""
    assistant = open_assistant(settings)
    if not (trial.output and assistant.has_index):
        return trial.answer
    answer = assistant.ask(
        trial.output,
        read_files=True,
        inspection=trial.inspection or None,
        python=trial.inspection.get("executable"),
    )
    return replace(answer, causes=answer.causes + trial.findings)


def _model_edits(settings: Settings) -> Proposer:
    load = cache(lambda: load_language_model(settings))

    def propose(at: Attempt, _: TryRemedy) -> Iterable[Remedy]:
        answer = at.trial.answer if at.draft.remedies else _with_threads(at.trial, settings)
        blamed = [(c.location.file, c.location.line) for c in answer.causes if c.location]
        model = load()
        return suggested(model, answer, at.trial.places + blamed, at.draft) if model else ()

    return propose
