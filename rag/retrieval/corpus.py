"""An open index with its model. It finds threads, and orders them for the diagnosed cause."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial

from rag.analysis.passages import error_words
from rag.analysis.sections import is_matched
from rag.core.cards import as_result, as_thread
from rag.core.findings import Finding
from rag.core.settings import Backend, LeastStatus
from rag.embedding.base import Embedder
from rag.embedding.loading import query_embedder
from rag.errors import first_line
from rag.results import Environment, Result, ShownThread
from rag.retrieval.answer_signals import answer_signals
from rag.retrieval.backing import Judge, agreement, cause_of
from rag.retrieval.cards import card
from rag.retrieval.notes.note_results import related_notes
from rag.retrieval.notes.similar_notes import SimilarNote
from rag.retrieval.outdated import outdated
from rag.retrieval.overlap import Rarity
from rag.retrieval.query import Query, prepare
from rag.retrieval.rewordings import Rewordings
from rag.retrieval.search import search
from rag.retrieval.weights import FITTED
from rag.rules.builtin import edition, listings
from rag.rules.matching import notes_by_word
from rag.rules.team.team_notes import TeamNote, team_notes
from rag.rules.wordings import as_signature
from rag.sources.links import link_key
from rag.store.manifest import DamagedIndexError
from rag.store.model_check import check_model
from rag.store.snapshot import Snapshot
from rag.tracebacks import Paste

# How many of the best threads are read, to be ordered again by their fixes.
_REREAD = 20
_CACHED_CARDS = 4096
# A note's other wordings count not at all below the first overlap, and fully above the second.
_DOUBTFUL, _CERTAIN = 0.35, 0.75


class Corpus:
    def __init__(self, index: Snapshot, embedder: Embedder) -> None:
        self.index = index
        self.embedder = embedder
        self._card = lru_cache(_CACHED_CARDS)(partial(card, index))
        self._diagnosis = lru_cache(_CACHED_CARDS)(partial(_diagnosis, index))

    @cached_property
    def team_notes(self) -> list[TeamNote]:
        """Those that list their errors or symptoms. The others are searched as threads are."""
        with _damage_named(self.index):
            notes = (each for each in self.index.store.notes() if is_matched(each))
            return list(team_notes(each for each in notes if self.index.thread(each.id)))

    def threads(
        self,
        paste: Paste,
        findings: Sequence[Finding],
        environment: Environment | None,
        k: int,
        status: LeastStatus,
        judge: Judge,
    ) -> list[Result]:
        """Those with the user's error, led by those that give the first cause's fix."""
        query = prepare(paste, self.embedder)
        notes = related_notes(paste, findings, 1) if query.error else []
        rewordings = rewordings_of(notes[0]) if notes else None
        results = self._results(query, max(k, _REREAD), status, rewordings)
        if findings:
            results = self._with_causes(results, findings, judge, k)
        if query.error is None:
            results = _with_answers(query, results, self.index.keywords.rarity)
        results = _outdated_last(results, query, environment)
        return sorted(results, key=lambda each: -each.score)[:k]

    def thread(self, wanted: str) -> ShownThread | None:
        """By id or by URL."""
        from rag.analysis.thread import reply
        from rag.sources.cleaning import clean

        index = self.index
        with _damage_named(index):
            row = index.entries.row_at(wanted)
            row = index.entries.row_at(link_key(wanted) or "") if row is None else row
            shown = None if row is None else card(index, row)
            thread = index.thread(shown.id if shown else wanted)
        if shown is None and thread and thread.kind == "note":  # A file that is indexed by section.
            shown = next((each.card for each in team_notes([thread])), None)
        if shown is None or thread is None:
            return None
        return as_thread(shown, [reply(post, clean(post)) for post in thread.posts])

    def _with_causes(
        self, results: list[Result], findings: Sequence[Finding], judge: Judge, k: int
    ) -> list[Result]:
        first, rarity = findings[0], self.index.keywords.rarity
        results = [
            _adjusted(each, "cause_words", FITTED.cause * agreement(first, each, rarity))
            for each in results
        ]
        if not any(each.cause.note for each in findings):
            return results
        # A diagnosis takes time, so it is spared a thread that it could not lift into view.
        shown = sorted((each.score for each in results), reverse=True)[:k]
        least = min(shown, default=0) - 2 * FITTED.same_cause
        return [
            self._with_cause(each, findings, judge)
            if each.kind == "thread" and each.score >= least
            else each
            for each in results
        ]

    def _with_cause(self, result: Result, findings: Sequence[Finding], judge: Judge) -> Result:
        """Names the thread's own cause, and raises its score as far as that is the user's first."""
        first, rarity = findings[0], self.index.keywords.rarity
        own = self._diagnosis(result.id, judge)
        result = replace(result, cause_key=cause_of(result, own, findings, rarity))
        signs = [result.cause_key, *own].count(first.cause.key)
        return _adjusted(result, "same_cause", FITTED.same_cause * signs)

    def _results(
        self, query: Query, k: int, status: LeastStatus, rewordings: Rewordings | None
    ) -> list[Result]:
        with _damage_named(self.index):
            return [
                as_result(
                    self._card(hit.row),
                    score=round(hit.score, 4),
                    confidence=hit.confidence,
                    explain={name: round(part, 4) for name, part in hit.parts.items()},
                )
                for hit in search(self.index, query, k, status, FITTED, rewordings)
            ]


def _diagnosis(index: Snapshot, thread_id: str, judge: Judge) -> Mapping[str, float]:
    """The build's, unless the notes have changed since. The next build then stores a new one."""
    with _damage_named(index):
        stored = index.entries.diagnosis(thread_id)
        if stored.edition in (None, edition()):
            return stored.odds
        report = index.entries.report(thread_id)
    return judge(report)


