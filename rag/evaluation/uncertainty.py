"""How far a mean over queries can be trusted. Seeded, so the same scores give the same report."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# One row for each query, one column for each metric.
ScoreMatrix = NDArray[np.float64]

_SEED = 0
# In batches, so that memory stays small for a set of any size.
_BATCHES, _BATCH = 20, 500
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean, and its 95% interval."""

    mean: float
    low: float
    high: float


def bootstrap(scores: ScoreMatrix) -> list[Estimate]:
    """Percentile intervals, from resampling the queries."""
    random, count = np.random.default_rng(_SEED), len(scores)
    chances = np.full(count, 1 / count)
    sums = [random.multinomial(count, chances, _BATCH) @ scores for _ in range(_BATCHES)]
    lows, highs = np.percentile(np.concatenate(sums) / count, [2.5, 97.5], axis=0)
    columns = zip(scores.mean(axis=0), lows, highs, strict=True)
    return [Estimate(*(round(float(value), 6) for value in column)) for column in columns]


def paired_p_values(ours: ScoreMatrix, theirs: ScoreMatrix) -> list[float]:
    """Two-sided randomisation test: how often swapping a query's two scores gives such a gap."""
    random, gaps = np.random.default_rng(_SEED), ours - theirs
    observed = np.abs(gaps.sum(axis=0)) - _ROUNDING
    # The observed arrangement counts too, which keeps p above 0.
    as_large = np.ones(gaps.shape[1])
    for _ in range(_BATCHES):
        signs = random.choice((-1.0, 1.0), (_BATCH, len(gaps)))
        as_large += (np.abs(signs @ gaps) >= observed).sum(axis=0)
    return [round(float(count) / (_BATCHES * _BATCH + 1), 4) for count in as_large]
