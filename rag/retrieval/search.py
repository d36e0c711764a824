"""Ranks an index's threads for a query."""

from dataclasses import dataclass

import numpy as np

from rag.analysis.records import STATUS_RANKS
from rag.core.settings import LeastStatus
from rag.results import Confidence
from rag.retrieval.candidates import gather
from rag.retrieval.confidence import confidences, earned
from rag.retrieval.query import Query
from rag.retrieval.rewordings import Rewordings
from rag.retrieval.signals import signals, weighted_sum
from rag.retrieval.weights import Weights
from rag.store.snapshot import Snapshot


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
    weights: Weights,
    rewordings: Rewordings | None = None,
) -> list[Hit]:
    # A note on a symptom may list no message.
    rewordings = rewordings if rewordings and rewordings.words else None
    found = gather(index, query, rewordings, k, STATUS_RANKS[status])
    if found is None:
        return []
    values = signals(query, rewordings, found, index.keywords.rarity)
    ranking = weights.error if query.error else weights.question
    scale = sum(ranking.values())
    scores = weighted_sum(values, ranking) / scale
    labels = confidences(query, found, values, index.keywords.rarity, weights)
    return [
        Hit(
            found.rows[at],
            float(scores[at]),
            earned(labels[at], query, found, at, index.keywords.rarity),
            {name: float(values[name][at]) * weight / scale for name, weight in ranking.items()},
        )
        for at in np.argsort(-scores, kind="stable")[:k]
    ]
