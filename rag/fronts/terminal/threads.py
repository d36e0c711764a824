"""A thread, or its fix, in full."""

from rag.core.attribution import attribution
from rag.environment.stated import stated_versions
from rag.fronts.terminal.screen import INDENT, Screen
from rag.fronts.wording import status_label
from rag.results import Card, Reply, Result, ShownThread

# The best fix is shown nearly whole; the others only far enough to choose between them.
FIRST_FIX_LINES, OTHER_FIX_LINES = 45, 12
_COLOURS = {"accepted": "green", "likely": "yellow", "unresolved": "red"}


def show_thread(screen: Screen, thread: ShownThread) -> None:
    screen.line(thread.title, "bold")
    _byline(screen, thread, thread.created_at, None, "")
    if thread.url:
        screen.line(thread.url, "blue")
    if versions := stated_versions(thread.posts[0].text or "") if thread.kind == "thread" else {}:
        listed = ", ".join(f"{name} {version}" for name, version in versions.items())
        screen.line(f"Reported with {listed}", "dim")
    if thread.via and thread.fix:
        screen.line(f"The fix is in another thread: {thread.fix.url}", "green")
    answers = [(reply.url, reply.text) for reply in (thread.fix, thread.via) if reply]
    for post in thread.posts:
        screen.line()
        is_fix = (post.url, post.text) in answers
        facts = ["The fix" if is_fix else None, post.author, _day(post.created_at), post.url]
        if heading := " · ".join(filter(None, facts)):
            screen.line(f"── {heading}", "bold green" if is_fix else "dim")
        screen.body(post.text or "", None, thread.id)
        show_attribution(screen, thread, post)


def show_runner_up(screen: Screen, rank: int, result: Result) -> None:
    where = result.url or f"rag show {result.id}"
    screen.line(f"{rank}. {result.title} ({where})", "dim")
    show_explanation(screen, result)


def show_result(
    screen: Screen, label: str, result: Result, most_lines: int, *, weaker: bool = False
) -> None:
    fix = result.fix
    screen.line()
    screen.line(f"{label:2} {result.title}", "bold")
    posted = (fix and fix.created_at) or result.created_at
    _byline(screen, result, posted, fix, INDENT)
    if url := (fix and fix.url) or result.url:
        screen.line(f"{INDENT}{url}", "blue")
    if weaker:
        screen.line(f"{INDENT}A weaker match, which may have another cause.", "yellow")
    if result.outdated:
        screen.item(f"{INDENT}Outdated: ", result.outdated, "yellow")
    if result.via:
        screen.line(f"{INDENT}The thread's answer points to this post: {result.via.url}", "dim")
    show_explanation(screen, result)
    screen.line()
    if fix and fix.text:
        screen.body(fix.text, most_lines, result.id)
        show_attribution(screen, result, fix)
    elif fix:
        screen.line(f"{INDENT}The dump lacks the accepted post. Open the link above.", "dim")
    else:
        screen.line(f"{INDENT}No known fix. Read the thread: rag show {result.id}", "dim")
    show_correction(screen, result)
    if result.kind == "builtin":
        screen.line()


def show_correction(screen: Screen, result: Result) -> None:
    if correction := result.correction:
        screen.line()
        screen.line(f"{INDENT}The asker corrected this: {correction.url or ''}", "yellow")
        screen.body(correction.text or "", OTHER_FIX_LINES, result.id)
        show_attribution(screen, result, correction)


def _byline(
    screen: Screen, card: Card, posted: str | None, post: Reply | None, indent: str
) -> None:
    colour = _COLOURS[card.status] if card.kind == "thread" else "cyan"
    terms = (post and post.license) or card.license
    facts = filter(None, (_day(posted), post.author if post else None, terms, card.id))
    rest = "".join(f" · {fact}" for fact in facts)
    screen.print(indent + screen.styled(status_label(card), colour) + screen.styled(rest, "dim"))


def show_attribution(
    screen: Screen, card: Card, post: Reply | None, *, is_excerpt: bool = False
) -> None:
    if credit := attribution(card, post, is_excerpt=is_excerpt):
        screen.line(f"{INDENT}{credit}", "dim")


def show_explanation(screen: Screen, result: Result) -> None:
    if result.explain is not None:
        parts = sorted(result.explain.items(), key=lambda part: -abs(part[1]))
        listed = ", ".join(f"{name} {part:+.2f}" for name, part in parts if abs(part) >= 0.005)
        screen.line(f"{INDENT}score {result.score:.2f}: {listed}", "magenta")


def _day(timestamp: str | None) -> str | None:
    return timestamp[:10] if timestamp else None
