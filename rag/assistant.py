"""The story of a question: gather the evidence, name the cause, find the threads that fixed it."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from rag.core.cards import as_thread, led_by
from rag.core.findings import Finding
from rag.core.settings import LeastStatus, PathLike, Settings, load_settings
from rag.core.text import without_surrogates
from rag.diagnosis.diagnose import diagnose
from rag.diagnosis.failed_tests import observed_tests
from rag.diagnosis.moved import observed_moves
from rag.diagnosis.rank import more_causes, outranks_threads, shown_causes
from rag.diagnosis.threads import thread_diagnosis, with_threads
from rag.environment.moves import Move
from rag.errors import RagError
from rag.evidence.failure import Failure, gather_evidence
from rag.evidence.observed import observed
from rag.evidence.source_files import Access
from rag.results import Answer, Result, ShownThread, Summary, SummaryPart, UnderstoodError
from rag.retrieval.notes.note_results import note_results
from rag.retrieval.online.kept import kept_files, merged
from rag.rules.builtin import builtin_note, listings
from rag.rules.notes import Note
from rag.rules.pages import note_page
from rag.rules.team.team_notes import TeamNote, folder_notes
from rag.store.opening import find_manifest, holds_notes
from rag.tracebacks import Paste, parse

if TYPE_CHECKING:
    from rag.embedding.base import Embedder
    from rag.embedding.spec import ModelSpec
    from rag.retrieval.corpus import Corpus
    from rag.summary.summarizer import Summarizer

log = logging.getLogger(__name__)


class Assistant:
    """Make one with `Assistant.open` and keep it: it holds the model. Threads may share it."""

    def __init__(self, settings: Settings, opener: "Callable[[], Corpus | None] | None") -> None:
        self._settings = settings
        # None with no index, and once the index is open.
        self._opener = opener
        self._corpus: Corpus | None = None

    @classmethod
    def open(
        cls,
        index: PathLike | None = None,
        *,
        config: PathLike | None = None,
        llm: str | None = None,
        llm_url: str | None = None,
    ) -> "Assistant":
        """With no index named and none built, answers come from the notes."""
        return open_assistant(load_settings(index, config).overridden(llm=llm, llm_url=llm_url))

    @property
    def has_index(self) -> bool:
        return bool(self._corpus or self._opener)

    def ask(
        self,
        text: str,
        k: int | None = None,
        status: LeastStatus | None = None,
        summarize: bool = False,
        *,
        explain: bool = False,
        read_files: bool | PathLike = False,
        python: PathLike | None = None,
        inspection: Mapping[str, Any] | None = None,
        moved: Sequence[Move] = (),
        online: bool = False,
        on_cause: Callable[[Answer], None] | None = None,
    ) -> Answer:
        """`k` and `status` default to the config's, or else to 5 and "likely".

        `read_files` allows the source files and package metadata that the traceback names to be
        read: anywhere, or under one folder. `python` is the failed program's interpreter, and
        `inspection` is what the probe of `rag run` recorded. `moved` are the packages that have
        changed since its last good run. `online` sends the error's known words to GitHub's search,
        and keeps the best issues for this and later questions. `on_cause` gets the answer so far,
        if the index has yet to load and no thread can displace the first cause.
        """
        k, status = self._settings.k if k is None else k, status or self._settings.status
        _check_request(text, k, status)

        access = _access(read_files)
        with _collector_paused():
            failure = replace(gather_evidence(text, access, python, inspection), moved=moved)
            team = self._team_notes()
            notes = [each.note for each in team.values()]
            findings = diagnose(failure, notes)
        answer_of = partial(_answer, failure, notes)

        if on_cause and self._opener and findings and outranks_threads(findings[0]):
            on_cause(answer_of(findings, []))
        self._open_index()
        if online:
            _fetch_and_keep(failure)
        kept = self._kept()
        results = _team_notes_first(team, findings, self._search(failure, findings, k, status), k)
        if kept:
            found = kept.threads(
                failure.paste, findings, failure.environment, k, status, thread_diagnosis
            )
            results = merged(results, found, k)
        findings = with_threads(failure, findings, results)

        shown = results if explain else [replace(each, explain=None) for each in results]
        answer = answer_of(findings, shown)
        return replace(answer, summary=self.summarize(text, answer)) if summarize else answer

    def summarize(
        self, text: str, answer: Answer, on_part: Callable[[SummaryPart], None] | None = None
    ) -> Summary | None:
        """Summarises an answer already shown. `on_part` gets each part once it is checked."""
        return self._summarizer.summarize(parse(text), answer, on_part or (lambda _: None))

    def thread(self, thread_id: str) -> ShownThread:
        """By id or by URL."""
        wanted = without_surrogates(str(thread_id).strip())
        if wanted in listings():
            return note_page(builtin_note(wanted))
        if self._corpus and (thread := self._corpus.thread(wanted)):
            return thread
        if (own := self._team_notes().get(wanted)) and own.card.fix:
            return as_thread(own.card, [own.card.fix])
        if (kept := self._kept()) and (thread := kept.thread(wanted)):
            return thread
        if (short := f"builtin/{wanted}") in listings():
            return note_page(builtin_note(short))
        raise RagError(f"There is no thread {wanted[:200]!r}. Use an id that `rag ask` gave.")

    def _open_index(self) -> None:
        if self._opener:
            self._corpus, self._opener = self._opener(), None

    def _team_notes(self) -> dict[str, TeamNote]:
        indexed = self._corpus.team_notes if self._corpus else []
        notes: dict[str, TeamNote] = {}
        for each in (*folder_notes(self._settings), *indexed):
            notes.setdefault(each.note.id, each)
        return notes

    def _kept(self) -> "Corpus | None":
        """What `online` has fetched, if anything. Trouble with it must not cost the answer."""
        files = kept_files() if self._settings.use_kept else []
        try:
            return self._over_kept(files) if files else None
        except RagError as error:
            log.warning("The threads that --online kept are left out: %s", error)
            return None

    def _over_kept(self, files: list[Path]) -> "Corpus":
        from rag.indexing.kept import open_kept
        from rag.retrieval.corpus import Corpus

        return Corpus(open_kept(files, self._embedder), self._embedder)

    def _search(
        self, failure: Failure, findings: list[Finding], k: int, status: LeastStatus
    ) -> list[Result]:
        if self._corpus is None:
            return note_results(failure.paste, findings, k)
        return self._corpus.threads(
            failure.paste, findings, failure.environment, k, status, thread_diagnosis
        )

    @cached_property
    def _embedder(self) -> "Embedder":
        """With no index, only kept threads need one."""
        from rag.embedding.loading import query_embedder
        from rag.embedding.models import DEFAULT_MODEL

        if self._corpus:
            return self._corpus.embedder
        return query_embedder(DEFAULT_MODEL, self._settings.backend)

    @cached_property
    def _summarizer(self) -> "Summarizer":
        from rag.summary.summarizer import Summarizer

        return Summarizer(self._settings)


def open_assistant(
    settings: Settings, reusing: Assistant | None = None, *, for_one_question: bool = False
) -> Assistant:
    """`reusing` lends its loaded models, if they are the right ones.

    `for_one_question` leaves the index and its model to be loaded after the diagnosis.
    """
    manifest = find_manifest(settings)
    if manifest is None:
        return Assistant(settings, None)
    lent = reusing._corpus.embedder if reusing and reusing._corpus else None
    assistant = Assistant(settings, partial(_corpus, settings, manifest.recipe.model, lent))
    if not for_one_question or holds_notes(settings.index, manifest):
        assistant._open_index()
    if reusing and "_summarizer" in vars(reusing):
        assistant._summarizer = reusing._summarizer
    return assistant


def _corpus(settings: Settings, model: "ModelSpec", lent: "Embedder | None") -> "Corpus | None":
    from rag.embedding.loading import query_embedder

    # First, since the model goes on loading while the search's modules are imported.
    embedder = lent if lent and lent.spec == model else query_embedder(model, settings.backend)
    from rag.indexing.opening import open_index
    from rag.retrieval.corpus import open_corpus

    index = open_index(settings)
    return open_corpus(index, embedder, settings.backend) if index else None


def _answer(
    failure: Failure, notes: Sequence[Note], findings: Sequence[Finding], results: list[Result]
) -> Answer:
    causes = shown_causes(findings)
    answer = Answer(
        error=_understood(failure.paste),
        causes=causes,
        more_causes=more_causes(findings),
        observed=[
            *observed(failure.facts, causes),
            *observed_moves(failure, causes),
            *observed_tests(failure, failure.access, notes),
        ],
        ranks=list(failure.paste.ranks),
        environment=failure.environment,
        results=results,
    )
    if stall := failure.stall:
        answer = replace(answer, observed=stall.observed(), ranks=stall.shown_ranks())
    return answer


def _fetch_and_keep(failure: Failure) -> None:
    """Saves GitHub's issues on this error to disk, where `Assistant._kept` finds them."""
    from rag.retrieval.online.searching import search_online

    search_online(failure.paste.error)


def _team_notes_first(
    team: Mapping[str, TeamNote], findings: list[Finding], results: list[Result], k: int
) -> list[Result]:
    matched = {each.cause.note or "": each.cause.confidence for each in findings}
    cards = [(team[note].card, matched[note]) for note in matched if note in team]
    return led_by(cards, results, k)


def _check_request(text: str, k: int, status: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise RagError("There is nothing to ask. Give a traceback or a question, as text.")
    if not isinstance(k, int) or k < 1:
        raise RagError(f"k is {k!r}. Ask for one result or more.")
    if status not in get_args(LeastStatus):
        raise RagError(f"status is {status!r}. Choose accepted, likely or any.")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Syntax trees are many objects and no garbage, and each collection would visit them again."""
    with ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield


def _access(read_files: bool | PathLike) -> Access | None:
    if isinstance(read_files, bool):
        return Access() if read_files else None
    return Access(Path(read_files))


def _understood(paste: Paste) -> UnderstoodError | None:
    error = paste.error
    if error is None:
        return None
    return UnderstoodError(error.type, error.message, error.signature, error.failing_line)
