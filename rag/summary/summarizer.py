"""Turns an answer into a summary. Each part is checked before it is shown."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from rag.analysis.passages import error_words
from rag.core.settings import Settings, home
from rag.errors import RagError
from rag.llm.language_model import LanguageModel
from rag.llm.loading import NO_LLM, load_language_model
from rag.results import Answer, Summary, SummaryPart
from rag.summary.draft import Draft
from rag.summary.prompt import prompt_for, question_in
from rag.summary.quoted import add_cause, add_threads
from rag.summary.sources import CitedSource, diagnosis_sources, is_settled, thread_sources
from rag.summary.written import add_example, add_reply
from rag.tracebacks import Paste

log = logging.getLogger(__name__)
_KEY = "`llm_url_gets_paste = true` in the config"
_GAIN = (
    f"The server got only the notes' and posts' own words. With {_KEY} it also gets your question "
    "or error and what was observed, so it can answer your own case."
)
_WITHHELD = f"All that is known quotes your paste, which is sent to a server only with {_KEY}."
_SETTLED = "The cause is sure, so no model was asked."


class Summarizer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model: LanguageModel | None = None
        self._loading = threading.Lock()

    def model(self) -> LanguageModel | None:
        """A failure is not remembered: the network or the memory may be back next time."""
        with self._loading:
            self._model = self._model or load_language_model(self._settings)
            return self._model

    def summarize(
        self, paste: Paste, answer: Answer, on_part: Callable[[SummaryPart], None]
    ) -> Summary | None:
        asked = frozenset(error_words(paste.error.signature if paste.error else paste.prose[:500]))
        draft, threads = Draft(paste, on_part), thread_sources(answer, asked)
        settings, reason = self._settings, None
        if is_settled(answer):
            has_model = settings.llm != NO_LLM and (settings.llm or settings.llm_url)
            reason = _SETTLED if has_model else None
        elif answer.causes or answer.observed or threads:
            try:
                reason = self._write(draft, answer, threads)
            except RagError as error:
                reason = str(error)
        if not draft.is_by_model and answer.causes:
            if answer.causes[0].origin != "thread":
                add_cause(draft, answer)
            add_threads(draft, threads, asked)
        if not draft.parts:
            if reason:
                log.warning("%s", reason)
            return None
        parts = draft.parts
        text = "\n".join(map(SummaryPart.markdown, parts, [None, *parts])).strip()
        return Summary(
            text, parts, draft.citations, "llm" if draft.is_by_model else "extractive", reason
        )

    def _write(self, draft: Draft, answer: Answer, threads: list[CitedSource]) -> str | None:
        """Returns why a model that was named added nothing."""
        if (model := self.model()) is None:
            return None
        # Even a server on this machine may forward what it gets.
        gets_paste = not self._settings.llm_url or self._settings.llm_url_gets_paste
        diagnosis = diagnosis_sources(answer, may_be_personal=gets_paste)
        # A short prompt may hold only the first few, and these must include a thread.
        sources = [*diagnosis[:2], *threads[:2], *diagnosis[2:], *threads[2:]]
        question = question_in(draft.paste) if gets_paste else None
        messages, shown = prompt_for(model, question, sources)
        if not shown:
            return "There was nothing for the model to read." if gets_paste else _WITHHELD
        with closing(model.stream(messages, model.reply_tokens)) as pieces:
            reason = add_reply(draft, pieces, shown)
        add_example(draft, shown)
        if not gets_paste:
            _say_the_gain_once()
        return reason


def _say_the_gain_once() -> None:
    with suppress(OSError):  # It was said before, or there is nowhere to remember that.
        home().mkdir(parents=True, exist_ok=True)
        (home() / ".told-about-llm-url").touch(exist_ok=False)
        log.warning("%s", _GAIN)
