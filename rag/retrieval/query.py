"""A parsed paste, in the forms that an index is searched with."""

from dataclasses import dataclass

from rag.analysis.passages import error_phrases, error_text, error_words, opening
from rag.analysis.words import Term, words
from rag.embedding.base import Embedder, Vectors
from rag.retrieval.generic_errors import is_generic, library_words, subject
from rag.tracebacks import Error, Paste

# How much prose is embedded. Less is needed when there is an error.
_TOKENS_WITH_ERROR, _TOKENS_WITHOUT = 64, 96
_INNER_FRAMES = 3
_MOST_PHRASES = 24
_HEADLINE_CHARACTERS = 200
_CONTEXT_CHARACTERS = 20_000


@dataclass(frozen=True, slots=True)
class Query:
    error: Error | None
    error_words: frozenset[str]
    error_phrases: list[tuple[str, str]]
    # The first line of prose, which is usually the question in short.
    headline_words: list[str]
    context_words: list[str]
    library_words: list[str]
    # Any program can fail with these words, for any reason.
    is_generic: bool
    subject: list[Term]
    # With no error, the context's vector again.
    error_vector: Vectors
    context_vector: Vectors


def prepare(paste: Paste, embedder: Embedder) -> Query:
    error = paste.error
    prose = paste.prose or ("" if error else paste.text)
    message, calls = (error_text(error), _calls(error)) if error else ("", "")
    start = opening(prose, _TOKENS_WITH_ERROR if error else _TOKENS_WITHOUT, embedder)
    texts = [message, f"{message} {calls}. {start}".rstrip(". ")] if error else [start]
    vectors = embedder.embed(list(dict.fromkeys(texts)), "query")
    generic = error is not None and is_generic(error)
    return Query(
        error=error,
        error_words=frozenset(error_words(message)),
        error_phrases=error_phrases(message)[:_MOST_PHRASES],
        headline_words=words(prose.partition("\n")[0][:_HEADLINE_CHARACTERS]),
        context_words=words(f"{calls} {prose} {paste.code}"[:_CONTEXT_CHARACTERS]),
        library_words=library_words(paste),
        is_generic=generic,
        subject=subject(error) if error and generic else [],
        error_vector=vectors[0],
        context_vector=vectors[-1],
    )


def _calls(error: Error) -> str:
    """Where an error arose, in words that other people's tracebacks and code would share."""
    inner = [frame for frame in error.frames if frame.module][-_INNER_FRAMES:]
    return " ".join([error.failing_line or "", *(frame.function or "" for frame in inner)]).strip()
