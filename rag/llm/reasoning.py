"""Removes a reasoning model's <think> sections from its streamed reply."""

import re
from collections.abc import Iterable, Iterator

from rag.errors import RagError

OPENING, CLOSING = "<think>", "</think>"
_TAG = re.compile(f"({OPENING}|{CLOSING})")
# How models begin to think aloud.
_MUSINGS = ("Okay", "OK", "Alright", "Hmm", "So,", "First", "Let", "We ", "I need", "The user")


def without_reasoning(pieces: Iterable[str]) -> Iterator[str]:
    thinking = thought = answered = False
    held = ""
    for piece in _with_opening(iter(pieces)):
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


def _with_opening(pieces: Iterator[str]) -> Iterator[str]:
    """Some chat templates put the opening tag in the prompt, so the reply has only the closing one.

    A reply that starts as thinking does is held back until that tag, or its end, tells which it is.
    """
    start = ""
    for piece in pieces:
        start += piece
        said = start.lstrip()
        may_muse = any(said.startswith(each) or each.startswith(said) for each in _MUSINGS)
        if _TAG.search(start) or not may_muse:
            break
    first = _TAG.search(start)
    yield OPENING + start if first and first[0] == CLOSING else start
    yield from pieces


def _unfinished_tag(text: str) -> str:
    tail = text[max(text.rfind("<"), 0) :]
    unfinished = any(tag.startswith(tail) and tag != tail for tag in (OPENING, CLOSING))
    return tail if unfinished else ""
