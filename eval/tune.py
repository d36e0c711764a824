"""Fits the ranking and confidence weights, and prints the cross-validated ablation.

    python eval/tune.py SET INDEX [SET INDEX ...]

A set with `before` needs an index built with `--until` that date.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rejected_signals import REJECTED, rejected_signals
from scipy.optimize import minimize

from rag.analysis.records import STATUS_RANKS, Part
from rag.diagnosis.diagnose import diagnose
from rag.embedding.loading import query_embedder
from rag.evidence.failure import gather_evidence
from rag.retrieval.backing import agreement
from rag.retrieval.candidates import Candidates, Scores, gather
from rag.retrieval.cards import card
from rag.retrieval.confidence import evidence, label
from rag.retrieval.corpus import rewordings_of
from rag.retrieval.notes.note_results import related_notes
from rag.retrieval.query import prepare
from rag.retrieval.signals import signals
from rag.retrieval.weights import FITTED
from rag.store.snapshot import Snapshot
from rag.tracebacks import Paste, parse

FOLDS, REPEATS = 5, 3
# Errors and plain questions have weights of their own, pulled towards zero and towards each other.
SHRINK, TIE = 0.002, 0.001
# Keeps the loss finite when no relevant thread was nominated.
LEAST_SHARE = 0.001
# Every result shown gets a confidence, but the first one's is the answer's.
WEIGHT_BY_RANK = (1.0, 0.4, 0.4)
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
GROUPS = {
    "the error's words": ["error_words"],
    "its two-word phrases": ["error_phrases"],
    "overlap with the thread's errors": ["same_error"],
    "the error's vector": ["error_meaning"],
    "rewordings": ["reworded_error", "reworded_meaning"],
    "dtypes": ["dtypes"],
    "the first line's words": ["headline_words"],
    "the context's words": ["context_words"],
    "the title's words": ["title_words"],
    "the context's vector": ["context_meaning"],
    "the fix's vector": ["fix_meaning"],
    "the whole thread's vector": ["thread_meaning"],
    "the learnt answer space": ["answer_meaning"],
    "whether the thread has an error": ["no_error"],
    "the count of posts": ["posts"],
    "links from similar questions": ["referrals"],
    "the count of inbound links": ["inbound_links"],
    "recency": ["recency"],
    "the first cause's words": ["cause_words"],
}
SIGNALS = [name for group in GROUPS.values() for name in group]
VARIANTS = ("the parser", "the failing line and library frames", "errors quoted in replies")


@dataclass(frozen=True, slots=True)
class Case:
    set_name: str
    has_error: bool
    values: dict[str, Scores]
    evidence: dict[str, Scores]
    grades: Scores
    ideal: list[int]

    def matrix(self, names: Sequence[str]) -> Scores:
        """The error's columns, then the plain question's; one half is zero."""
        own = np.stack([self.values.get(name, 0 * self.grades) for name in names], axis=1)
        return np.hstack([own, 0 * own] if self.has_error else [0 * own, own])


def cases(folder: Path, index: Snapshot, without: str | None = None) -> Iterator[Case]:
    embedder = query_embedder(index.manifest.recipe.model)
    labels: dict[str, dict[int | None, int]] = defaultdict(dict)
    for line in (folder / "qrels.txt").read_text().splitlines():
        query_id, _, thread_id, grade = line.split()
        labels[query_id][index.entries.row_at(thread_id)] = int(grade)
    for line in (folder / "queries.jsonl").read_text(encoding="utf-8").splitlines():
        asked = json.loads(line)
        paste, findings = _paste(asked["text"], without), diagnose(gather_evidence(asked["text"]))
        query = prepare(paste, embedder)
        notes = related_notes(paste, findings, 1) if query.error else []
        rewordings = rewordings_of(notes[0]) if notes else None
        found = gather(index, query, rewordings, 10, STATUS_RANKS[asked.get("status", "likely")])
        assert found is not None
        found = _without_reply_errors(found) if without == VARIANTS[2] else found
        values = signals(query, rewordings, found, index.keywords.rarity)
        if without != VARIANTS[0] and findings:
            cards = (card(index, row) for row in found.rows)
            agreed = [agreement(findings[0], each, index.keywords.rarity) for each in cards]
            values["cause_words"] = np.array(agreed)
        if without is None:
            values |= rejected_signals(index, query, found, values)
        graded = labels[asked["id"]]
        yield Case(
            folder.name,
            query.error is not None,
            values,
            evidence(query, found, values, index.keywords.rarity) if query.error else {},
            np.array([graded.get(row, 0) for row in found.rows], float),
            sorted(graded.values(), reverse=True)[:10],
        )


def _paste(text: str, without: str | None) -> Paste:
    paste = parse(text)
    if without == VARIANTS[0]:
        return Paste(None, (), text, "", text)
    if without == VARIANTS[1] and paste.error:
        return replace(paste, error=replace(paste.error, frames=(), failing_line=None))
    return paste


def _without_reply_errors(found: Candidates) -> Candidates:
    kept = found.parts != Part.REPLY_ERROR
    return replace(
        found, vectors=found.vectors[kept], owners=found.owners[kept], parts=found.parts[kept]
    )


def fit(training: Sequence[Case], names: Sequence[str]) -> Scores:
    """Listwise softmax regression with weights of zero or more."""
    usable = [case for case in training if case.grades.any()]
    matrix = np.concatenate([case.matrix(names) for case in usable])
    owner = np.repeat(np.arange(len(usable)), [len(case.grades) for case in usable])
    wanted = np.concatenate([case.grades**2 / (case.grades**2).sum() for case in usable])

    def loss(weights: Scores) -> tuple[float, Scores]:
        odds = np.exp(matrix @ weights)
        shares = odds / np.bincount(owner, odds)[owner]
        gap = weights - np.roll(weights, len(names))
        penalty = SHRINK / 2 * weights @ weights + TIE / 2 * gap @ gap
        slope = matrix.T @ (shares - wanted) / len(usable) + SHRINK * weights + 2 * TIE * gap
        return -wanted @ np.log(shares) / len(usable) + penalty, slope

    start = np.ones(2 * len(names))
    return np.asarray(minimize(loss, start, jac=True, bounds=[(0, 20)] * len(start)).x)


def held_out_scores(everything: Sequence[Case], names: Sequence[str], seed: int) -> list[Scores]:
    folds = np.random.default_rng(seed).permutation(len(everything)) % FOLDS
    weights = [
        fit([case for case, own in zip(everything, folds, strict=True) if own != fold], names)
        for fold in range(FOLDS)
    ]
    return [
        case.matrix(names) @ weights[fold] for case, fold in zip(everything, folds, strict=True)
    ]


def table_row(title: str, everything: Sequence[Case], runs: Sequence[Sequence[Scores]]) -> str:
    """For each set: nDCG@10, hit@1, fix@1, and the log-loss, which is the least noisy."""
    measured = defaultdict(list)
    for run in runs:
        for case, scores in zip(everything, run, strict=True):
            if case.ideal:
                top = case.grades[np.argsort(-scores)[:10]]
                ndcg = top @ DISCOUNTS[: len(top)] / (case.ideal @ DISCOUNTS[: len(case.ideal)])
                odds = np.exp(scores)
                share = odds[case.grades > 0].sum() / odds.sum()
                fixed = top[0] > 1 if case.ideal[0] > 1 else np.nan
                loss = -np.log(share + LEAST_SHARE)
                measured[case.set_name].append((ndcg, top[0] > 0, fixed, loss))
    columns = (column for rows in measured.values() for column in np.transpose(rows))
    cells = [f"{np.nanmean(column):.3f}" for column in columns if not np.isnan(column).all()]
    return f"| {title} | {' | '.join(cells)} |"


def cross_validated(title: str, everything: Sequence[Case], names: Sequence[str]) -> None:
    runs = [held_out_scores(everything, names, seed) for seed in range(REPEATS)]
    print(table_row(title, everything, runs), flush=True)


def fit_confidence(ranked: Sequence[tuple[Case, Sequence[int]]]) -> dict[str, float]:
    """Logistic regression on each query's first results."""
    names = list(ranked[0][0].evidence)
    shown = [(case, at) for case, best in ranked for at in best]
    matrix = np.array([[case.evidence[name][at] for name in names] for case, at in shown])
    signs = np.array([1 if case.grades[at] else -1 for case, at in shown])
    importance = np.tile(WEIGHT_BY_RANK, len(ranked)) / len(ranked)

    def loss(weights: Scores) -> float:
        misfit = importance @ np.logaddexp(0, -signs * (matrix @ weights))
        return float(misfit + SHRINK / 2 * weights[1:] @ weights[1:])

    return dict(zip(names, minimize(loss, np.zeros(len(names))).x.round(2).tolist(), strict=True))


