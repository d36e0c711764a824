"""Whether a thread was solved, and by which post."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rag.analysis.resolution import phrases
from rag.analysis.resolution.choice import choose_fix
from rag.analysis.resolution.issues import find_fix
from rag.analysis.resolution.reports import (
    EvidenceStrength,
    ReportedOutcome,
    is_correction,
    normalised_prose,
    read_report,
)
from rag.core.document import Document
from rag.core.threads import Post, Thread
from rag.results import Status

# Evidence expires once the asker has written more than this many later replies with none.
# An open-ended reply counts as two.
_EXPIRES_AFTER = {
    EvidenceStrength.THANKS: 0,
    EvidenceStrength.SUGGESTIVE: 1,
    EvidenceStrength.EXPLICIT: 4,
}
# In a longer thread, suggestive evidence ("makes sense") may be about a side topic.
_MAX_FOCUSED_POSTS = 16
# Stack Exchange sites link to an answer as /a/ID. A forum's topic may be named "a".
_STACK_EXCHANGE_ANSWER_URL = re.compile(r"(?<!/t)/a/\d+(?:/\d+)?/?$")
# A vote there says that an answer helped. A single one is often a courtesy.
_LEAST_VOTES = 2


@dataclass(frozen=True, slots=True)
class ThreadVerdict:
    """`fix` and `correction` are positions in the thread's posts."""

    status: Status
    fix: int | None = None
    correction: int | None = None


def resolve(thread: Thread, documents: Sequence[Document]) -> ThreadVerdict:
    posts = thread.posts
    by_asker = asker_replies(posts)
    if accepted := [position for position, post in enumerate(posts) if post.accepted]:
        # An accepted reply wins over an accepted first post. A note has only the latter.
        marked = max(accepted, key=lambda position: (position > 0, posts[position].likes))
        return ThreadVerdict("accepted", marked, _correction(posts, documents, by_asker, marked))
    if thread.missing_fix_url:
        return ThreadVerdict("accepted")
    if thread.is_issue:
        comment = find_fix(thread, documents)
        if comment is None:
            return ThreadVerdict("unresolved")
        return ThreadVerdict("likely", comment, _correction(posts, documents, by_asker, comment))
    reports = {position: read_report(documents[position]) for position in by_asker}
    if len(posts) > 1 and _STACK_EXCHANGE_ANSWER_URL.search(posts[1].url or ""):
        answer = _self_answer(posts, reports) or _voted_answer(posts, reports)
        return ThreadVerdict("unresolved" if answer is None else "likely", answer)
    confirmation = find_confirmation(thread, documents, reports)
    fix = None if confirmation is None else choose_fix(posts, documents, reports, confirmation)
    if fix is None:
        return ThreadVerdict("unresolved")
    return ThreadVerdict("likely", fix, _correction(posts, documents, by_asker, fix))


def asker_replies(posts: Sequence[Post]) -> list[int]:
    asker = posts[0].author
    return [p for p in range(1, len(posts)) if asker and posts[p].author == asker]


def find_confirmation(
    thread: Thread, documents: Sequence[Document], reports: Mapping[int, ReportedOutcome]
) -> int | None:
    """The position of the post that confirms a fix, unless the asker's later replies cancel it."""
    confirmation: int | None = None
    strongest, replies_left = EvidenceStrength.NONE, 0
    for count, (position, report) in enumerate(reports.items(), 1):
        evidence = report.evidence
        if report.open_ended and evidence is not EvidenceStrength.EXPLICIT:
            evidence = EvidenceStrength.NONE
        if evidence is EvidenceStrength.THANKS and not confirmation:
            someone_else_replied = position > count
            if not someone_else_replied or _asks_for_details(documents[position - 1]):
                evidence = EvidenceStrength.NONE
        if not evidence:
            replies_left -= 2 if report.open_ended else 1
        if report.fails or replies_left < 0:
            confirmation, strongest, replies_left = None, EvidenceStrength.NONE, 0
        if evidence > strongest:
            confirmation, strongest = position, evidence
        if evidence:
            replies_left = _EXPIRES_AFTER[strongest]
    if phrases.SOLVED_TITLE.search(thread.title):
        return confirmation or len(thread.posts) - 1 or None
    if (
        confirmation is None
        or strongest is EvidenceStrength.EXPLICIT
        or reports[confirmation].thanks
    ):
        return confirmation
    # Suggestive evidence without thanks counts only in a short thread that asks for help.
    focused = len(thread.posts) <= _MAX_FOCUSED_POSTS and _seeks_help(thread.title, documents[0])
    return confirmation if focused else None


def _self_answer(posts: Sequence[Post], reports: Mapping[int, ReportedOutcome]) -> int | None:
    """On Stack Exchange every reply is an answer, so the asker's own is presumed a fix."""
    answers = [
        position
        for position, report in reports.items()
        if posts[position].likes >= 0
        and not report.fails
        and (report.evidence is EvidenceStrength.EXPLICIT or not report.open_ended)
    ]
    return max(answers, key=lambda position: posts[position].likes, default=None)


def _voted_answer(posts: Sequence[Post], reports: Mapping[int, ReportedOutcome]) -> int | None:
    if any(report.fails for report in reports.values()):
        return None
    others = (position for position in range(1, len(posts)) if position not in reports)
    best = max(others, key=lambda position: posts[position].likes, default=None)
    return best if best and posts[best].likes >= _LEAST_VOTES else None


def _seeks_help(title: str, question: Document) -> bool:
    if phrases.SEEKS_HELP.search(title.lower()):
        return True
    return any(phrases.SEEKS_HELP.search(block.text.lower()) for block in question.blocks)


def _asks_for_details(document: Document) -> bool:
    has_advice = document.links or any(block.kind == "code" for block in document.blocks)
    return not has_advice and normalised_prose(document).endswith("?")


def _correction(
    posts: Sequence[Post], documents: Sequence[Document], by_asker: Sequence[int], fix: int
) -> int | None:
    """The asker's direct answer to the fix, if it amends the fix and does not reject it."""
    if fix in by_asker:
        return None
    for position in by_asker:
        target = posts[position].reply_to
        answers_fix = target == posts[fix].number if target else position == fix + 1
        if position <= fix or not answers_fix:
            continue
        if is_correction(documents[position]):
            return position
    return None
