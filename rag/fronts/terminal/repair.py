"""What `rag fix` shows."""

import sys
from collections.abc import Callable
from dataclasses import replace

import click

from rag.core.text import printable
from rag.environment.commands import shell_line
from rag.fronts.terminal import Terminal
from rag.fronts.terminal.causes import show_cause, show_diff
from rag.fronts.terminal.screen import INDENT
from rag.repair.draft import Remedy
from rag.repair.mending import Repair
from rag.repair.search import Attempt, SearchListener
from rag.repair.trial import Trial

_ADVICE_LINES = 6


class RepairProgress(SearchListener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say

    def starting(self) -> None:
        self.say("Running the job on a throwaway view of the project...")

    def reproduced(self, first: Trial) -> None:
        verb = {"failed": "It fails", "stalled": "It hangs"}.get(first.end, "The watch finds")
        self.say(f"{INDENT}{verb}: {first.problem}")

    def trying(self, number: int, remedy: Remedy) -> None:
        self.say(f"Try {number}: {remedy.cause.title}")

    def tried(self, attempt: Attempt) -> None:
        self.say(f"{INDENT}{_result(attempt)}")

    def notice(self, sentence: str) -> None:
        self.say(sentence)

    def may_download(self, reason: str) -> bool:
        need = f"{reason}. To try that, another torch must be downloaded, which can take 3 GB."
        if sys.stdin and sys.stdin.isatty():
            return click.confirm(f"{printable(need)} Go on?", err=True)
        self.say(f"{need} Run this in a terminal to agree to that.")
        return False


def show_repair(repair: Repair, applies: bool) -> None:
    terminal = Terminal()
    terminal.line()
    if repair.proved:
        _show_proved(terminal, repair, repair.proved, applies)
    elif repair.first.is_broken or repair.first.findings:
        _show_unproved(terminal, repair)
    else:
        terminal.item("", _nothing_to_mend(repair.first))


def _show_proved(terminal: Terminal, repair: Repair, proved: Attempt, applies: bool) -> None:
    for number, cause in enumerate(repair.answer.causes):
        label = "And then: " if number else "Proved: "
        show_cause(terminal, replace(cause, change=None, evidence=[]), label, _ADVICE_LINES)
        terminal.line()
    change = proved.draft.proved_change()
    show_diff(terminal, change.diff or "")
    if change.command:
        terminal.line(f"{INDENT}Run: {shell_line(change.command)}", "bold green")
    terminal.line()
    terminal.line("What was checked", "bold")
    for line in repair.answer.observed:
        terminal.item(INDENT, line)
    for cause in proved.trial.findings:
        terminal.item(f"{INDENT}Not mended: ", cause.title, "yellow")
    terminal.line()
    if not applies:
        terminal.line("Nothing was changed. To make this change, run the same with --apply.")


def _show_unproved(terminal: Terminal, repair: Repair) -> None:
    terminal.line(
        "No change is proved." if repair.attempts else "There is no change to try.", "bold yellow"
    )
    for attempt in repair.attempts:
        remedy = attempt.draft.remedies[-1]
        terminal.item(f"{INDENT}Tried: ", remedy.cause.title)
        if attempt.verdict.kind == "past" and remedy.cause.change:
            show_diff(terminal, remedy.cause.change.diff or "")
        terminal.item(f"{INDENT}{'':7}", _result(attempt), "dim")
    if repair.ran_out:
        terminal.line(f"{INDENT}There are more changes to try. Raise --tries.")
    terminal.line()
    if repair.answer.error or repair.answer.causes or repair.answer.ranks:
        terminal.answer(repair.answer)
    else:
        terminal.item("", f"The job failed with {repair.first.problem}, and printed no error.")


def _result(attempt: Attempt) -> str:
    reason = attempt.verdict.reason or "it works"
    return f"{reason[0].upper()}{reason[1:].rstrip('.')}."


def _nothing_to_mend(first: Trial) -> str:
    steps = f" and {first.training.steps:,} training steps" if first.training.steps else ""
    took = f"{first.seconds:,.1f} s{steps}"
    if first.end == "blocked":
        return (
            f"After {took}, the job needed the network or a file that a trial may not write "
            f"({first.problem}). Run it once with `rag run`, so that what it downloads is there."
        )
    if first.end == "timed out":
        return f"Nothing went wrong in the first {took}. If it fails later, raise --timeout."
    if first.check_failure:
        return f"The job runs to its end, but your check fails: {first.check_failure}"
    return f"Nothing is wrong: the job ran to its end, in {took}, and the watch found nothing."
