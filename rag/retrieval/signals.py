"""The evidence for each candidate, as numbers of about 0 to 1. See docs/how-it-decides.md."""

from collections.abc import Mapping
from itertools import chain, repeat

import numpy as np

from rag.analysis.dtypes import agreement, named_dtypes
from rag.analysis.records import Part
from rag.retrieval.candidates import Candidates, Scores
from rag.retrieval.overlap import Rarity
from rag.retrieval.query import Query
from rag.retrieval.rewordings import Rewordings

_YEARS_TO_ONE = 3
# Added to a title's weight, so that one common word is no full match.
_SHORT_TITLE = 3.0
_LOG_COUNT_TO_ONE = 3
_STAND_INS, _LEAST_OVERLAP = 5, 0.5


def signals(
    query: Query, rewordings: Rewordings | None, found: Candidates, rarity: Rarity
) -> dict[str, Scores]:
    # BM25 has no scale of its own, so each counts as a share of the best.
    values = {name: scores / (scores.max() or 1) for name, scores in found.bm25.items()}
    values |= {
        "context_meaning": found.cosine(query.context_vector),
        "fix_meaning": found.cosine(query.context_vector, (Part.TITLE, Part.FIX)),
        "title_words": _title_covered(query, found, rarity),
        "referrals": np.log1p(found.referrals),
        "inbound_links": np.log1p([facts.inbound for facts in found.facts]) / _LOG_COUNT_TO_ONE,
        "recency": _recency(found),
    }
    if query.error:
        return values | _error_signals(query, rewordings, found, rarity)
    return values | _question_signals(query, found)


def weighted_sum(values: dict[str, Scores], weights: Mapping[str, float]) -> Scores:
    return np.asarray(np.sum([values[name] * weight for name, weight in weights.items()], axis=0))


def _question_signals(query: Query, found: Candidates) -> dict[str, Scores]:
    vectors = np.vstack([query.context_vector, found.gists()])
    learnt = found.answer_space.project(vectors)
    return {
        "thread_meaning": np.einsum("ij,j", vectors[1:], vectors[0]).astype(float),
        "answer_meaning": np.einsum("ij,j", learnt[1:], learnt[0]).astype(float),
        # Such a thread mends one person's program, and seldom answers a general question.
        "no_error": np.array([not each[0].is_error for each in found.statements], float),
        "posts": np.log1p([facts.posts for facts in found.facts]) / _LOG_COUNT_TO_ONE,
    }


def _error_signals(
    query: Query, rewordings: Rewordings | None, found: Candidates, rarity: Rarity
) -> dict[str, Scores]:
    asked = named_dtypes(query.error.signature if query.error else "")
    stated = [each for statements in found.statements for each in statements]
    counts = [len(statements) for statements in found.statements]
    starts = np.cumsum(counts) - counts
    wordings = [query.error_words, *(rewordings.words if rewordings else ())]
    own, *others = _overlaps(wordings, [each.words for each in stated], rarity)
    same = np.maximum.reduceat(own, starts)
    dtypes, reworded, reworded_meaning = np.zeros((3, len(found.rows)))
    if asked:
        agreed = [agreement(asked, each.dtypes) for each in stated]
        is_closest = np.isclose(own, np.repeat(same, counts))
        dtypes = np.maximum.reduceat(np.where(is_closest, agreed, -np.inf), starts)
    if rewordings:
        reworded = rewordings.belief * np.maximum.reduceat(np.max(others, axis=0), starts)
        # Other wordings count less when a thread has the user's own wording.
        need = 2 * (1 - same.max()) * rewordings.belief
        reworded_meaning = need * _near_the_best(reworded, found)
    return {
        "same_error": same,
        "error_meaning": found.cosine(query.error_vector),
        "reworded_error": np.maximum(reworded - same, 0),
        "reworded_meaning": reworded_meaning,
        "dtypes": dtypes,
    }


def _overlaps(wordings: list[frozenset[str]], texts: list[list[str]], rarity: Rarity) -> Scores:
    """`Wording.overlap` of each wording with each text, as one product of matrices."""
    vocabulary = sorted(frozenset().union(*wordings))
    column = {word: at for at, word in enumerate(vocabulary)}
    asked = np.array([[rarity(word) * (word in each) for word in vocabulary] for each in wordings])
    said = list(chain.from_iterable(texts))
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    # The last row takes the words that no wording has.
    has = np.zeros((len(vocabulary) + 1, len(texts)))
    has[list(map(column.get, said, repeat(-1))), owners] = 1
    weights = np.bincount(owners, list(map(rarity, said)), len(texts))
    scale = np.sqrt(np.outer(asked.sum(axis=1), weights))
    return np.asarray(np.einsum("ij,jk", asked, has[:-1]) / np.where(scale > 0, scale, 1))


def _near_the_best(overlaps: Scores, found: Candidates) -> Scores:
    """The errors of the threads that have a wording stand in for it, so none has to be embedded."""
    best = np.argsort(-overlaps, kind="stable")[:_STAND_INS]
    best = best[overlaps[best] >= _LEAST_OVERLAP]
    stated = np.isin(found.owners, best) & (found.parts == Part.ERROR)
    return found.cosine(found.vectors[stated]) if stated.any() else np.zeros(len(overlaps))


def _title_covered(query: Query, found: Candidates, rarity: Rarity) -> Scores:
    said = query.error_words.union(query.context_words)
    titles = (statements[-1].words for statements in found.statements)
    return np.array(
        [
            sum(map(rarity, filter(said.__contains__, title)))
            / sum(map(rarity, title), _SHORT_TITLE)
            for title in titles
        ]
    )


def _recency(found: Candidates) -> Scores:
    """Against the other candidates. An undated thread is neither new nor old."""
    years = np.array([facts.year or np.nan for facts in found.facts])
    if np.isnan(years).all():
        return np.zeros(len(years))
    newer: Scores = (years - np.nanmean(years)) / _YEARS_TO_ONE
    return np.where(np.isnan(newer), 0.0, newer.clip(-1, 1))