def report_confidence(everything: Sequence[Case]) -> None:
    run = held_out_scores(everything, SIGNALS, 0)
    # Only a set that has unanswerable queries shows what a non-match looks like.
    pooled = {case.set_name for case in everything if not case.ideal}
    ranked = [
        (case, np.argsort(-scores)[: len(WEIGHT_BY_RANK)].tolist())
        for case, scores in zip(everything, run, strict=True)
        if case.has_error and case.set_name in pooled
    ]
    print(f"confidence={fit_confidence(ranked)}")
    high = []
    for fold in range(FOLDS):
        weights = fit_confidence([each for at, each in enumerate(ranked) if at % FOLDS != fold])
        for case, (at, *_) in ranked[fold::FOLDS]:
            odds = np.exp(sum(case.evidence[name][at] * w for name, w in weights.items()))
            if label(odds / (1 + odds), case.evidence["only_generic"][at], FITTED) == "high":
                high.append(case.grades[at] > 0)
    answerable = sum(bool(case.ideal) for case, _ in ranked)
    print(f"Held out, `high` is right {np.mean(high):.3f} of the time,", end=" ")
    print(f"and answers {sum(high) / answerable:.3f} of the answerable queries.")


def main(arguments: Sequence[str]) -> None:
    pairs = zip(arguments[::2], arguments[1::2], strict=True)
    sets = [(Path(folder), Snapshot.open(Path(index))) for folder, index in pairs]

    def load(without: str | None = None) -> list[Case]:
        return [case for folder, index in sets for case in cases(folder, index, without)]

    everything = load()
    halves = np.split(fit(everything, SIGNALS).round(2), 2)
    for title, has_error, half in zip(("error", "question"), (True, False), halves, strict=True):
        alike = [case for case in everything if case.has_error == has_error]
        used = {
            name: float(weight)
            for name, weight in zip(SIGNALS, half, strict=True)
            if weight and any(name in case.values and case.values[name].any() for case in alike)
        }
        if agreed := used.pop("cause_words", 0):
            print(f"{title} cause={agreed / sum(used.values()):.2f}")
        print(f"{title}={used}")
    report_confidence(everything)
    cross_validated("The ranker", everything, SIGNALS)
    equal = [case.matrix(SIGNALS).sum(axis=1) for case in everything]
    print(table_row("Equal weights", everything, [equal]))
    for title, group in GROUPS.items():
        cross_validated(f"Without {title}", everything, [n for n in SIGNALS if n not in group])
    for title, name in REJECTED.items():
        cross_validated(f"With {title}", everything, [*SIGNALS, name])
    for title in VARIANTS:
        cross_validated(f"Without {title}", load(title), SIGNALS)


if __name__ == "__main__":
    main(sys.argv[1:])
