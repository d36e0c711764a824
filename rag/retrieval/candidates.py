"""The few hundred threads worth scoring, with what the index knows of each."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rag.analysis.records import ErrorStatement, Part, ThreadFacts
from rag.analysis.words import Term
from rag.embedding.base import Vectors, normalised
from rag.retrieval.query import Query
from rag.retrieval.rewordings import Rewordings
from rag.store.answer_space import AnswerSpace
from rag.store.snapshot import Snapshot

Scores = NDArray[np.float64]
_DEPTH = 40
_VECTORS_A_THREAD = 2
# The rarest words carry nearly all of a BM25 score, and cost the least to look up.
_MOST_WORDS = 48
# The lookups that nominate threads. The others only score them.
_NOMINATING = ("error_words", "headline_words", "context_words")
_NEIGHBOUR_HALF_RANK = 5


@dataclass(frozen=True, slots=True)
class Candidates:
    """Lists and arrays have one item a thread, but for those that describe `vectors`."""

    rows: list[int]
    facts: Sequence[ThreadFacts]
    statements: Sequence[list[ErrorStatement]]
    bm25: dict[str, Scores]
    # Votes from similar threads that link here.
    referrals: Scores
    vectors: Vectors
    owners: NDArray[np.int64]
    parts: NDArray[np.uint8]
    answer_space: AnswerSpace

    def cosine(self, queries: Vectors, parts: Iterable[Part] = Part) -> Scores:
        """For each thread, the best cosine between any query and any of these parts."""
        # Not `@`: BLAS would wake its threads, which spin and take the cores from the model.
        cosines = np.einsum("ij,kj->ki", self.vectors, np.atleast_2d(queries)).max(axis=0)
        wanted = self._is_of(parts)
        best = np.zeros(len(self.rows))
        np.maximum.at(best, self.owners[wanted], cosines[wanted].astype(best.dtype))
        return best

    def gists(self) -> Vectors:
        """One vector a thread: the mean of its title, its question and its answer."""
        wanted = self._is_of((Part.TITLE, Part.QUESTION, Part.FIX))
        starts = np.searchsorted(self.owners[wanted], np.arange(len(self.rows)))
        return normalised(np.add.reduceat(self.vectors[wanted], starts))

    def _is_of(self, parts: Iterable[Part]) -> NDArray[np.bool_]:
        return np.asarray(sum(1 << part for part in parts) >> self.parts & 1, bool)


def gather(
    index: Snapshot, query: Query, rewordings: Rewordings | None, k: int, least_status: int
) -> Candidates | None:
    k = min(k, len(index.keywords))
    keywords, depth = index.keywords, max(k, _DEPTH)
    terms: dict[str, Collection[Term]] = {
        "error_words": sorted(query.error_words),
        "error_phrases": query.error_phrases,
        "library_words": query.library_words if query.is_generic else [],
        "subject": query.subject,
        "headline_words": keywords.top_terms(query.headline_words, _MOST_WORDS),
    }
    lookups = {name: keywords.query(listed) for name, listed in terms.items() if listed}
    lookups["context_words"] = keywords.weighted_query(
        keywords.top_terms(query.context_words, _MOST_WORDS)
    )
    allowed = keywords.with_status(least_status)
    by_words = {
        name: keywords.search(lookups[name], depth, allowed)
        for name in _NOMINATING
        if name in lookups
    }
    if rewordings:
        reworded = keywords.top_terms(rewordings.all_words(), _MOST_WORDS)
        by_words["reworded"] = keywords.search(keywords.weighted_query(reworded), depth, allowed)
    probes = [query.context_vector, query.error_vector] if query.error else [query.context_vector]
    by_meaning = index.vectors.nearest_rows(
        np.stack(probes), depth * _VECTORS_A_THREAD, least_status
    )

    # A question that was sent elsewhere is seldom solved itself, so these ignore the status.
    main = "error_words" if "error_words" in lookups else "context_words"
    similar = keywords.search(lookups[main], depth) if least_status else by_words[main]
    referrals = _referrals(index, [list(similar), by_meaning[0]], least_status)

    rows = sorted(set(referrals).union(*by_words.values(), *by_meaning))
    if len(rows) < k:  # One long thread can own all of the nearest vectors.
        rows = sorted({*rows, *index.entries.first_rows(k, least_status)})
    if not rows:
        return None
    among = keywords.among(rows)
    scored: dict[str, dict[int, float]] = {name: {} for name in terms}
    scored |= {name: keywords.search(lookup, len(rows), among) for name, lookup in lookups.items()}
    positions, owners = index.vectors.positions_of(np.array(rows))
    facts, statements = zip(*map(index.entries.scored_by, rows), strict=True)
    return Candidates(
        rows=rows,
        facts=facts,
        statements=statements,
        bm25={
            name: np.array([hits.get(row, 0.0) for row in rows]) for name, hits in scored.items()
        },
        referrals=np.array([referrals.get(row, 0.0) for row in rows]),
        vectors=index.vectors.at(positions),
        owners=owners,
        parts=index.vectors.passages["part"][positions],
        answer_space=index.answer_space,
    )


def _referrals(index: Snapshot, rankings: list[list[int]], least_status: int) -> dict[int, float]:
    """People answer a repeated question with a link, so similar threads vote for their targets."""
    strength: dict[int, float] = {}
    for ranking in rankings:
        for rank, row in enumerate(ranking):
            strength[row] = strength.get(row, 0.0) + _NEIGHBOUR_HALF_RANK / (
                _NEIGHBOUR_HALF_RANK + rank
            )
    votes: dict[int, float] = {}
    for source, target in index.entries.links_from(list(strength), least_status):
        votes[target] = votes.get(target, 0.0) + strength[source]
    return votes
