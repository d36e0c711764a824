"""A run's figures. `to_dict()` gives what `--json` prints; the table and the page show the same."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np

from rag.core.version import __version__
from rag.evaluation.causes import CauseReport, first_cause_text, holds_fix
from rag.evaluation.metrics import (
    FIX_AT_1,
    FIX_GRADE,
    METRICS,
    NDCG,
    Share,
    first_relevant,
    recall_curve,
    root_error_found,
    scores,
)
from rag.evaluation.query_set import LabelledQuery, SetOrigin, trec_id
from rag.evaluation.run import PRODUCT, Outcome, Run, SearchedIndex
from rag.evaluation.summaries import SummaryReport
from rag.evaluation.uncertainty import Estimate, ScoreMatrix, bootstrap, paired_p_values
from rag.results import Confidence
from rag.tracebacks import parse

# Not a system: the labels that can be reached, in the best order.
BEST = "best_possible"


@dataclass(frozen=True, slots=True)
class SetFacts:
    name: str
    origin: SetOrigin
    labels: int
    labels_missing: int
    labels_below_status: int


@dataclass(frozen=True, slots=True)
class SystemScores:
    metrics: dict[str, Estimate]
    recall_curve: list[float]
    # For a baseline: how likely its difference from rag is by chance.
    p_values: dict[str, float] | None


@dataclass(frozen=True, slots=True)
class Group:
    queries: int
    answerable: int
    # Empty if no query is answerable.
    systems: dict[str, SystemScores]


@dataclass(frozen=True, slots=True)
class ConfidenceQuality:
    labels: dict[str, int]
    right_when_high: Share
    answerable_right_and_high: Share
    high_when_unanswerable: Share
    high_when_out_of_domain: Share


@dataclass(frozen=True, slots=True)
class QueryScores:
    id: str
    kind: str
    confidence: Confidence
    first_relevant: int | None
    # None if the query has no answer.
    ndcg: float | None
    # None if the query names no error.
    root_error_found: bool | None


@dataclass(frozen=True, slots=True)
class SetReport:
    version: str
    set: SetFacts
    corpora: list[SearchedIndex]
    overall: Group
    kinds: dict[str, Group]
    confidence: ConfidenceQuality
    root_error_found: Share
    # Of the queries with `accept`.
    answer_holds_fix: Share
    # Of the threads that back a first cause, and of the queries whose fix some thread has.
    listed_with_fix: Share
    fix_is_listed: Share
    latency_ms: dict[str, float]
    queries: list[QueryScores]
    summaries: SummaryReport | None = None
    # With no set and no index: the project's own diagnosed failures.
    causes: CauseReport | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def make_report(run: Run) -> SetReport:
    outcomes = run.outcomes
    rows = [_query_scores(outcome) for outcome in outcomes]
    by_kind: dict[str, list[Outcome]] = {}
    for row, outcome in zip(rows, outcomes, strict=True):
        by_kind.setdefault(row.kind, []).append(outcome)
    largest_first = sorted(by_kind, key=lambda kind: (-len(by_kind[kind]), kind))
    times = np.percentile([1000 * outcome.seconds for outcome in outcomes], [50, 95, 100])
    # With no index there is no thread to list, and a plain question's cause is itself a thread.
    lists_threads = run.corpora[0].path and any(each.answer.error for each in outcomes)
    return SetReport(
        version=__version__,
        set=_set_facts(run),
        corpora=run.corpora,
        overall=_group(outcomes),
        kinds={kind: _group(by_kind[kind]) for kind in largest_first},
        confidence=_confidence(outcomes),
        root_error_found=Share.true_in(row.root_error_found for row in rows),
        answer_holds_fix=Share.true_in(
            holds_fix(each.query.accept, first_cause_text(each.answer)) for each in outcomes
        ),
        listed_with_fix=Share.true_in(has for each in outcomes for has in _listed_with_fix(each)),
        fix_is_listed=Share.true_in(
            any(_listed_with_fix(each))
            for each in outcomes
            if lists_threads and any(label.grade >= FIX_GRADE for label in each.labels)
        ),
        latency_ms=dict(zip(("median", "p95", "max"), times.round(1).tolist(), strict=True)),
        queries=rows,
    )


def _listed_with_fix(outcome: Outcome) -> list[bool]:
    """A cause that is quoted from a thread is that thread, and is not backed by it."""
    backed = (each for each in outcome.answer.causes[:1] if each.origin != "thread")
    listed = (trec_id(name) for cause in backed for name in cause.threads)
    return [outcome.grades.get(name, 0) >= FIX_GRADE for name in listed]


def _set_facts(run: Run) -> SetFacts:
    labels = [label for outcome in run.outcomes for label in outcome.labels]
    missing = sum(label.title is None for label in labels)
    below_status = sum(not label.reachable for label in labels) - missing
    return SetFacts(run.query_set.name, run.query_set.origin, len(labels), missing, below_status)


def _group(outcomes: Sequence[Outcome]) -> Group:
    answerable = [outcome for outcome in outcomes if outcome.labels]
    systems: dict[str, SystemScores] = {}
    tables: dict[str, dict[tuple[str, ...], ScoreMatrix]] = {}
    for name in (*answerable[0].rankings, BEST) if answerable else ():
        cases = [(_ranking(outcome, name), outcome.grades) for outcome in answerable]
        scored = [scores(*case) for case in cases]
        fixed = [
            [float(bool(ranking) and grades.get(ranking[0], 0) >= FIX_GRADE)]
            for ranking, grades in cases
            if max(grades.values()) >= FIX_GRADE
        ]
        tables[name] = {
            METRICS: np.array([[line[metric] for metric in METRICS] for line in scored])
        }
        if fixed:
            tables[name][FIX_AT_1,] = np.array(fixed)
        estimates: dict[str, Estimate] = {}
        p_values: dict[str, float] = {}
        for metrics, table in tables[name].items():
            estimates.update(zip(metrics, bootstrap(table), strict=True))
            if name not in (PRODUCT, BEST):
                tested = paired_p_values(tables[PRODUCT][metrics], table)
                p_values.update(zip(metrics, tested, strict=True))
        order = (*METRICS[:2], FIX_AT_1, *METRICS[2:])
        systems[name] = SystemScores(
            {metric: estimates[metric] for metric in order if metric in estimates},
            np.mean([recall_curve(*case) for case in cases], axis=0).round(4).tolist(),
            p_values or None,
        )
    return Group(len(outcomes), len(answerable), systems)


def _ranking(outcome: Outcome, system: str) -> list[str]:
    if system == BEST:
        return [label.id for label in outcome.labels if label.reachable]
    return outcome.rankings[system]


def _confidence(outcomes: Sequence[Outcome]) -> ConfidenceQuality:
    def high(outcome: Outcome) -> bool:
        return outcome.confidence == "high"

    def right(outcome: Outcome) -> bool:
        return first_relevant(outcome.rankings[PRODUCT], outcome.grades) == 1

    given = [outcome.confidence for outcome in outcomes]
    return ConfidenceQuality(
        labels={label: given.count(label) for label in get_args(Confidence)},
        right_when_high=Share.true_in(right(o) for o in outcomes if high(o)),
        answerable_right_and_high=Share.true_in(right(o) and high(o) for o in outcomes if o.labels),
        high_when_unanswerable=Share.true_in(high(o) for o in outcomes if not o.labels),
        high_when_out_of_domain=Share.true_in(high(o) for o in outcomes if not o.query.in_domain),
    )


def _query_scores(outcome: Outcome) -> QueryScores:
    ranking, grades = outcome.rankings[PRODUCT], outcome.grades
    return QueryScores(
        id=outcome.query.id,
        kind=_kind(outcome.query),
        confidence=outcome.confidence,
        first_relevant=first_relevant(ranking, grades),
        ndcg=round(scores(ranking, grades)[NDCG], 4) if grades else None,
        root_error_found=root_error_found(outcome.query.error, outcome.answer.error),
    )


def _kind(query: LabelledQuery) -> str:
    if query.kind:
        return query.kind
    error = parse(query.text).error
    return "question" if error is None else "traceback" if error.frames else "error only"
