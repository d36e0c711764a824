"""Answers for a terminal."""

from collections.abc import Callable

from rag.core.cards import DIAGNOSIS
from rag.fronts.terminal.causes import (
    quote_fix,
    show_cause,
    show_first_cause,
    show_threads_and_others,
    thread_line,
)
from rag.fronts.terminal.observed import show_observed
from rag.fronts.terminal.questions import show_answer, show_briefly
from rag.fronts.terminal.screen import INDENT, Screen, shortened
from rag.fronts.terminal.threads import (
    FIRST_FIX_LINES,
    OTHER_FIX_LINES,
    show_result,
    show_runner_up,
    show_thread,
)
from rag.fronts.wording import is_question, labels, related_results, search_link
from rag.results import Answer, Cause, ShownThread, Summary, SummaryPart, UnderstoodError

_ERROR_LINES, _ALL_ERROR_LINES = 2, 6
_OTHER_THREADS = 4


class Terminal(Screen):
    _has_opening = False

    def opening(self, answer: Answer, everything: bool = False) -> None:
        """All that comes before the threads. The next `answer` goes on from here."""
        if answer.error:
            self._error(answer.error, _ALL_ERROR_LINES if everything else _ERROR_LINES)
        show_observed(self, answer)
        if answer.causes and not is_question(answer):
            show_first_cause(self, answer, everything)
        self._has_opening = True

    def answer(self, answer: Answer, everything: bool = False) -> None:
        """About one screen, unless `everything` is asked for."""
        if not self._has_opening:
            self.opening(answer, everything)
        self._has_opening = False
        if answer.causes and is_question(answer):
            show_answer(self, answer)
        elif answer.causes:
            show_threads_and_others(self, answer, everything)
        else:
            self._no_cause(answer)
        if everything:
            self._all_results(answer)
        elif answer.error is None and not (answer.observed or answer.ranks):
            show_briefly(self, answer)
        else:
            self._related(answer)

    def cause(self, cause: Cause) -> None:
        show_cause(self, cause, "")

    def thread(self, thread: ShownThread) -> None:
        show_thread(self, thread)

    def summary(self, write: Callable[[Callable[[SummaryPart], None]], Summary | None]) -> None:
        """Shows each part as `write` reports it, then the sources."""

        previous: SummaryPart | None = None

        def show(part: SummaryPart) -> None:
            nonlocal previous
            if previous and part.kind == "heading":
                self.line()
            self.body(part.markdown(previous))
            previous = part

        self.line()
        self.line("Summary", "bold")
        summary = write(show)
        if summary is None:
            self.line(f"{INDENT}There is no fix to summarise.", "dim")
            return
        self.line()
        for citation in summary.citations:
            own = "rag's own reading of this failure"
            where = citation.url or (own if citation.id == DIAGNOSIS else f"rag show {citation.id}")
            self.line(f"{INDENT}[{citation.label}] {where}", "blue")
            if citation.attribution:
                self.line(f"{INDENT}{citation.attribution}", "dim")
        if summary.method == "llm":
            how = "Written with a language model, and checked against the cited sources."
            self.item(INDENT, f"{how} {summary.fallback_reason or ''}", "dim")
        else:
            why = summary.fallback_reason or "Name a language model with --llm to have it written."
            self.item(INDENT, f"Extractive summary: it quotes its sources. {why}", "dim")

    def _error(self, error: UnderstoodError, most_lines: int) -> None:
        lines = (f"{error.type}: {error.message}" if error.type else error.message).splitlines()
        if most_lines == _ERROR_LINES and len("".join(lines[:1])) > 3 * self.width // 2:
            lines = lines[:1]  # The rest of a long opening says more than the start of a detail.
        for line in lines[:most_lines]:
            self.line(shortened(line, most_lines * self.width // min(len(lines), 2)), "bold red")
        if error.failing_line:
            self.line(f"{INDENT}at: {shortened(error.failing_line, self.width - 5)}", "dim")
        self.line()

    def _no_cause(self, answer: Answer) -> None:
        self.line(labels(answer).no_cause, "bold yellow")
        if answer.error is None:
            self.line("No error was recognised, so this was searched as a question.", "dim")
        if link := search_link(answer):
            self.line(f"Search the forum for this message: {link}")

    def _related(self, answer: Answer) -> None:
        if answer.confidence == "high":
            return  # The cause is known, so threads with other causes would only mislead.
        related = related_results(answer)[: _OTHER_THREADS if answer.causes else None]
        if related:
            self.line()
            self.line(labels(answer).related, "bold")
        for result in related:
            thread_line(self, result)
            is_best = result is related[0] and not answer.causes
            if is_best and result.kind != "builtin" and not result.outdated:
                quote_fix(self, answer, result)

    def _all_results(self, answer: Answer) -> None:
        matching = [each for each in answer.results if each.confidence != "none"]
        for rank, result in enumerate(matching, 1):
            # Each note is about another error, so the runners-up are only named.
            if result.kind == "builtin" and rank > 1:
                show_runner_up(self, rank, result)
            else:
                lines = FIRST_FIX_LINES if rank == 1 else OTHER_FIX_LINES
                show_result(self, f"{rank}.", result, lines, weaker=result.confidence != "high")
