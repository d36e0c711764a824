"""Feedback from the first results to a plain question.

"Tile a tensor" shares no word with `repeat`, but most threads on tiling are answered with it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from rag.analysis.words import words
from rag.core.patterns import lazy
from rag.results import Card
from rag.retrieval.overlap import Rarity, rare_cosine

_JUDGED, _COMPARED = 5, 10
_CHARACTERS_READ = 1500
_URL = lazy(r"https?://\S+")
# Inline code, an attribute, or a name that is called.
_API = lazy(r"`[^`\n]+`|\.\w+|\b\w+\(")


def shared_apis(asked: Sequence[str], best: Sequence[Card], rarity: Rarity) -> list[float]:
    """For each of the first few, from 0 to 1: how far the others' answers use its API names."""
    answers = ((each.fix and each.fix.text) or "" for each in best[:_COMPARED])
    names = [_api_words(each[:_CHARACTERS_READ]).difference(asked) for each in answers]
    return [
        math.fsum(rare_cosine(own, other, rarity) for other in names[:at] + names[at + 1 :])
        / (_COMPARED - 1)
        for at, own in enumerate(names[:_JUDGED])
    ]


@lru_cache(maxsize=1024)
def _api_words(answer: str) -> frozenset[str]:
    return frozenset(filter(str.isalpha, words(" ".join(_API.findall(_URL.sub("", answer))))))
