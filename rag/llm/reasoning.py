"""Removes a reasoning model's <think> sections from its streamed reply."""

import re
from collections.abc import Iterable, Iterator

from rag.errors import RagError

OPENING, CLOSING = "<think>", "</think>"
_TAG = re.compile(f"({OPENING}|{CLOSING})")


def without_reasoning(pieces: Iterable[str]) -> Iterator[str]:
    thinking = thought = answered = False
    held = ""
    for piece in pieces:
        text = held + piece
        held = _unfinished_tag(text)
        for part in _TAG.split(text.removesuffix(held)):
            if part in (OPENING, CLOSING):
                thinking, thought = part == OPENING, True
            elif part and not thinking:
                answered = answered or not part.isspace()
                yield part
    if held and not thinking:
        yield held
    elif thought and not answered:
        raise RagError(
            "The language model spent its whole reply on reasoning. "
            "Turn its thinking off, or name a model that answers directly with --llm."
        )


def _unfinished_tag(text: str) -> str:
    tail = text[max(text.rfind("<"), 0) :]
    unfinished = any(tag.startswith(tail) and tag != tail for tag in (OPENING, CLOSING))
    return tail if unfinished else ""
