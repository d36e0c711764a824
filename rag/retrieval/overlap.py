"""How far two messages say the same, word for word."""

import math
from collections.abc import Callable, Collection
from functools import lru_cache

Rarity = Callable[[str], float]


class Wording:
    """A message's words, weighed once to be compared many times."""

    def __init__(self, words: Collection[str], rarity: Rarity) -> None:
        self._words = frozenset(words)
        self._rarity = rarity
        self._weight = math.fsum(map(rarity, self._words))

    def overlap(self, other: Collection[str]) -> float:
        """From 0 to 1: the geometric mean of how much of each one's weight the other has."""
        shared = self._words.intersection(other)
        if not shared:
            return 0.0
        other_weight = sum(map(self._rarity, other))
        return math.fsum(map(self._rarity, shared)) / math.sqrt(self._weight * other_weight)


def rare_share(wanted: frozenset[str], said: frozenset[str], rarity: Rarity) -> float:
    return _length(wanted & said, rarity) / (_whole_length(wanted, rarity) or 1)


def rare_cosine(one: frozenset[str], other: frozenset[str], rarity: Rarity) -> float:
    shared = _length(one & other, rarity)
    return shared and shared**2 / (_whole_length(one, rarity) * _whole_length(other, rarity))


def _length(words: frozenset[str], rarity: Rarity) -> float:
    return math.hypot(*map(rarity, words))


# Each fix is compared with each cause.
_whole_length = lru_cache(4096)(_length)
