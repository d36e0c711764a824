"""One query's scores, as trec_eval defines them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rag.evaluation.query_set import Grades
from rag.results import UnderstoodError

# How many results every system is scored on.
DEPTH = 20
CUTOFFS = (1, 5, 10, 20)
NDCG = "ndcg@10"
# Whether the first result has the user's own fix, among the queries for which some thread does.
FIX_AT_1, FIX_GRADE = "fix@1", 2
METRICS = (NDCG, "mrr", *(f"{name}@{k}" for name in ("hit", "recall") for k in CUTOFFS))


@dataclass(frozen=True, slots=True)
class Share:
    count: int
    of: int
    rate: float | None

    @classmethod
    def true_in(cls, flags: Iterable[bool | None]) -> "Share":
        """A None does not count either way."""
        seen = [flag for flag in flags if flag is not None]
        return cls(sum(seen), len(seen), round(sum(seen) / len(seen), 4) if seen else None)


def scores(ranking: Sequence[str], grades: Grades) -> dict[str, float]:
    first = first_relevant(ranking, grades) or math.inf
    gains = [grades.get(thread_id, 0) for thread_id in ranking[:10]]
    recall = recall_curve(ranking, grades)
    return {
        NDCG: _discounted(gains) / _discounted(sorted(grades.values(), reverse=True)[:10]),
        "mrr": 1 / first,
        **{f"hit@{k}": float(first <= k) for k in CUTOFFS},
        **{f"recall@{k}": recall[k - 1] for k in CUTOFFS},
    }


def first_relevant(ranking: Sequence[str], grades: Grades) -> int | None:
    ranks = (rank for rank, thread_id in enumerate(ranking[:DEPTH], 1) if thread_id in grades)
    return next(ranks, None)


def recall_curve(ranking: Sequence[str], grades: Grades) -> list[float]:
    """Recall at 1, 2, ... DEPTH."""
    return [len(grades.keys() & ranking[:k]) / len(grades) for k in range(1, DEPTH + 1)]


def root_error_found(labelled: str | None, error: UnderstoodError | None) -> bool | None:
    """A message may run on past the labelled line, and a paste may end in the middle of it."""
    if labelled is None:
        return None
    line = ": ".join(filter(None, (error.type, error.message))) if error else ""
    wanted, found = "".join(labelled.split()), "".join(line.split())
    return wanted in found or (wanted.startswith(found) and 2 * len(found) >= len(wanted))


def _discounted(gains: Iterable[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
