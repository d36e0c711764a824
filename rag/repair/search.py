"""Tries changes, the likeliest first, and goes on where a second failure lies behind the first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rag.errors import first_line
from rag.repair.draft import ProjectDraft, Remedy, moved_line
from rag.repair.proof import Verdict, judge
from rag.repair.runner import Runner
from rag.repair.silencing import how_it_silences
from rag.repair.trial import Goal, StatementLines, Trial, statement_at


@dataclass(frozen=True, slots=True)
class Attempt:
    """The job with some changes. One that was refused keeps the trial from before its last."""

    draft: ProjectDraft
    trial: Trial
    verdict: Verdict


# Runs the job with one more change. The same change is not run twice.
TryRemedy = Callable[[Remedy], Attempt]
# The changes to try next. To choose among its own, it may try them itself.
Proposer = Callable[[Attempt, TryRemedy], Iterable[Remedy]]


class SearchListener:
    """Hears of each attempt. This one says nothing."""

    def starting(self) -> None: ...

    def reproduced(self, first: Trial) -> None: ...

    def trying(self, number: int, remedy: Remedy) -> None: ...

    def tried(self, attempt: Attempt) -> None: ...

    def notice(self, sentence: str) -> None: ...

    def may_download(self, reason: str) -> bool:
        """Another torch, which takes gigabytes."""
        return False


class OutOfTriesError(Exception):
    pass


def diagnosed_edits(at: Attempt, _: TryRemedy) -> Iterator[Remedy]:
    """A job that fails shows no effect of mending what the watch found, so that waits."""
    for cause in at.trial.answer.causes:
        waits = at.trial.end == "failed" and cause in at.trial.findings
        if cause.change and cause.change.edits and not cause.change.command and not waits:
            yield Remedy(cause)


class Search:
    def __init__(
        self, runner: Runner, proposers: Sequence[Proposer], tries: int, progress: SearchListener
    ) -> None:
        self.attempts: list[Attempt] = []
        self.ran_out = False
        self._runner, self._proposers, self._progress = runner, proposers, progress
        self._tries, self._runs = tries, 0
        self._known: dict[object, Attempt] = {}

    def mend(self, first: Trial) -> Attempt | None:
        """The proved attempt that mends the most. `first` ran the job as it is."""
        self._first = first
        start = Attempt(ProjectDraft(), first, Verdict("failed", "it undoes an earlier change"))
        self._known[start.draft.key] = start
        return self._mend(start)

    def _mend(self, at: Attempt) -> Attempt | None:
        def attempt_with(remedy: Remedy) -> Attempt:
            return self._attempt(at, remedy)

        try:
            for propose in self._proposers:
                for attempt in map(attempt_with, propose(at, attempt_with)):
                    # A draft that was reached by another way has been followed up already.
                    if attempt.draft.remedies[:-1] != at.draft.remedies:
                        continue
                    if attempt.verdict.kind == "proved":
                        return (self._mend(attempt) if attempt.trial.findings else None) or attempt
                    if attempt.verdict.kind == "past" and (proved := self._mend(attempt)):
                        return proved
        except OutOfTriesError:
            self.ran_out = True
        return None

    def _attempt(self, at: Attempt, remedy: Remedy) -> Attempt:
        try:
            draft = at.draft.plus(remedy)
            refusal = self._refusal(at, draft)
        except (OSError, SyntaxError, ValueError) as error:
            draft = replace(at.draft, remedies=(*at.draft.remedies, remedy))
            return self._keep(Attempt(draft, at.trial, Verdict("failed", first_line(error))))
        if known := self._known.get(draft.key):
            return known
        if refusal:
            attempt = Attempt(draft, at.trial, Verdict("failed", f"not tried, since {refusal}"))
        elif self._runs == self._tries:
            raise OutOfTriesError
        else:
            self._runs += 1
            self._progress.trying(self._runs, remedy)
            goal = Goal(_moved(at, draft), at.trial.training.steps, at.trial.seconds)
            trial = self._runner.run(draft, goal)
            attempt = Attempt(draft, trial, judge(self._first, at.trial, trial, goal, remedy.cause))
            self._progress.tried(attempt)
        self._known[draft.key] = attempt
        return self._keep(attempt)

    def _keep(self, attempt: Attempt) -> Attempt:
        self.attempts.append(attempt)
        return attempt

    def _refusal(self, at: Attempt, draft: ProjectDraft) -> str | None:
        failing = at.trial.statement
        for path, file in draft.files.items():
            if not self._runner.can_edit(path):
                return f"{path} is outside the working folder"
            line = failing.first if failing and Path(failing.file) == path else None
            if how := how_it_silences(at.draft.file(str(path)).after, file.after, line):
                return how
        return None


def _moved(at: Attempt, draft: ProjectDraft) -> StatementLines | None:
    """Where the statement that failed stands after the new edits."""
    old = at.trial.statement
    if old is None or Path(old.file) not in draft.files:
        return old
    before, after = at.draft.file(old.file).after, draft.file(old.file).after
    return statement_at(after, old.file, moved_line(before, after, old.first))
