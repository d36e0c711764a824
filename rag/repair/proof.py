"""Whether a trial proves a change. An exit status of 0 does not."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from rag.repair.trial import Goal, Training, Trial
from rag.results import Cause


@dataclass(frozen=True, slots=True)
class Verdict:
    # "past" is past this failure, and into another.
    kind: Literal["proved", "past", "failed"]
    reason: str = ""
    checked: list[str] = field(default_factory=list)


def judge(first: Trial, before: Trial, after: Trial, goal: Goal, mended: Cause) -> Verdict:
    """`first` ran the job as it is. `before` and `after` ran it without and with the change."""
    is_past = after.passed or not goal.statement
    if after.is_broken:
        if after.fails_as(before) and after.statement == goal.statement:
            return Verdict("failed", "it fails as before")
        # Python tells of one wrong argument or name at a time.
        is_same_line = goal.statement and after.statement == goal.statement
        is_further = is_past and after.training.steps >= before.training.steps
        kind: Literal["past", "failed"] = "past" if is_further or is_same_line else "failed"
        return Verdict(kind if before.is_broken else "failed", f"then it fails: {after.problem}")
    if not is_past:
        return Verdict("failed", "the job no longer reaches the line that failed")
    if after.end == "timed out":
        return Verdict("failed", "it did not get far enough in time. Raise --timeout")
    if not before.is_broken and _keys(after)[mended.key] >= _keys(before)[mended.key]:
        return Verdict("failed", "the watch finds the same")
    if new := [each for each in after.findings if each.key in _keys(after) - _keys(first)]:
        return Verdict("past", f"then the watch finds: {new[0].title}")
    if flaw := _flaw(before, after):
        return Verdict("failed", flaw)
    return Verdict("proved", checked=_checked(first, after, goal))


def _keys(trial: Trial) -> Counter[str]:
    return Counter(cause.key for cause in trial.findings)


def _flaw(before: Trial, after: Trial) -> str | None:
    old, new = before.training, after.training
    # A job that learns may stop early, and one that accumulates gradients takes fewer steps.
    least = min(old.steps, 1) if before.end == after.end == "finished" else old.steps
    if new.steps < least:
        return f"it trains for only {new.steps:,} steps, where it did {old.steps:,} before"
    if new.finite is False:
        return "its loss is not finite"
    if new.moved is False:
        return "its weights do not move"
    return after.check_failure and f"your check fails: {after.check_failure}"


def _checked(first: Trial, after: Trial, goal: Goal) -> list[str]:
    took = f"{after.seconds:,.1f} s"
    ends = {
        "finished": f"The job ran to its end, in {took}.",
        "stopped": f"The job was stopped after {took}, well past the failure. The rest is untried.",
        "blocked": f"The job ran for {took}, until it needed what a trial may not do "
        f"({after.problem}). The rest is untried.",
    }
    lines = ["The line that failed ran without an error."] if goal.statement else []
    lines += [ends[after.end], *_training(first.training, after.training)]
    return [*lines, "The watch found nothing new."]


def _training(old: Training, new: Training) -> list[str]:
    if not new.steps:
        return ["No optimizer took a step, so there was no training to check."]
    before = f", against {old.steps:,} before" if old.steps != new.steps else ""
    moved = ", and the weights moved" if new.moved else ""
    lines = [f"It trained for {new.steps:,} steps{before}{moved}."]
    if new.first_loss is not None and new.loss is not None:
        lines.append(f"The loss went from {new.first_loss:.4g} to {new.loss:.4g}.")
    return lines
