"""A card, extended to the two shapes that are made from it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from rag.results import Card, Confidence, Reply, Result, ShownThread

# What a citation names in place of a card, for a cause that was read from the paste and versions.
DIAGNOSIS = "diagnosis"


def as_result(card: Card, **ranking: Any) -> Result:
    return Result(**_fields(card), **ranking)


def as_thread(card: Card, posts: list[Reply]) -> ShownThread:
    return ShownThread(**_fields(card), posts=posts)


def led_by(cards: Sequence[tuple[Card, Confidence]], results: list[Result], k: int) -> list[Result]:
    """Puts cards that are known to match before the results of a search."""
    score = max([1.0, *(each.score for each in results)])
    first = [as_result(card, score=score, confidence=sure, explain={}) for card, sure in cards]
    taken = {each.id for each in first}
    return [*first, *(each for each in results if each.id not in taken)][:k]


def _fields(card: Card) -> dict[str, Any]:
    return {field.name: getattr(card, field.name) for field in fields(card)}
