"""Which threads back a cause, by giving its fix."""

import math
from collections.abc import Sequence
from functools import lru_cache

from rag.analysis.words import words
from rag.core.findings import Finding
from rag.results import Card, Result
from rag.retrieval.overlap import Rarity

# The agreement that a fix needs, to be listed under a cause.
_SAME_FIX = 0.4
_FIX_CHARACTERS_READ = 3000
_MOST_THREADS = 3


def agreement(finding: Finding, result: Card, rarity: Rarity) -> float:
    """From 0 to 1: how much of the cause's own words, weighed by rarity, the thread's fix has."""
    said = _said(((result.fix and result.fix.text) or "")[:_FIX_CHARACTERS_READ])
    wanted = {word: rarity(word) ** 2 for word in _said(finding.words or finding.cause.advice)}
    shared = math.fsum(weight for word, weight in wanted.items() if word in said)
    return math.sqrt(shared / (math.fsum(wanted.values()) or 1))


@lru_cache(maxsize=1024)
def _said(text: str) -> frozenset[str]:
    """One question compares each fix with several causes."""
    return frozenset(words(text))


def backing_threads(
    finding: Finding, rivals: Sequence[Finding], results: Sequence[Result], rarity: Rarity | None
) -> list[str]:
    """The ids of the sure matches whose fix agrees with this cause, and with no rival better."""
    # Only a note says which words a post with its fix would have.
    if rarity is None or finding.cause.note is None:
        return []
    return [
        each.id
        for each in results
        if each.kind == "thread"
        and each.confidence == "high"
        and agreement(finding, each, rarity)
        >= max(_SAME_FIX, *(agreement(rival, each, rarity) for rival in rivals[:3]))
    ][:_MOST_THREADS]
