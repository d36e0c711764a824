"""The pieces of a paste that are compared. Threads and queries both go through here."""

from rag.document import Block
from rag.embedding.base import Embedder
from rag.index.chunking import chunks
from rag.tracebacks import Error

_INNER_FRAMES = 3


def calls(error: Error | None) -> str:
    """Where an error arose, in words that other people's tracebacks and code would share."""
    if error is None:
        return ""
    inner = [frame for frame in error.frames if frame.module][-_INNER_FRAMES:]
    return " ".join([error.failing_line or "", *(frame.function or "" for frame in inner)]).strip()


def opening(prose: str, tokens: int, embedder: Embedder) -> str:
    """The first sentences, up to so many tokens."""
    budget = min(tokens, embedder.spec.max_tokens // 2)
    return next(chunks([Block("prose", prose)], budget, embedder.count_tokens), "")