def rewordings_of(note: SimilarNote) -> Rewordings | None:
    """`note` is the built-in note that is nearest to the error."""
    belief = min((note.score - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), 1.0)
    return Rewordings(belief, _wordings(note.id)) if belief > 0 else None


@cache
def _wordings(note_id: str) -> list[frozenset[str]]:
    signatures = map(as_signature, listings()[note_id].errors)
    return list(dict.fromkeys(frozenset(error_words(each)) for each in signatures))


def open_corpus(index: Snapshot, embedder: Embedder, backend: Backend) -> Corpus:
    model = index.manifest.recipe.model
    if embedder.spec != model:  # A build has replaced the index meanwhile.
        embedder = query_embedder(model, backend)
    notes_by_word()  # Read while the model loads.
    check_model(embedder, index.manifest)
    return Corpus(index, embedder)


def _with_answers(query: Query, results: list[Result], rarity: Rarity) -> list[Result]:
    results = sorted(results, key=lambda each: -each.score)
    for name, values in answer_signals(query, results[:_REREAD], rarity).items():
        for at, value in enumerate(values):
            results[at] = _adjusted(results[at], name, FITTED.answer[name] * value)
    # A thread can answer a question that is worded quite differently from its own.
    return [
        replace(each, confidence="low")
        if each.confidence == "none" and each.score >= FITTED.answer_threshold
        else each
        for each in results
    ]


def _outdated_last(
    results: list[Result], query: Query, environment: Environment | None
) -> list[Result]:
    """Marks old advice, and scores it below current advice that is as good a match."""
    marked = [
        replace(each, outdated=reason)
        if each.kind == "thread"
        and each.fix
        and each.fix.text
        and (reason := outdated(each.fix.text, environment, query.error))
        else each
        for each in results
    ]
    current = [each for each in marked if not each.outdated]
    sure = [each.score for each in current if each.confidence == "high"]
    related = [each.score for each in current if each.confidence == "low"]
    ceiling = min(sure, default=max(related, default=math.inf)) - 0.001
    return [
        _adjusted(each, "outdated", ceiling - each.score)
        if each.outdated and each.score > ceiling
        else each
        for each in marked
    ]


def _adjusted(result: Result, signal: str, part: float) -> Result:
    explain = {**(result.explain or {}), signal: round(part, 4)}
    return replace(result, score=round(result.score + part, 4), explain=explain)


@contextmanager
def _damage_named(index: Snapshot) -> Iterator[None]:
    """Opening checks only the files' sizes, so other damage shows when they are read."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the keyword engine is not an Exception.
        if index.is_damaged():
            raise DamagedIndexError(index.folder, first_line(error)) from error
        raise
