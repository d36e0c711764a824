"""Signals that the ablation did not support. They live here so that it can be repeated."""

import re
from functools import cache
from itertools import combinations

import numpy as np

from rag.retrieval.candidates import Candidates, Scores
from rag.retrieval.query import Query
from rag.sources.cleaning import clean
from rag.store.snapshot import Snapshot
from rag.tracebacks import Error, parse

REJECTED = {
    "votes": "votes",
    "the same exception type": "type",
    "the same devices": "devices",
    "how the message's sizes relate": "sizes",
}
_SIZE = re.compile(r"(?<![A-Za-wyz_\d.])\d+")
_SAME_MESSAGE = 0.6


def rejected_signals(
    index: Snapshot, query: Query, found: Candidates, values: dict[str, Scores]
) -> dict[str, Scores]:
    likes, errors = zip(*(_about(index, row) for row in found.rows), strict=True)
    tried = {"votes": np.log1p(likes) / 4}
    if own := query.error:
        alike = values["same_error"] > _SAME_MESSAGE
        tried["type"] = np.array([bool(e and e.type == own.type) for e in errors], float)
        tried["devices"] = np.array([bool(_devices(own) == _devices(e) != set()) for e in errors])
        tried["sizes"] = alike * np.array([_sizes_agree(own, error) for error in errors])
    return tried


@cache
def _about(index: Snapshot, row: int) -> tuple[int, Error | None]:
    thread = index.thread(index.entries.card(row)[0].id)
    assert thread is not None
    error = parse(clean(thread.posts[0]).plain()).error or parse(thread.title).error
    return max(0, *(post.likes for post in thread.posts)), error


def _devices(error: Error | None) -> set[str]:
    return set(re.findall("cuda|cpu|mps", error.signature.lower())) if error else set()


def _sizes_agree(one: Error, other: Error | None) -> float:
    """Whether the same pairs of numbers are equal, smaller or larger in both messages."""
    ours, theirs = (
        [np.sign(a - b) for a, b in combinations(map(float, _SIZE.findall(text)[:14]), 2)]
        for text in (one.message, other.message if other else "")
    )
    return float(np.mean(np.equal(ours, theirs))) - 0.5 if len(ours) == len(theirs) > 0 else 0.0
