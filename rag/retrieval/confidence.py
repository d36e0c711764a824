"""Whether a result is the user's problem.

Ranking compares threads with each other, and something always comes first. Confidence uses only
evidence with a scale of its own. A lead over the runner-up is no such evidence: in a small index,
any first result has one.
"""

import numpy as np

from rag.analysis.records import STATUS_RANKS, Part
from rag.results import Confidence
from rag.retrieval.candidates import Candidates, Scores
from rag.retrieval.generic_errors import named_words
from rag.retrieval.near_misses import is_near_miss
from rag.retrieval.overlap import Rarity, Wording
from rag.retrieval.query import Query
from rag.retrieval.signals import weighted_sum
from rag.retrieval.weights import Weights
from rag.tracebacks import Error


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
    query: Query, found: Candidates, signals: dict[str, Scores], rarity: Rarity, weights: Weights
) -> list[Confidence]:
    if query.error is None:
        cosines = found.cosine(query.context_vector, (Part.TITLE, Part.ERROR, Part.QUESTION))
        return [weights.question_thresholds.label(cosine) for cosine in cosines]
    if _says_too_little(query, query.error):
        return ["none"] * len(found.rows)
    values = evidence(query, found, signals, rarity)
    odds = np.exp(weighted_sum(values, weights.confidence))
    return [
        label(probability, generic, weights)
        for probability, generic in zip(odds / (1 + odds), values["only_generic"], strict=True)
    ]


def earned(
    confidence: Confidence, query: Query, found: Candidates, at: int, rarity: Rarity
) -> Confidence:
    """No `high` for a thread that nobody solved, or whose error differs in a name or a code."""
    if confidence != "high":
        return confidence
    if found.facts[at].status == STATUS_RANKS["unresolved"]:
        return "low"
    if query.error is None:
        return "high"
    wording = Wording(query.error_words, rarity)
    overlaps = [(wording.overlap(each.words), each.text) for each in found.statements[at]]
    closest = (text for overlap, text in overlaps if overlap == max(overlaps)[0])
    return "low" if all(is_near_miss(query.error.signature, text) for text in closest) else "high"


def label(probability: float, only_generic: bool, weights: Weights) -> Confidence:
    limits = weights.error_thresholds
    return limits.label(min(probability, limits.low) if only_generic else probability)


def _says_too_little(query: Query, error: Error) -> bool:
    """An exception that any program can raise, with no name, library or question to go on."""
    has_clue = query.library_words or query.headline_words or named_words(error)
    return query.is_generic and error.kind == "exception" and not has_clue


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
