"""Whether a result is the user's problem.

Ranking compares threads with each other, and something always comes first. Confidence uses only
evidence with a scale of its own. A lead over the runner-up is no such evidence: in a small index,
any first result has one.
"""

import numpy as np

from rag.index.records import Part
from rag.index.snapshot import Snapshot
from rag.results import Confidence
from rag.retrieval.candidates import Candidates, Scores
from rag.retrieval.generic_errors import named_words
from rag.retrieval.overlap import Rarity
from rag.retrieval.query import Query
from rag.retrieval.signals import weighted_sum
from rag.retrieval.weights import CONFIDENCE_WEIGHTS

# Probabilities of being relevant, for an error.
_HIGH, _LOW = 0.5, 0.12
# Cosines with the title or the question, for a plain question.
_SAME_QUESTION, _RELATED_QUESTION = 0.85, 0.5
_NO_SUCH_ERROR = 0.5


def evidence(
    query: Query, found: Candidates, signals: dict[str, Scores], rarity: Rarity
) -> dict[str, Scores]:
    attainable = sum(rarity(word) for phrase in query.error_phrases for word in phrase)
    return {
        "bias": np.ones(len(found.rows)),
        "same_error": signals["same_error"],
        "reworded_error": signals["reworded_error"],
        "error_meaning": signals["error_meaning"],
        "context_meaning": signals["context_meaning"],
        "phrases_found": np.minimum(found.bm25["error_phrases"] / (attainable or 1), 1),
        "title_words": signals["title_words"],
        "other_subject": np.where(found.bm25["subject"] > 0, 0.0, query.is_generic),
        "only_generic": _only_generic(query, found),
    }


def confidences(
    query: Query, found: Candidates, signals: dict[str, Scores], rarity: Rarity
) -> list[Confidence]:
    if query.error is None:
        cosines = found.cosine(query.context_vector, (Part.TITLE, Part.ERROR, Part.QUESTION))
        return [_label(cosine, _SAME_QUESTION, _RELATED_QUESTION) for cosine in cosines]
    values = evidence(query, found, signals, rarity)
    odds = np.exp(weighted_sum(values, CONFIDENCE_WEIGHTS))
    return list(map(label, odds / (1 + odds), values["only_generic"]))


def could_be_high(query: Query, index: Snapshot) -> bool:
    """A quick no, which spares a search whose only use is a `high` result."""
    ((nearest,),) = index.vectors.nearest(query.error_vector[None], 1, 0)
    cosine = index.vectors.at(nearest) @ query.error_vector
    return bool(cosine >= (_NO_SUCH_ERROR if query.error else _SAME_QUESTION))


def label(probability: float, only_generic: bool) -> Confidence:
    return _label(min(probability, _LOW) if only_generic else probability, _HIGH, _LOW)


def _only_generic(query: Query, found: Candidates) -> Scores:
    """A generic error is the same problem only if it is about the same library or name."""
    if query.error is None or not query.is_generic:
        return np.zeros(len(found.rows))
    names = named_words(query.error)
    same_name = [
        any(name.issubset(each.words) for each in statements for name in names)
        for statements in found.statements
    ]
    return np.where(np.logical_or(same_name, found.bm25["library_words"] > 0), 0.0, 1.0)


def _label(value: float, high: float, low: float) -> Confidence:
    return "high" if value >= high else "low" if value >= low else "none"
