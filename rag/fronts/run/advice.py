"""What `rag run` says about a job."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from rag.core.redaction import without_secrets
from rag.core.settings import Settings
from rag.environment.commands import shell_line
from rag.following.follow import Crash, JobOutcome
from rag.fronts.terminal import Terminal
from rag.fronts.terminal.causes import show_causes
from rag.fronts.terminal.observed import show_observed
from rag.fronts.wording import can_summarize, forum_hint, related_results, status_hint
from rag.results import Answer, Summary, SummaryPart
from rag.rules.team.remembering import keep_last
from rag.tracebacks.ranks import rank_lines

_NOT_INSPECTED = (
    "rag: Could not inspect the program, so this answer uses only its output. Inspecting needs "
    "Python 3.9 or later, without -I, -E or -S, and an exception that ends the program."
)


def show_found(answer: Answer, everything: bool) -> None:
    terminal = Terminal(sys.stderr)
    terminal.line()
    terminal.line("── rag: seen in this job", "bold")
    _show(terminal, answer, everything)


def show_stall(answer: Answer, everything: bool) -> None:
    terminal = Terminal(sys.stderr)
    terminal.line()
    terminal.line("── rag: this job has fallen silent", "bold")
    # In the form that `rag ask` reads, so that it can join the logs of several nodes.
    for line in rank_lines(answer.ranks):
        terminal.line(line)
    _show(terminal, replace(answer, ranks=[]), everything)


def _show(terminal: Terminal, answer: Answer, everything: bool) -> None:
    show_observed(terminal, answer)
    if answer.causes:
        show_causes(terminal, answer, everything)
        terminal.line()


def hand_on(outcome: JobOutcome) -> None:
    from rag.fronts.markdown import answer_markdown

    if outcome.crash:
        keep_last(outcome.answer.error)
    block = answer_markdown(outcome.answer, outcome.crash.asked if outcome.crash else "")
    print(f"\n── rag: copy from here\n\n{block}", file=sys.stderr)


def offer_fix(command: Sequence[str]) -> None:
    """This goes into the job's log, which must not get a secret from its command."""
    line = shell_line(command, windows=sys.platform == "win32")
    shown = line if line.isprintable() and without_secrets(line) == line else "YOUR COMMAND"
    terminal = Terminal(sys.stderr)
    terminal.line()
    terminal.line(f"To test the change without touching your files: rag fix -- {shown}")


def advise(
    crash: Crash,
    settings: Settings,
    keep: Callable[[Summary | None], None],
    *,
    summarize: bool,
    everything: bool,
) -> None:
    terminal = Terminal(sys.stderr)
    terminal.line()
    if crash.was_missed:
        terminal.line(_NOT_INSPECTED, "dim")
    answer, assistant = crash.answer, crash.assistant
    keep_last(answer.error)
    if not (answer.causes or answer.observed or answer.ranks or related_results(answer)):
        terminal.line("rag: No known fix matches this failure.", "dim")
        if hint := status_hint(answer, assistant.has_index, settings.status):
            terminal.line(hint, "dim")
        return
    terminal.line(f"── rag: {'fixes for' if answer.causes else 'about'} this failure", "bold")
    terminal.answer(answer, everything)
    if settings.online and (hint := forum_hint(answer)):
        terminal.line(hint, "dim")

    def write_summary(on_part: Callable[[SummaryPart], None]) -> Summary | None:
        summary = assistant.summarize(crash.asked, answer, on_part)
        keep(summary)
        return summary

    if summarize and can_summarize(answer):
        terminal.summary(write_summary)
