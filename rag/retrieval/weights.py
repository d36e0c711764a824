"""The ranker's weights and thresholds. The same ones serve every forum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rag.results import Confidence


class Thresholds(NamedTuple):
    high: float
    low: float

    def label(self, value: float) -> Confidence:
        return "high" if value >= self.high else "low" if value >= self.low else "none"


@dataclass(frozen=True, slots=True)
class Weights:
    # Of the ranking signals, for a paste with an error in it and for a plain question.
    error: Mapping[str, float]
    question: Mapping[str, float]
    # Of the signals that read the best threads' answers, beside a score of about 1.
    answer: Mapping[str, float]
    # Of the agreement between a thread's fix and the first cause, beside a score of about 1.
    cause: float
    # Of each sign that a thread had that cause: its traceback allows it, and its fix is that one's.
    same_cause: float
    # Of the log-odds that a result for an error is relevant.
    confidence: Mapping[str, float]
    # On that probability.
    error_thresholds: Thresholds
    # On the cosine between a plain question and a thread's title or question.
    question_thresholds: Thresholds
    # The score from which a thread answers a question.
    answer_threshold: float


# eval/tune.py fits the weights, but those of the cause were chosen for fix@1, and the thresholds
# by reading.
FITTED = Weights(
    error={
        "error_words": 1.99,
        "error_phrases": 1.48,
        "same_error": 1.28,
        "error_meaning": 1.74,
        "reworded_error": 1.59,
        "reworded_meaning": 1.36,
        "dtypes": 1.12,
        "headline_words": 1.11,
        "context_words": 2.19,
        "title_words": 0.96,
        "context_meaning": 2.25,
        "fix_meaning": 1.42,
        "referrals": 1.08,
        "inbound_links": 0.91,
        "recency": 0.4,
    },
    question={
        "headline_words": 1.33,
        "context_words": 2.58,
        "title_words": 0.88,
        "context_meaning": 1.13,
        "fix_meaning": 1.05,
        "thread_meaning": 1.54,
        "answer_meaning": 4.75,
        "no_error": 0.49,
        "posts": 1.07,
        "referrals": 1.47,
        "inbound_links": 1.28,
        "recency": 0.27,
    },
    answer={"shared_apis": 0.32, "asked_apis": 0.09, "link_only": -0.05, "missing_word": -0.15},
    cause=0.1,
    same_cause=0.05,
    confidence={
        "bias": -4.3,
        "same_error": 1.8,
        "reworded_error": 2.57,
        "error_meaning": 1.43,
        "context_meaning": 1.95,
        "phrases_found": 1.64,
        "title_words": 0.48,
        "other_subject": -1.28,
        "only_generic": -0.23,
    },
    error_thresholds=Thresholds(high=0.5, low=0.12),
    question_thresholds=Thresholds(high=0.85, low=0.4),
    answer_threshold=0.5,
)
