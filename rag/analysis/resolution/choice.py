"""Which post holds the fix, once the asker has said that there is one."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from rag.analysis.resolution.reports import EvidenceStrength, ReportedOutcome
from rag.core.document import Document
from rag.core.threads import Post

# A conditional logit over a thread's replies, fitted by eval/fit_fix_weights.py.
WEIGHTS = {
    # Any reply
    "likes": 1.1,
    "most_liked": 0.4,
    "has_link": 0.2,
    # A reply by someone other than the asker
    "after_confirmation": -0.4,
    "in_last_turn": 0.5,
    "first_reply": 0.7,
    "addressed_by_confirmation": 0.1,
    "gives_advice": 0.1,
    "length": 0.4,
    "acknowledged": 0.9,
    # A reply by the asker
    "by_asker": -0.7,
    "asker_confirms": 1.1,
    "asker_found_fix": 1.2,
    "asker_reports_success": 0.6,
    "asker_thanks": -0.7,
    "asker_fails_or_asks": -1.1,
    "asker_length": 0.5,
    "asker_follows_own_reply": 0.7,
}
_ADVICE = re.compile(
    r"\b(?:you (?:can|could|need|should|have to|must|may|might)|try|use|instead|fixed|should)\b"
)
# Only the start of a post is read, so that a huge one costs no more than any other.
_MAX_CHARS = 1500
_MAX_BLOCKS = 8
# A quotation is traced to its post by this many leading characters.
_QUOTE_PREFIX_CHARS = 60

Features = dict[str, float]


def choose_fix(
    posts: Sequence[Post],
    documents: Sequence[Document],
    reports: Mapping[int, ReportedOutcome],
    confirmation: int,
) -> int | None:
    scores = {
        position: sum(WEIGHTS[name] * value for name, value in features.items())
        for position, features in candidates(posts, documents, reports, confirmation)
    }
    return max(scores, key=scores.__getitem__, default=None)


def candidates(
    posts: Sequence[Post],
    documents: Sequence[Document],
    reports: Mapping[int, ReportedOutcome],
    confirmation: int,
) -> Iterator[tuple[int, Features]]:
    """The position and features of each reply that could hold the fix.

    `reports` holds the asker's replies by position, and `confirmation` is the position of the
    post that says the problem is solved.
    """
    by_others = [position for position in range(1, confirmation + 1) if position not in reports]
    addressed = _addressed_posts(posts, documents, confirmation, by_others)
    # The last turn is the last unbroken run of other people's replies before the confirmation.
    before_last_turn = max((p for p in reports if by_others and p < by_others[-1]), default=0)
    last_failure = max((p for p in reports if p < confirmation and reports[p].fails), default=0)
    most_likes = max(post.likes for post in posts[1:])
    for position in range(1, len(posts)):
        post, document = posts[position], documents[position]
        report = reports.get(position)
        reports_success = report is not None and report.evidence > EvidenceStrength.THANKS
        if position > confirmation and post.likes <= 0 and not reports_success:
            continue
        text = _unquoted_text(document)
        features: Features = {
            "likes": math.log1p(max(post.likes, 0)),
            "most_liked": 0 < post.likes == most_likes,
            "has_link": bool(document.links),
        }
        length = math.log1p(len(text) / 100)
        if report:
            features |= {
                "by_asker": True,
                "asker_confirms": position == confirmation,
                "asker_found_fix": report.own_fix,
                "asker_reports_success": reports_success,
                "asker_thanks": report.thanks,
                "asker_fails_or_asks": report.fails or report.open_ended,
                "asker_length": length,
                "asker_follows_own_reply": position - 1 in reports,
            }
        else:
            response = reports.get(position + 1)
            acknowledged = bool(response and response.evidence and position > last_failure)
            # A confirmation that addresses particular posts is about those, not the one above it.
            if addressed and (position in addressed or position + 1 == confirmation):
                acknowledged = position in addressed
            features |= {
                "after_confirmation": position > confirmation,
                "in_last_turn": before_last_turn < position < confirmation,
                "first_reply": position == 1,
                "addressed_by_confirmation": position in addressed,
                "gives_advice": bool(_ADVICE.search(text)),
                "length": length,
                "acknowledged": acknowledged,
            }
        yield position, features


def _unquoted_text(document: Document) -> str:
    texts = (block.text[:_MAX_CHARS] for block in document.blocks if block.kind != "quote")
    return "\n".join(texts)[:_MAX_CHARS].lower()


def _addressed_posts(
    posts: Sequence[Post], documents: Sequence[Document], reply: int, among: Sequence[int]
) -> set[int]:
    """The positions of the posts that the one at `reply` answers, quotes or names the author of."""
    text = _unquoted_text(documents[reply])
    quotes = [
        block.text[:_QUOTE_PREFIX_CHARS].lower()
        for block in documents[reply].blocks[:_MAX_BLOCKS]
        if block.kind == "quote"
    ]
    return {
        position
        for position in among
        if posts[reply].reply_to == posts[position].number
        or _is_named(posts[position].author, text)
        or any(quote in _unquoted_text(documents[position]) for quote in quotes)
    }


def _is_named(author: str | None, text: str) -> bool:
    if not author:
        return False
    # People write "Jane" for the user jane_doe. A very short name would match other words.
    name = author.lower().partition("_")[0]
    return f"@{author.lower()}" in text or (len(name) > 3 and name in text)
