"""Asks a language model about one cause, and lets through what its sources support."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from rag.analysis.quotable import QuotablePost
from rag.analysis.sentences import split_stream
from rag.errors import RagError
from rag.llm.language_model import LanguageModel
from rag.summary.checking import Grounds, checked, repeats
from rag.summary.diagnosed import Diagnosed
from rag.summary.prompt import messages_for, situation
from rag.tracebacks import Paste

_TOKENS_A_SENTENCE, _LEAST_TOKENS = 35, 80
# Above this share of content words, a sentence only says an earlier one again.
_REPEATED = 0.8


@dataclass(slots=True)
class Writer:
    # None once it has failed.
    model: LanguageModel | None
    gets_paste: bool
    paste: Paste
    query_words: frozenset[str]
    failure: str | None = None
    was_asked: bool = False

    def sentences(
        self, cause: Diagnosed | None, post: QuotablePost | None, most: int
    ) -> Iterator[tuple[str, Grounds]]:
        """Each with the source that supports it, the diagnosis before a stranger's post."""
        if self.model is None:
            return
        grounds = [each for each in (cause, post) if each]
        said: list[str] = []
        try:
            messages = messages_for(self.model, *self._told(cause), post, self.query_words)
            if messages is None:
                return
            self.was_asked = True
            tokens = max(most * _TOKENS_A_SENTENCE, _LEAST_TOKENS)
            with closing(self.model.stream(messages, tokens)) as pieces:
                for drafted in split_stream(pieces):
                    found = self._supported(drafted, grounds)
                    if found and not repeats(found[0], said, _REPEATED):
                        said.append(found[0])
                        yield found
                    if len(said) == most:
                        return
        except RagError as error:
            self.model, self.failure = None, str(error)

    def _told(self, cause: Diagnosed | None) -> tuple[list[str], list[str]]:
        """All that the model learns of the failure, and of the diagnosis."""
        if not self.gets_paste:
            return [], cause.impersonal() if cause else []
        if cause is None:
            return situation(self.paste), []
        evidence = len(cause.cause.evidence)
        shown = [f"Evidence: {each}" for each in cause.sentences[:evidence]]
        return [*situation(self.paste), *shown], cause.sentences[evidence:]

    def _supported(self, drafted: str, grounds: Sequence[Grounds]) -> tuple[str, Grounds] | None:
        for source in grounds:
            if sentence := checked(drafted, source, self.paste.text):
                return sentence, source
        return None
