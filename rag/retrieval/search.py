"""Ranks an index's threads for a paste."""

from dataclasses import dataclass

import numpy as np

from rag.config import LeastStatus
from rag.embedding.base import Embedder
from rag.index.records import STATUS_LEVELS, Part
from rag.index.snapshot import Snapshot
from rag.results import Confidence
from rag.retrieval.query import prepare
from rag.tracebacks import Paste

_DEPTH = 40


@dataclass(frozen=True, slots=True)
class Hit:
    row: int
    score: float
    parts: dict[str, float]


@dataclass(frozen=True, slots=True)
class Ranking:
    hits: list[Hit]
    confidence: Confidence


def search(
    index: Snapshot, embedder: Embedder, paste: Paste, k: int, status: LeastStatus
) -> Ranking:
    keywords, level, depth = index.keywords, STATUS_LEVELS[status], max(k, _DEPTH)
    query = prepare(paste, keywords, embedder)
    lookups = {
        "error_in_errors": keywords.query("errors", set(query.error_words)),
        "error_in_thread": keywords.query("thread", set(query.error_words)),
        "paste_in_thread": keywords.query("thread", query.paste_words),
    }
    found = set(index.vectors.nearest_rows(query.vectors, 3 * depth, level))
    for lookup in lookups.values():
        found.update(keywords.search(lookup, depth, keywords.with_level(level)))
    rows = sorted(found)
    if not rows:
        return Ranking([], "none")
    signals = {}
    for name, lookup in lookups.items():
        scores = keywords.search(lookup, len(rows), keywords.among(rows))
        best = max(scores.values(), default=0) or 1
        signals[name] = 0.4 * np.array([scores.get(row, 0) / best for row in rows])
    positions, owners = index.vectors.positions_of(np.array(rows))
    similarity = index.vectors.at(positions) @ query.vectors.T
    stated = index.vectors.passages["part"][positions] <= Part.ERROR
    signals["error_meaning"], signals["context_meaning"] = np.zeros((2, len(rows)))
    np.maximum.at(signals["error_meaning"], owners[stated], similarity[stated, 0])
    np.maximum.at(signals["context_meaning"], owners, similarity[:, 1])
    signature = query.error.signature if query.error else None
    signals["same_signature"] = 0.2 * np.array(
        [
            any(error.signature == signature for error in evidence.errors)
            for evidence, _, _ in index.entries.evidence(rows)
        ]
    )
    totals = np.sum(list(signals.values()), axis=0) / 3.2
    order = np.argsort(-totals, kind="stable")[:k]
    hits = [
        Hit(rows[at], float(totals[at]), {name: float(v[at]) / 3.2 for name, v in signals.items()})
        for at in order
    ]
    meaning = signals["error_meaning"][order[0]]
    return Ranking(hits, "high" if meaning > 0.8 else "low" if meaning > 0.55 else "none")
