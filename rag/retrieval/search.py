"""Ranks an index's threads for a query."""

from dataclasses import dataclass

import numpy as np

from rag.config import LeastStatus
from rag.index.records import STATUS_LEVELS
from rag.index.snapshot import Snapshot
from rag.results import Confidence
from rag.retrieval.candidates import gather
from rag.retrieval.confidence import confidences
from rag.retrieval.query import Query
from rag.retrieval.rewordings import Rewordings
from rag.retrieval.signals import signals, weighted_sum
from rag.retrieval.weights import ERROR_WEIGHTS, QUESTION_WEIGHTS


@dataclass(frozen=True, slots=True)
class Hit:
    row: int
    score: float
    confidence: Confidence
    parts: dict[str, float]


def search(
    index: Snapshot,
    query: Query,
    k: int,
    status: LeastStatus,
    rewordings: Rewordings | None = None,
) -> list[Hit]:
    found = gather(index, query, rewordings, k, STATUS_LEVELS[status])
    if found is None:
        return []
    values = signals(query, rewordings, found, index.keywords.rarity)
    weights = ERROR_WEIGHTS if query.error else QUESTION_WEIGHTS
    scale = sum(weights.values())
    scores = weighted_sum(values, weights) / scale
    labels = confidences(query, found, values, index.keywords.rarity)
    return [
        Hit(
            found.rows[at],
            float(scores[at]),
            labels[at],
            {name: float(values[name][at]) * weight / scale for name, weight in weights.items()},
        )
        for at in np.argsort(-scores, kind="stable")[:k]
    ]
