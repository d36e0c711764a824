"""Signals for a plain question that need the text of the best threads' answers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from rag.analysis.words import word_set, words
from rag.core.patterns import lazy
from rag.results import Card
from rag.retrieval.overlap import Rarity
from rag.retrieval.query import Query

# The thread at this rank has half the say of the first.
_HALF_RANK = 3
_CHARACTERS_READ = 1500
_URL = lazy(r"https?://\S+")
# Inline code, an attribute, or a name that is called.
_API = lazy(r"`[^`\n]+`|\.\w+|\b\w+\(")


def answer_signals(query: Query, best: Sequence[Card], rarity: Rarity) -> dict[str, list[float]]:
    """From 0 to 1 for each thread. `best` is in the order of the other signals."""
    answers = [((each.fix and each.fix.text) or "")[:_CHARACTERS_READ] for each in best]
    apis = list(map(_api_words, answers))
    asked = frozenset(query.headline_words)
    whole = math.fsum(map(rarity, asked)) or 1
    said = (word_set(f"{card.title}\n{answer}") for card, answer in zip(best, answers, strict=True))
    rarest = rarity("")
    return {
        "missing_word": [max(map(rarity, asked - each), default=0) / rarest for each in said],
        "shared_apis": _shared([each.difference(query.context_words) for each in apis], rarity),
        "asked_apis": [math.fsum(map(rarity, asked & each)) / whole for each in apis],
        "link_only": [
            float(not names and _URL.search(answer) is not None)
            for names, answer in zip(apis, answers, strict=True)
        ],
    }


def _shared(apis: Sequence[frozenset[str]], rarity: Rarity) -> list[float]:
    """Each answer's mean cosine with the others, by their API names.

    "Tile a tensor" shares no word with `repeat`, but most threads on tiling are answered with it.
    """
    says = [_HALF_RANK / (_HALF_RANK + rank) for rank in range(len(apis))]
    lengths = [math.hypot(*map(rarity, sorted(each))) for each in apis]
    total: defaultdict[str, float] = defaultdict(float)
    for names, say, length in zip(apis, says, lengths, strict=True):
        for name in names:
            total[name] += say / length

    def with_others(names: frozenset[str], say: float, length: float) -> float:
        parts = (rarity(name) ** 2 / length * (total[name] - say / length) for name in names)
        return math.fsum(parts) / (sum(says) - say or 1)

    return list(map(with_others, apis, says, lengths))


@lru_cache(maxsize=1024)
def _api_words(answer: str) -> frozenset[str]:
    return frozenset(filter(str.isalpha, words(" ".join(_API.findall(_URL.sub("", answer))))))
