"""Which cause a thread had, by its own error and its fix."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from rag.analysis.words import word_set, words
from rag.core.document import parse_markdown
from rag.core.findings import Finding
from rag.results import Card
from rag.retrieval.overlap import Rarity, rare_cosine, rare_share
from rag.rules.builtin import builtin_note, listings
from rag.rules.templates import PLACEHOLDER

# Diagnoses a thread's question as if it were a paste: the odds of each cause, by its key.
Judge = Callable[[str], Mapping[str, float]]

# A fix is a cause's own only with this share of its key words, and this likeness to its advice.
_LEAST_AGREEMENT, _LEAST_LIKENESS = 0.4, 0.1
# What each adds to the log-odds of a cause.
_AGREEMENT_WEIGHT, _LIKENESS_WEIGHT = 3, 20
_FIX_CHARACTERS_READ, _MOST_CODE_LINES = 3000, 3


class _Remedy(NamedTuple):
    key_words: frozenset[str]
    all_words: frozenset[str]
    odds: float


def agreement(finding: Finding, thread: Card, rarity: Rarity) -> float:
    """From 0 to 1: how much of the cause's own words, weighed by rarity, the thread's fix has."""
    return rare_share(word_set(finding.words or finding.cause.advice), _fix_words(thread), rarity)


def cause_of(
    thread: Card, own: Mapping[str, float], asked: Sequence[Finding], rarity: Rarity
) -> str | None:
    """The key of the thread's cause, if it is one of a note that the user's failure matches.

    `own` is the diagnosis of the thread's question, and `asked` that of the user's paste.
    """
    said = _fix_words(thread)
    for note in dict.fromkeys(filter(None, (each.cause.note for each in asked))):
        remedies = _builtin_remedies(note) if note in listings() else _remedies(note, asked)
        # The thread's own traceback rules causes out, if it has the note's message.
        odds = {key: own[key] for key in own if key in remedies}
        fits = {
            key: (
                rare_share(remedy.key_words, said, rarity),
                rare_cosine(remedy.all_words, said, rarity),
            )
            for key, remedy in remedies.items()
            if key in odds or not odds
        }
        weights = {
            key: odds.get(key, remedies[key].odds)
            * math.exp(_AGREEMENT_WEIGHT * agreed + _LIKENESS_WEIGHT * alike)
            for key, (agreed, alike) in fits.items()
        }
        best = max(weights, key=weights.__getitem__, default=None)
        if best and fits[best][0] >= _LEAST_AGREEMENT and fits[best][1] >= _LEAST_LIKENESS:
            return best
    return None


@cache
def _builtin_remedies(note_id: str) -> Mapping[str, _Remedy]:
    """All of a note's causes, since a thread may have had one that the user cannot have."""
    note = builtin_note(note_id)
    return {
        note.key_of(each): _remedy(
            each.heading,
            PLACEHOLDER.sub("", each.advice),
            " ".join(each.rules.texts["words"]),
            each.rules.weight,
        )
        for each in note.causes
    }


def _remedies(note_id: str, findings: Sequence[Finding]) -> Mapping[str, _Remedy]:
    return {
        each.cause.key: _remedy(each.cause.title, each.cause.advice, each.words, each.odds)
        for each in findings
        if each.cause.note == note_id
    }


def _remedy(title: str, advice: str, key_words: str, odds: float) -> _Remedy:
    return _Remedy(word_set(key_words or advice), word_set(f"{title} {advice} {key_words}"), odds)


def _fix_words(thread: Card) -> frozenset[str]:
    return _explained(((thread.fix and thread.fix.text) or "")[:_FIX_CHARACTERS_READ])


@lru_cache(maxsize=4096)
def _explained(post: str) -> frozenset[str]:
    """A long block is the asker's program over again, and has the words of any cause."""
    blocks = parse_markdown(post).blocks
    kept = (b.text for b in blocks if b.kind != "code" or b.text.count("\n") < _MOST_CODE_LINES)
    return frozenset(words(" ".join(kept)))
