"""A parsed paste, in the forms that the index is searched with."""

from dataclasses import dataclass

from rag.embedding.base import Embedder, Vectors
from rag.index.keywords import Keywords, words
from rag.index.passages import calls, opening
from rag.tracebacks import Error, Paste

_CONTEXT_TOKENS = 96
# Bounds the work for a huge paste. The rarest words carry nearly all of a BM25 score.
_MOST_WORDS = 48
_MOST_CHARACTERS = 20_000


@dataclass(frozen=True, slots=True)
class Query:
    error: Error | None
    error_words: list[str]
    prose_words: list[str]
    call_words: list[str]
    paste_words: list[str]
    # The error, or else the question's first line; then both error and prose.
    vectors: Vectors


def prepare(paste: Paste, keywords: Keywords, embedder: Embedder) -> Query:
    error = paste.error
    prose = paste.prose or ("" if error else paste.text)
    headline = error.signature if error else prose.partition("\n")[0][:200]
    context = opening(prose, _CONTEXT_TOKENS, embedder)
    texts = [headline, f"{headline}. {context}" if error and context else context or headline]
    distinct = list(dict.fromkeys(texts))
    vectors = embedder.embed(distinct, "query")[[distinct.index(text) for text in texts]]

    def rarest(text: str) -> list[str]:
        counts = {word: keywords.frequency(word) for word in words(text[:_MOST_CHARACTERS])}
        return sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)[:_MOST_WORDS]

    return Query(
        error=error,
        error_words=words(headline),
        prose_words=rarest(prose),
        call_words=rarest(calls(error)),
        paste_words=rarest(paste.text),
        vectors=vectors,
    )
