"""The diagnosis, on one screen."""

from dataclasses import replace

from rag.core.patterns import lazy
from rag.diagnosis.quoting import quoted_fix
from rag.fronts.terminal.screen import INDENT, Screen, shortened
from rag.fronts.terminal.threads import show_attribution, show_explanation
from rag.fronts.wording import (
    cause_label,
    command_line,
    is_quoted,
    labels,
    more_causes_hint,
    place_label,
    status_label,
)
from rag.results import Answer, Cause, Result

_ADVICE_LINES, _QUOTED_LINES = 14, 3
_TITLE_CHARS = 200
_WITNESS = "Solved this way: "
_HUNK = lazy(r"@@ -(\d+)")
_DIFF_COLOURS = {"-": "red", "+": "green"}


def show_causes(screen: Screen, answer: Answer, everything: bool) -> None:
    show_first_cause(screen, answer, everything)
    show_threads_and_others(screen, answer, everything)


def show_first_cause(screen: Screen, answer: Answer, everything: bool) -> None:
    first = answer.causes[0]
    show_cause(screen, first, cause_label(first, answer), None if everything else _ADVICE_LINES)


def show_threads_and_others(screen: Screen, answer: Answer, everything: bool) -> None:
    """The other causes are given in full only if `everything` is asked for."""
    results = {result.id: result for result in answer.results}
    first, *others = answer.causes
    threads = [results[name] for name in first.threads]
    if threads and first.confidence == "high" and not (everything or is_quoted(first)):
        # A sure cause needs one witness and no quotation, which would bring a licence line with it.
        title = shortened(threads[0].title, screen.width - len(_WITNESS) - 1)
        thread_line(screen, replace(threads[0], title=_WITNESS + title))
        return
    if threads and not is_quoted(first):
        screen.line()
        screen.line("Solved threads with such a fix", "bold")
    for result in threads:
        thread_line(screen, result)
        if result is threads[0] and is_quoted(first):
            show_attribution(screen, result, result.fix, is_excerpt=True)
        elif result is threads[0]:
            quote_fix(screen, answer, result)
    if others:
        screen.line()
        screen.line(labels(answer).others, "bold")
    for number, cause in enumerate(others, 2):
        if everything:
            show_cause(screen, cause, f"{number}. ")
        elif not is_quoted(cause):
            screen.item(f"{number}. ", cause.title)
            if cause.check:
                screen.item(f"{INDENT}Check: ", cause.check, "dim")
            _show_command(screen, cause)
        for name in cause.threads:
            thread_line(screen, results[name], f"{number}. " if is_quoted(cause) else INDENT)
            if everything and is_quoted(cause) and name == cause.threads[0]:
                show_attribution(screen, results[name], results[name].fix, is_excerpt=True)
    if hint := more_causes_hint(answer):
        screen.line(hint, "dim")


def show_cause(screen: Screen, cause: Cause, label: str, most_lines: int | None = None) -> None:
    screen.item(label, cause.title, "bold green" if cause.confidence == "high" else "bold yellow")
    if cause.location:
        screen.line(
            f"{INDENT}{place_label(cause.location)}  {shortened(cause.location.code, 120)}", "cyan"
        )
    # Advice is cut only if `rag show` has the rest.
    page = cause.note or next(iter(cause.threads), "")
    screen.body(cause.advice, most_lines if page else None, page)
    for at, line in enumerate(cause.evidence):
        screen.item(f"{INDENT}{'' if at else 'Evidence:':10}", line, "dim")
    if cause.check:
        screen.item(f"{INDENT}Check: ", cause.check, "yellow")
    if cause.change and cause.change.diff:
        show_diff(screen, cause.change.diff)
    if (page and most_lines) or command_line(cause) not in cause.advice.splitlines():
        _show_command(screen, cause)
    if not is_quoted(cause):
        more = [f"rag show {cause.note}"] if cause.note else []
        if links := [*cause.references[:1], *more]:
            screen.line(f"{INDENT}More: {' · '.join(links)}", "blue")


def _show_command(screen: Screen, cause: Cause) -> None:
    """On one line, to be copied. The advice may be wrapped, cut or left out."""
    if command := command_line(cause):
        screen.line(f"{INDENT}Run: {command}", "bold")


def thread_line(screen: Screen, result: Result, label: str = INDENT) -> None:
    """The link is never cut. It gets a line of its own where the two do not fit on one."""
    where = (result.fix and result.fix.url) or result.url or f"rag show {result.id}"
    marks = ["outdated"] if result.outdated else []
    marks += [] if result.status == "accepted" else [status_label(result)]
    title = shortened(result.title, _TITLE_CHARS) + "".join(f" [{mark}]" for mark in marks)
    if len(title) + len(where) + 2 <= screen.width:
        screen.line(f"{label}{title}  {where}")
    else:
        screen.item(label, title)
        screen.line(f"{' ' * len(label)}{where}", "blue")
    show_explanation(screen, result)


def quote_fix(screen: Screen, answer: Answer, result: Result) -> None:
    if quoted := quoted_fix(result, answer.error.signature if answer.error else ""):
        screen.quote(quoted, _QUOTED_LINES)
        show_attribution(screen, result, result.fix, is_excerpt=True)


def show_diff(screen: Screen, diff: str) -> None:
    """Without the headers that only `patch` needs."""
    file = ""
    for line in diff.splitlines():
        if line.startswith("+++ b/"):
            file = line.removeprefix("+++ b/").strip()
        elif hunk := _HUNK.match(line):
            screen.line(f"{INDENT}Change, from {file}:{hunk[1]}", "bold")
        elif not line.startswith(("--- a/", "\\")):
            screen.line(f"{INDENT}  {line}", _DIFF_COLOURS.get(line[:1], "dim"))
