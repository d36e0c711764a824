"""The answer to a plain question: the best thread's own words, then the next two in brief."""

from rag.core.guards import with_risks
from rag.fronts.terminal.causes import thread_line
from rag.fronts.terminal.screen import INDENT, Screen
from rag.fronts.terminal.threads import show_attribution, show_correction
from rag.fronts.wording import cause_label, is_question, labels, related_results
from rag.results import Answer

_THREADS = 3
# A brief answer, in characters and then in lines.
_BRIEF_CHARACTERS, _BRIEF_LINES = 700, 7


def show_answer(screen: Screen, answer: Answer) -> None:
    cause = answer.causes[0]
    best = next(each for each in answer.results if each.id in cause.threads)
    screen.line(cause_label(cause, answer).rstrip(": "), "bold green")
    thread_line(screen, best)
    screen.line()
    screen.body(cause.advice)
    screen.line()
    screen.line(f"{INDENT}The whole thread: rag show {best.id}", "dim")
    show_attribution(screen, best, best.fix, is_excerpt=True)
    show_correction(screen, best)


def show_briefly(screen: Screen, answer: Answer) -> None:
    """The threads that come after the first cause, or in place of one."""
    from rag.analysis.answers import opening_of

    results = {each.id: each for each in answer.results}
    others = answer.causes[1:] if is_question(answer) else []
    threads = [results[each.threads[0]] for each in others] + related_results(answer)
    threads.sort(key=lambda each: each.outdated is not None)
    if threads:
        screen.line()
        screen.line(labels(answer).related, "bold")
    for result in threads[: _THREADS - bool(answer.causes)]:
        thread_line(screen, result)
        if result.kind != "builtin" and not result.outdated and result.fix and result.fix.text:
            part = opening_of(result.fix.text, _BRIEF_CHARACTERS)
            screen.quote(with_risks(part) if result.kind == "thread" else part, _BRIEF_LINES)
            show_attribution(screen, result, result.fix, is_excerpt=True)
