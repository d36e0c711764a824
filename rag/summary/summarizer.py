"""Turns an answer into a summary. Each part is checked before it is shown."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from rag.analysis.passages import error_words
from rag.core.settings import Settings, home
from rag.embedding.base import Embedder
from rag.errors import RagError
from rag.llm.language_model import LanguageModel
from rag.llm.loading import load_language_model
from rag.results import Answer, Summary, SummaryPart
from rag.summary.causes import distinct_causes
from rag.summary.diagnosed import diagnosed
from rag.summary.draft import Draft
from rag.summary.sources import backing_posts, leading_posts
from rag.summary.writer import Writer
from rag.tracebacks import Paste

log = logging.getLogger(__name__)
_KEY = "`llm_url_gets_paste = true` in the config"
_GAIN = (
    f"The server got only the notes' and posts' own words. With {_KEY} it also gets your error, "
    "the failing line and the evidence, so it can explain your own case."
)
_WITHHELD = f"This cause quotes your paste, which is sent to a server only with {_KEY}."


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
        self,
        paste: Paste,
        answer: Answer,
        embedder: Embedder | None,
        on_part: Callable[[SummaryPart], None],
    ) -> Summary | None:
        if not answer.causes:
            return None
        asked = frozenset(error_words(paste.error.signature if paste.error else paste.prose[:500]))
        # Even a server on this machine may forward what it gets.
        gets_paste = not self._settings.llm_url or self._settings.llm_url_gets_paste
        writer = Writer(None, gets_paste, paste, asked)
        try:
            writer.model = self.model()
        except RagError as error:
            writer.failure = str(error)
        draft, parts = Draft(paste.text, asked, writer), []
        for part in _parts(draft, answer, embedder):
            parts.append(part)
            on_part(part)
        if not parts:
            return None
        if writer.was_asked and not writer.failure and not gets_paste:
            _say_the_gain_once()
        by_model = any(part.kind == "llm" for part in parts)
        text = "\n".join(map(SummaryPart.markdown, parts, [None, *parts])).strip()
        reason = _why_quoted(draft, answer, by_model)
        return Summary(text, parts, draft.citations, "llm" if by_model else "extractive", reason)


def _parts(draft: Draft, answer: Answer, embedder: Embedder | None) -> Iterator[SummaryPart]:
    """Only the first cause is explained. The answer lists its rivals, and a summary is short."""
    causes = answer.causes
    if causes[0].origin != "thread":
        yield from draft.explanation(diagnosed(causes[0], answer), backing_posts(causes[0], answer))
    else:
        posts = distinct_causes(leading_posts(answer), draft.query_words, embedder)
        yield from draft.from_posts(posts)


def _why_quoted(draft: Draft, answer: Answer, by_model: bool) -> str | None:
    writer = draft.writer
    if writer.failure or writer.model is None or not draft.quoted:
        return writer.failure
    if not writer.was_asked:
        is_personal = answer.causes[0].origin != "thread"
        withheld = is_personal and not writer.gets_paste
        return _WITHHELD if withheld else "There was no prose for the model to work from."
    which = " on " + ", ".join(f"[{label}]" for label in draft.quoted) if by_model else ""
    return f"The model wrote nothing{which} that passed the checks."


def _say_the_gain_once() -> None:
    with suppress(OSError):  # It was said before, or there is nowhere to remember that.
        home().mkdir(parents=True, exist_ok=True)
        (home() / ".told-about-llm-url").touch(exist_ok=False)
        log.warning("%s", _GAIN)
