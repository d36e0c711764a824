"""Cuts a post into pieces that the model reads whole."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

from rag.core.document import Block
from rag.core.patterns import lazy

if TYPE_CHECKING:
    from rag.embedding.spec import ModelSpec

CountTokens = Callable[[str], int]
_SENTENCE_END = lazy(r"(?<=[.!?])\s+|\n+")
# No tokenizer packs more characters than this into a token of ordinary text.
_MOST_CHARACTERS_A_TOKEN = 12


class TokenCounter(Protocol):
    """As much of an embedder as it takes to cut text for it."""

    @property
    def spec(self) -> "ModelSpec": ...

    def count_tokens(self, text: str) -> int: ...


def chunks(blocks: Iterable[Block], budget: int, count: CountTokens) -> Iterator[str]:
    """Lazy, so taking the first chunk of a huge post is cheap.

    Prose and code never share a chunk. Prose breaks between sentences and code between lines;
    a sentence or line that is too long by itself breaks between words.
    """
    pieces: list[str] = []
    used, kind = 0, "prose"
    for block in blocks:
        units = block.text.split("\n") if block.kind == "code" else _SENTENCE_END.split(block.text)
        for unit in filter(str.strip, units):
            for piece, size in _fitted(unit, budget, count):
                if pieces and (used + size > budget or block.kind != kind):
                    yield _joined(pieces, kind)
                    pieces, used = [], 0
                pieces.append(piece)
                used, kind = used + size, block.kind
    if pieces:
        yield _joined(pieces, kind)


def _joined(pieces: list[str], kind: str) -> str:
    return ("\n" if kind == "code" else " ").join(pieces)


def _fitted(text: str, budget: int, count: CountTokens) -> Iterator[tuple[str, int]]:
    if len(text) <= budget * _MOST_CHARACTERS_A_TOKEN:
        size = count(text)
        if size <= budget or len(text) == 1:
            yield text, size
            return
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2, middle)
    split = space if space > 0 else middle
    yield from _fitted(text[:split], budget, count)
    yield from _fitted(text[split:].lstrip(" "), budget, count)
