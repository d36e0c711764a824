"""Puts every query to every system, on the index as it stood at the query's date."""

import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rag.analysis.records import STATUS_RANKS
from rag.assistant import open_assistant
from rag.core.progress import Progress, silent
from rag.core.settings import Settings
from rag.embedding.models import DEFAULT_MODEL
from rag.errors import RagError
from rag.evaluation.baselines import run_baselines
from rag.evaluation.held_out import day_of, held_out_set
from rag.evaluation.metrics import DEPTH
from rag.evaluation.notes_index import index_notes
from rag.evaluation.query_set import Grades, LabelledQuery, QuerySet, builtin_set, read_set, trec_id
from rag.indexing.build import cut_copy
from rag.indexing.opening import open_index
from rag.results import Answer, Confidence
from rag.rules.builtin import listings
from rag.store.snapshot import Snapshot

log = logging.getLogger(__name__)
PRODUCT = "rag"
# A query that matches nothing. It loads the model and the notes before anything is timed.
_WARM_UP = "zqxj"


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    grade: int
    # None if the index lacks the thread.
    title: str | None
    # Whether the thread is there, with the status that the query asks for.
    reachable: bool
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    query: LabelledQuery
    # Best first.
    labels: list[Label]
    answer: Answer
    seconds: float
    # Each system's thread ids, the product's first.
    rankings: dict[str, list[str]]

    @property
    def confidence(self) -> Confidence:
        """That of the first result, since the labels are about threads."""
        return self.answer.results[0].confidence if self.answer.results else "none"

    @property
    def grades(self) -> Grades:
        return {label.id: label.grade for label in self.labels}


@dataclass(frozen=True, slots=True)
class SearchedIndex:
    """The index that a group of queries searched. The built-in notes have no path."""

    path: str | None
    model: str
    before: str | None
    threads: int
    # No cut by date can leave these out. None if there is no cut.
    undated_threads: int | None


@dataclass(frozen=True, slots=True)
class Run:
    query_set: QuerySet
    corpora: list[SearchedIndex]
    outcomes: list[Outcome]


def choose_set(settings: Settings, folder: Path | None) -> QuerySet:
    if folder:
        return read_set(folder)
    index = open_index(settings)
    return held_out_set(index) if index else builtin_set()


def run_set(
    settings: Settings, query_set: QuerySet, *, baselines: bool = True, progress: Progress = silent
) -> Run:
    by_date: dict[str | None, list[LabelledQuery]] = {}
    for query in query_set.queries:
        by_date.setdefault(query.before, []).append(query)
    whole = open_index(settings)
    if whole and len(by_date) > 1:
        log.warning("The set has %d `before` dates; each takes its own index.", len(by_date))
    corpora = []
    outcomes: dict[str, Outcome] = {}
    for before, queries in by_date.items():
        with _as_of(settings, whole, before, progress) as (then, index):
            corpora.append(_corpus(index, settings.index, before))
            asked = _ask(then, index, queries, query_set, progress)
            if baselines and query_set.grades:
                asked = _with_baselines(asked, then, index, progress)
            outcomes |= {outcome.query.id: outcome for outcome in asked}
    run = Run(query_set, corpora, [outcomes[query.id] for query in query_set.queries])
    _warn_of_missing_labels(run)
    return run


@contextmanager
def _as_of(
    settings: Settings, whole: Snapshot | None, before: str | None, progress: Progress
) -> Iterator[tuple[Settings, Snapshot | None]]:
    """Filtering results would not do: later posts also shape statuses, links and word counts."""
    if whole is None:
        yield settings, None
    elif before is None or ((until := whole.manifest.recipe.until) and until <= before):
        yield settings, whole
    else:
        if all((day := day_of(thread)) and str(day) >= before for thread in whole.store):
            raise RagError(
                f"The set asks for threads from before {before}, and the index has none. "
                "Check the set's `before`, and that this is its index."
            )
        log.info("Making a temporary index of what was posted before %s.", before)
        with tempfile.TemporaryDirectory(prefix="rag-eval-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            cut_copy(settings, before, folder, progress)
            yield replace(settings, index=folder, index_is_default=False), Snapshot.open(folder)


def _corpus(index: Snapshot | None, path: Path, before: str | None) -> SearchedIndex:
    if index is None:
        notes = len(listings())
        return SearchedIndex(None, DEFAULT_MODEL.name, before, notes, notes if before else None)
    manifest = index.manifest
    return SearchedIndex(
        path=str(path),
        model=manifest.recipe.model.name,
        before=before,
        threads=manifest.counts["threads"],
        undated_threads=sum(day_of(thread) is None for thread in index.store) if before else None,
    )


def _ask(
    settings: Settings,
    index: Snapshot | None,
    queries: Sequence[LabelledQuery],
    query_set: QuerySet,
    progress: Progress,
) -> list[Outcome]:
    assistant, outcomes = open_assistant(settings), []
    assistant.ask(_WARM_UP)
    with progress("Asking", len(queries)) as advance:
        for query in queries:
            started = time.perf_counter()
            answer = assistant.ask(query.text, DEPTH, query.status)
            seconds = time.perf_counter() - started
            labels = _labels(
                index, query_set.grades.get(query.id, {}), _least_status(query, settings)
            )
            ranking = [trec_id(result.id) for result in answer.results]
            outcomes.append(Outcome(query, labels, answer, seconds, {PRODUCT: ranking}))
            advance(1)
    return outcomes


def _with_baselines(
    outcomes: Sequence[Outcome], settings: Settings, index: Snapshot | None, progress: Progress
) -> list[Outcome]:
    if index is None:
        log.info("Making a temporary index of the built-in notes, for the baselines.")
        with tempfile.TemporaryDirectory(prefix="rag-eval-", ignore_cleanup_errors=True) as name:
            notes = index_notes(Path(name), settings, progress)
            return _with_baselines(outcomes, settings, notes, progress)
    texts = [outcome.query.text for outcome in outcomes]
    least_statuses = [_least_status(outcome.query, settings) for outcome in outcomes]
    found = run_baselines(index, settings, texts, least_statuses, progress)
    return [
        replace(
            outcome,
            rankings=outcome.rankings
            | {name: list(map(trec_id, found[name][at][:DEPTH])) for name in found},
        )
        for at, outcome in enumerate(outcomes)
    ]


def _least_status(query: LabelledQuery, settings: Settings) -> int:
    return STATUS_RANKS[query.status or settings.status]


def _labels(index: Snapshot | None, grades: Grades, least_status: int) -> list[Label]:
    labels = []
    for label, grade in sorted(grades.items(), key=lambda pair: -pair[1]):
        if index is None:
            note = listings().get(label)
            labels.append(Label(label, grade, note.title if note else None, note is not None))
            continue
        entry = index.entries.entry(label) or index.entries.entry(label.replace("%20", " "))
        thread = index.thread(entry.id) if entry else None
        reachable = entry is not None and entry.status >= least_status
        title, url = (thread.title, thread.url) if thread else (None, None)
        labels.append(Label(label, grade, title, reachable, url))
    return labels


def _warn_of_missing_labels(run: Run) -> None:
    labels = [label for outcome in run.outcomes for label in outcome.labels]
    if missing := [label.id for label in labels if label.title is None]:
        log.warning(
            "%d of %d labels name a thread that %s, such as %s. They count as misses. %s",
            *(len(missing), len(labels)),
            "the index lacks" if run.corpora[0].path else "is not a built-in note",
            missing[0][:200],
            "Is this the set's index? See --index." if len(missing) == len(labels) else "",
        )
