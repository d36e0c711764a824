"""Verdicts on one summary. None of them uses the checks that decided what it shows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rag.assistant import Assistant
from rag.core.cards import DIAGNOSIS
from rag.errors import RagError
from rag.evaluation.entailment import Judge, Support
from rag.evaluation.summary_systems import Written, is_sentence
from rag.results import Answer, Cause, Citation, Reply, SummaryPart
from rag.tracebacks import parse

_INLINE = re.compile(r"`+([^`]+)`+")
_DOTTED_CALL = re.compile(r"(?:\b[A-Za-z_]\w*)?(?:\.[A-Za-z_]\w*)+(?=\()")


@dataclass(frozen=True, slots=True)
class Verdict:
    part: SummaryPart
    # None for code and headings.
    support: Support | None
    code: list[str]
    invented: list[str]


@dataclass(frozen=True, slots=True)
class Judged:
    written: Written
    # Each label in use, and its post. None makes the citation invalid.
    posts: dict[int, Reply | None]
    verdicts: list[Verdict]


def judge_summary(
    written: Written, text: str, answer: Answer, assistant: Assistant, judge: Judge, *, cites: bool
) -> Judged:
    """A system that does not cite may rest on any retrieved post."""
    posts: dict[int, Reply | None] = {}
    if cites:
        posts = dict.fromkeys(part.label for part in written.parts)
        posts |= {each.label: cited_post(each, answer, assistant) for each in written.citations}
    retrieved = [post for result in answer.results for post in (result.fix, result.correction)]
    pasted, verdicts = [text, parse(text).text], []
    for part in written.parts:
        grounds = [posts[part.label]] if cites else retrieved
        texts = [post.text for post in grounds if post and post.text]
        support = judge.support(part.text, texts) if is_sentence(part) else None
        code = code_pieces(part)
        verdicts.append(Verdict(part, support, code, invented(code, [*texts, *pasted])))
    return Judged(written, posts, verdicts)


def code_pieces(part: SummaryPart) -> list[str]:
    if part.kind == "code":
        return [part.text]
    return [*_INLINE.findall(part.text), *_DOTTED_CALL.findall(_INLINE.sub(" ", part.text))]


def invented(code: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Compares whole tokens, so that spacing does not matter and `view` is not in `review`."""
    known = [_tokens(text) for text in texts]
    return [piece for piece in code if not any(_tokens(piece) in text for text in known)]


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


def cited_post(citation: Citation, answer: Answer, assistant: Assistant) -> Reply | None:
    """Read from the index again. A fix that is only a link leads into another thread."""
    causes = [each for each in answer.causes if citation.id == _cited_as(each)]
    if causes:
        return Reply(citation.url, None, "\n\n".join(map(_all_of, causes)))
    result = next((each for each in answer.results if each.id == citation.id), None)
    if result is None:
        return None
    shown = [post for post in (result.fix, result.correction) if post and post.url == citation.url]
    for address in filter(None, (result.id, citation.url)) if shown else ():
        with suppress(RagError):
            if any(post.url == citation.url for post in assistant.thread(address).posts):
                # A fix and its correction share an address in a source with none for posts.
                text = "\n\n".join(post.text or "" for post in shown)
                return Reply(citation.url, shown[0].author, text)
    return None
