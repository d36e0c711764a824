"""Checks one summary against the index, without the checks that decided what it shows."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rag.assistant import Assistant
from rag.core.cards import DIAGNOSIS
from rag.errors import RagError
from rag.results import Answer, Cause, Citation, Summary, SummaryPart
from rag.tracebacks import parse

_INLINE = re.compile(r"`+([^`]+)`+")
_DOTTED_CALL = re.compile(r"(?:\b[A-Za-z_]\w*)?(?:\.[A-Za-z_]\w*)+(?=\()")


@dataclass(frozen=True, slots=True)
class CheckedSummary:
    summary: Summary
    # The text that each label cites. None makes the citation invalid.
    posts: dict[int, str | None]
    # Each piece of code, and whether it is in neither the cited post nor the paste.
    code: list[tuple[str, bool]]


def timed_summary(
    assistant: Assistant, text: str, answer: Answer
) -> tuple[Summary | None, float | None]:
    """With the seconds to its first sentence, if it has one."""
    started, times = time.perf_counter(), []

    def clock(part: SummaryPart) -> None:
        if part.kind in ("llm", "quote"):
            times.append(time.perf_counter() - started)

    return assistant.summarize(text, answer, clock), min(times, default=None)


def check_summary(
    summary: Summary, text: str, answer: Answer, assistant: Assistant
) -> CheckedSummary:
    posts: dict[int, str | None] = dict.fromkeys(part.label for part in summary.parts)
    posts |= {each.label: _cited_text(each, answer, assistant) for each in summary.citations}
    pasted = [text, parse(text).text]
    code = [
        (piece, is_invented(piece, [posts[part.label] or "", *pasted]))
        for part in summary.parts
        for piece in code_pieces(part)
    ]
    return CheckedSummary(summary, posts, code)


def code_pieces(part: SummaryPart) -> list[str]:
    if part.kind == "code":
        return [part.text]
    return [*_INLINE.findall(part.text), *_DOTTED_CALL.findall(_INLINE.sub(" ", part.text))]


def is_invented(code: str, texts: Sequence[str]) -> bool:
    """Compares whole tokens, so that spacing does not matter and `view` is not in `review`."""
    return not any(_tokens(code) in _tokens(text) for text in texts)


def _tokens(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+|[^\s`]", text), ""])


def _cited_as(cause: Cause) -> str | None:
    return cause.note or (None if cause.origin == "thread" else DIAGNOSIS)


def _all_of(cause: Cause) -> str:
    at = cause.location
    place = f"Line {at.line} of `{at.file}` is `{at.code}`." if at else None
    return "\n\n".join(
        filter(None, [cause.title, cause.advice, *cause.evidence, cause.check, place])
    )


def _cited_text(citation: Citation, answer: Answer, assistant: Assistant) -> str | None:
    """None unless the index has a post at the cited address."""
    if causes := [each for each in answer.causes if citation.id == _cited_as(each)]:
        return "\n\n".join(map(_all_of, causes))
    result = next((each for each in answer.results if each.id == citation.id), None)
    if result is None:
        return None
    # A fix and its correction share an address in a source whose posts have none of their own.
    shown = [post for post in (result.fix, result.correction) if post and post.url == citation.url]
    # A fix that is only a link leads into another thread.
    for address in filter(None, (result.id, citation.url)) if shown else ():
        with suppress(RagError):
            if any(post.url == citation.url for post in assistant.thread(address).posts):
                return "\n\n".join(post.text or "" for post in shown)
    return None
