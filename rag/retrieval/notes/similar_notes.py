"""The built-in notes nearest to a paste, by keywords. It takes no model and no index of threads."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from rag.analysis.words import words
from rag.core.cache import cached
from rag.core.patterns import lazy
from rag.results import Confidence
from rag.retrieval.generic_errors import is_generic
from rag.retrieval.near_misses import is_near_miss
from rag.rules.builtin import listings
from rag.rules.wordings import as_signature, without_blanks
from rag.tracebacks import Paste

_WORD = lazy(r"[a-z][a-z0-9]+")
_MASK = lazy(r"\b(?:PATH|KEYS?|URL)\b")
_FENCED = lazy(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
_LONGEST_QUESTION = 2000
# Thresholds on the overlap with a note's wording or title.
_HIGH, _LOW = 0.75, 0.35
# A message of fewer words says too little, unless it is a wording to the letter.
_FEWEST_WORDS = 4
# How much of a plain question's score comes from the note's prose.
_PROSE_SHARE = 0.5


class SimilarNote(NamedTuple):
    id: str
    score: float
    confidence: Confidence


# Each text's note, each text's words, and the texts that have each word.
_Index = tuple[list[str], list[str], dict[str, list[int]]]


class _Texts:
    """An inverted index of short texts, each of which belongs to a note."""

    def __init__(self, index: _Index) -> None:
        self.notes, self._words, self._having = index
        self._rarity = cache(self._idf)
        self._weight = cache(lambda at: math.fsum(map(self._rarity, self._words[at].split())))

    def shares(self, asked: Collection[str]) -> dict[int, float]:
        """For each text, how much of the asked words' weight it has."""
        shares: dict[int, float] = defaultdict(float)
        total = math.fsum(map(self._rarity, asked))
        for word in sorted(asked):
            share = self._rarity(word) / total
            for at in self._having.get(word, ()):
                shares[at] += share
        return shares

    def overlaps(self, asked: Collection[str], most: int) -> dict[int, float]:
        """As `Wording.overlap`, for the texts that share the most."""
        shares, total = self.shares(asked), math.fsum(map(self._rarity, asked))
        best = sorted(shares, key=shares.__getitem__, reverse=True)[:most]
        return {at: shares[at] * math.sqrt(total / self._weight(at)) for at in best}

    def _idf(self, word: str) -> float:
        return math.log(1 + len(self.notes) / (1 + len(self._having.get(word, ()))))


def similar_notes(paste: Paste, k: int, *, only_high: bool = False) -> list[SimilarNote]:
    """Best first. Only the first can be `high`, and then its message is nearly the paste's."""
    error, text = paste.error, paste.text[:_LONGEST_QUESTION]
    asked = _words(_MASK.sub("", error.signature) if error else text)
    if error and len(asked) < _FEWEST_WORDS:
        asked |= _words((error.type or "").rpartition(".")[2])
    lines, index = _headings()
    closest: dict[str, tuple[float, str]] = {}
    for at, overlap in index.overlaps(asked, max(100, 5 * k)).items():
        closest[index.notes[at]] = max((overlap, lines[at]), closest.get(index.notes[at], (0, "")))
    if only_high and all(overlap < _HIGH for overlap, _ in closest.values()):
        return []  # Before the notes' prose is indexed, which is slow.
    scores = Counter({note_id: overlap for note_id, (overlap, _) in closest.items()})
    if error is None:
        scores = _with_prose(scores, text)
    # Between equals, the note with more wordings is about the commoner error.
    best = sorted(scores, key=lambda each: (-round(scores[each], 6), -len(listings()[each].errors)))
    is_vague = len(asked) < _FEWEST_WORDS or (error is not None and is_generic(error))
    found = []
    for rank, note_id in enumerate(best[:k]):
        score, (overlap, line) = scores[note_id], closest.get(note_id, (0, ""))
        label: Confidence = "low"
        # An error that any program can raise shares its few words with many unrelated notes.
        if score < _LOW or (
            error and (is_vague or is_near_miss(error.signature, as_signature(line)))
        ):
            label = "none"
        elif rank == 0 and overlap >= _HIGH and not is_vague:
            label = "high"
        found.append(SimilarNote(note_id, score, label))
    return [each for each in found if each.confidence == "high" or not only_high]


def _with_prose(overlaps: Counter[str], question: str) -> Counter[str]:
    """A question describes what happens, in words that the note's explanation has."""
    prose = _prose()
    shares = {prose.notes[at]: share for at, share in prose.shares(set(words(question))).items()}
    return Counter(
        {
            note_id: _PROSE_SHARE * share + (1 - _PROSE_SHARE) * overlaps[note_id]
            for note_id, share in shares.items()
        }
    )


@cache
def _headings() -> tuple[list[str], _Texts]:
    """Every wording and title."""
    owned = [(each.id, line) for each in listings().values() for line in (each.title, *each.errors)]
    texts = ((note_id, _words(without_blanks(line))) for note_id, line in owned)
    return [line for _, line in owned], _indexed("notes-headings", texts)


@cache
def _prose() -> _Texts:
    texts = (
        (each.id, set(words(" ".join([each.title, *each.errors, _FENCED.sub("", each.body)]))))
        for each in listings().values()
    )
    return _indexed("notes-prose", texts)


def _indexed(name: str, texts: Iterator[tuple[str, set[str]]]) -> _Texts:
    """`texts` is not read if the index was kept."""

    def make() -> _Index:
        notes, said = zip(*texts, strict=True)
        having = defaultdict(list)
        for at, text in enumerate(said):
            for word in text:
                having[word].append(at)
        return list(notes), list(map(" ".join, said)), dict(having)

    return _Texts(cached(name, make))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
