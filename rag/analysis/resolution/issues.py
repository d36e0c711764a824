"""Which comment of an issue holds the fix. That an issue was closed says little by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import log1p

from rag.analysis.resolution import issue_phrases as cues
from rag.analysis.resolution.choice import Features
from rag.analysis.resolution.phrases import PROGRESS
from rag.analysis.resolution.reports import (
    EvidenceStrength,
    ReportedOutcome,
    asserts,
    clauses_of,
    normalised_prose,
    read_report,
)
from rag.core.document import Document
from rag.core.threads import Post, Thread

# Set by hand, and measured by eval/solved_issues.py.
WEIGHTS = {
    # What the comment says
    "announces_fix": 2.0,
    "says_where": 1.0,
    "promises_release": 1.5,
    "names_change": 1.0,
    "own_fix": 2.5,
    "advises": 1.5,
    "shows_how": 1.0,
    "explains": 0.5,
    "asks_for_details": -1.5,
    "promises": -1.0,
    # How it was received
    "confirmed": 2.5,
    "acknowledged": 1.0,
    "asker_closes": 0.5,
    "refuted": -2.5,
    "reactions": 1.0,
    # Who wrote it, and when
    "by_maintainer": 0.5,
    "last_word": 1.0,
    "given_up": -1.0,
}
SOLVED_FROM = 3.0
# "Close with comment" stamps both at once, but people also close a little before or after.
_CLOSING_WINDOW = timedelta(minutes=10)
# Shorter than this, "thanks, that fixed it" does not say what did.
_SUBSTANTIAL_WORDS = 20


@dataclass(frozen=True, slots=True)
class _Comment:
    position: int
    post: Post
    text: str
    report: ReportedOutcome
    # None where the data has no authors.
    by_asker: bool | None
    closes: bool
    content: Features


def find_fix(thread: Thread, documents: Sequence[Document]) -> int | None:
    scores = {at: _score(found) for at, found in candidates(thread, documents).items()}
    # Break a tie for the later comment, whose author knew more.
    best = max(reversed(scores), key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= SOLVED_FROM else None


def is_automated(post: Post, document: Document) -> bool:
    if post.role or post.author:
        return post.role == "bot"
    return bool(cues.AUTOMATED.search(normalised_prose(document)))


def duplicated_issue(thread: Thread, documents: Sequence[Document]) -> str | None:
    """The address of the issue that this one was closed in favour of."""
    if thread.duplicate_of or not thread.close_reason or not thread.url:
        return thread.duplicate_of
    for post, document in zip(thread.posts[:0:-1], documents[:0:-1], strict=True):
        prose = "\n".join(block.text for block in document.blocks if block.kind == "prose")
        # A bot's list of possible duplicates counts only if the closing reason agrees.
        is_trusted = post.role != "bot" or thread.close_reason == "duplicate"
        if is_trusted and (named := cues.DUPLICATE.search(prose)):
            return named["url"] or f"{thread.url.rpartition('/')[0]}/{named['number']}"
    return None


def candidates(thread: Thread, documents: Sequence[Document]) -> dict[int, Features]:
    """The features of each comment that could hold the fix, by its position."""
    comments: list[_Comment] = []
    given_up = thread.close_reason in ("not_planned", "duplicate")
    for position in range(1, len(thread.posts)):
        comment = _read(thread, position, documents[position])
        is_bot = is_automated(comment.post, documents[position])
        is_stale = cues.STALE.search(comment.text) and (is_bot or not comment.content["says_where"])
        if not is_stale and not is_bot:
            comments.append(comment)
        elif is_stale and position == len(thread.posts) - 1:
            given_up = True
    offers = [comment for comment in comments if _offers_something(comment)]
    is_settled = bool(thread.close_reason) and not given_up
    found = {
        comment.position: comment.content
        | {
            "reactions": log1p(comment.post.likes) if comment.post.likes >= 0 else -1.0,
            "by_maintainer": comment.post.role == "maintainer",
            "last_word": is_settled and (comment.closes or comment is offers[-1]),
            "given_up": given_up and not comment.content["says_where"],
        }
        for comment in offers
    }
    _add_responses(comments, found)
    return found


def _score(features: Features) -> float:
    return sum(WEIGHTS[name] * value for name, value in features.items())


def _read(thread: Thread, position: int, document: Document) -> _Comment:
    post, asker = thread.posts[position], thread.posts[0].author
    by_asker = post.author == asker if post.author and asker else None
    text, report = normalised_prose(document), read_report(document)
    clauses = [clause for clause, _ in clauses_of(text) if clause]
    has_code = "CODE" in text or any(block.kind == "code" for block in document.blocks)
    names_change = any(map(cues.CHANGE.search, (text, *document.links)))
    claims = [clause for clause in clauses if _claims_fix(clause)]
    is_located = names_change or any(
        cue.search(claim) for claim in claims for cue in (cues.RELEASE, cues.REFERENCE)
    )
    is_done = not all(map(cues.FUTURE.search, claims))
    is_substantial = has_code or is_located or len(text.split()) >= _SUBSTANTIAL_WORDS
    closes = _closes(thread, post)
    succeeded = not report.fails and (
        report.own_fix
        or (report.evidence is EvidenceStrength.EXPLICIT and by_asker is not False)
        or (closes and by_asker is True and any(asserts(PROGRESS, clause) for clause in clauses))
        or any(asserts(cues.TESTIMONY, clause) for clause in clauses)
    )
    # From the asker, a bare "it is fixed" confirms somebody else's comment.
    announces = is_done and (is_located or not (by_asker or (report.thanks and succeeded)))
    advises = not by_asker and bool(cues.ADVICE.search(text))
    content: Features = {
        "announces_fix": announces,
        "says_where": announces and is_located,
        "promises_release": bool(claims) and not is_done and is_located,
        "names_change": names_change and not by_asker and not cues.DUPLICATE.search(post.body),
        "own_fix": succeeded and not announces and is_substantial,
        "advises": advises and not announces and not succeeded,
        "shows_how": has_code and (advises or succeeded),
        "explains": (succeeded or not by_asker) and bool(cues.EXPLANATION.search(text)),
        "asks_for_details": not announces and bool(cues.ASKS_FOR_DETAILS.search(text)),
        "promises": not claims and not advises and bool(cues.PROMISE.search(text)),
    }
    return _Comment(position, post, text, report, by_asker, closes, content)


def _claims_fix(clause: str) -> bool:
    claim = cues.FIXED.search(clause)
    return claim is not None and not cues.NOT_YET.search(clause[: claim.end()])


def _offers_something(comment: _Comment) -> bool:
    if comment.content["announces_fix"] or comment.content["own_fix"]:
        return True
    only_reports = comment.report.evidence and len(comment.text.split()) < _SUBSTANTIAL_WORDS
    if comment.by_asker or (
        cues.SAME_HERE.search(comment.text) and not comment.content["shows_how"]
    ):
        return False
    return _score(comment.content) > 0 or not only_reports


def _closes(thread: Thread, post: Post) -> bool:
    if not thread.closed_at or not post.created_at:
        return False
    gap = datetime.fromisoformat(thread.closed_at) - datetime.fromisoformat(post.created_at)
    return abs(gap) <= _CLOSING_WINDOW


def _add_responses(comments: Sequence[_Comment], found: dict[int, Features]) -> None:
    """A report of success or failure is about the best offer since the asker last wrote."""
    best: _Comment | None = None
    for comment in comments:
        if best and (comment.post.author is None or comment.post.author != best.post.author):
            found[best.position] |= _response(comment)
        if comment.by_asker:
            best = None
        if comment.position in found and (
            best is None or _score(comment.content) >= _score(best.content)
        ):
            best = comment


def _response(comment: _Comment) -> Features:
    report = comment.report
    if comment.content["says_where"] or (report.own_fix and comment.content["own_fix"]):
        return {}
    if comment.by_asker is False:
        return {"acknowledged": True} if report.evidence is EvidenceStrength.EXPLICIT else {}
    if report.fails and not comment.content["advises"]:
        # Without authors, the failure may be someone else's.
        return {"refuted": 1 if comment.by_asker else 0.5}
    if report.evidence is EvidenceStrength.EXPLICIT:
        return {"confirmed": True}
    if report.open_ended or not (report.evidence or (report.thanks and comment.closes)):
        return {}
    return {"acknowledged": True, "asker_closes": bool(comment.by_asker) and comment.closes}
