"""How far two messages say the same, word for word."""

import math
from collections.abc import Callable, Collection


def overlap(one: frozenset[str], other: Collection[str], weight: Callable[[str], float]) -> float:
    """From 0 to 1: the geometric mean of how much of each message's weight the other has."""
    shared = one.intersection(other)
    if not shared:
        return 0.0
    total = sum(map(weight, one)) * sum(map(weight, other))
    return math.fsum(map(weight, shared)) / math.sqrt(total)
