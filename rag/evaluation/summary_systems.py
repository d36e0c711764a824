"""The three ways to write a summary, each with a stopwatch."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from rag.analysis.sentences import split, split_stream
from rag.assistant import Assistant
from rag.core.document import parse_markdown
from rag.errors import RagError
from rag.llm.language_model import LanguageModel, Message
from rag.results import Answer, Citation, SummaryPart

LLM, EXTRACTIVE, NO_SOURCES = "llm", "extractive", "no_sources"
_REQUEST = "{problem}\n\nIn two short sentences, give the cause and what to change."
_REPLY_TOKENS, _PROBLEM_CHARACTERS = 80, 600
# The label of a part that cites nothing.
_UNCITED = 0


@dataclass(frozen=True, slots=True)
class Written:
    parts: list[SummaryPart]
    citations: list[Citation]
    fallback_reason: str | None
    seconds: float
    # None if there was no sentence.
    first_sentence_seconds: float | None


System = Callable[[str, Answer], Written]


def systems(
    extractive: Assistant, assistant: Assistant, model: LanguageModel | None
) -> dict[str, System]:
    if model is None:
        return {EXTRACTIVE: partial(_with_sources, extractive)}
    return {
        LLM: partial(_with_sources, assistant),
        EXTRACTIVE: partial(_with_sources, extractive),
        NO_SOURCES: partial(_without_sources, model),
    }


def is_sentence(part: SummaryPart) -> bool:
    return part.kind in ("llm", "quote")


def _with_sources(assistant: Assistant, text: str, answer: Answer) -> Written:
    started, times = time.perf_counter(), []

    def clock(part: SummaryPart) -> None:
        if is_sentence(part):
            times.append(time.perf_counter() - started)

    summary = assistant.summarize(text, answer, clock)
    seconds, first = time.perf_counter() - started, min(times, default=None)
    if summary is None:
        return Written([], [], "There was no summary.", seconds, first)
    return Written(summary.parts, summary.citations, summary.fallback_reason, seconds, first)


def _without_sources(model: LanguageModel, text: str, answer: Answer) -> Written:
    problem = text[:_PROBLEM_CHARACTERS]
    if error := answer.error:
        problem = ": ".join(filter(None, (error.type, error.message)))[:_PROBLEM_CHARACTERS]
        if error.failing_line:
            problem += f"\nFailing line: {error.failing_line[:_PROBLEM_CHARACTERS]}"
    messages: list[Message] = [{"role": "user", "content": _REQUEST.format(problem=problem)}]
    started, reply, first, failure = time.perf_counter(), "", None, None
    try:
        with closing(model.stream(messages, _REPLY_TOKENS)) as pieces:
            for piece in pieces:
                reply += piece
                # The letter stands for what follows: without more text, no sentence has ended.
                if first is None and len(list(split_stream([reply, "x"]))) > 1:
                    first = time.perf_counter() - started
    except RagError as stopped:
        failure = str(stopped)
    seconds, parts = time.perf_counter() - started, list(_parts(reply))
    # The token limit, not the model, is to blame for half a sentence at the end.
    if len(parts) > 1 and is_sentence(parts[-1]) and not parts[-1].text.endswith((".", "!", "?")):
        parts.pop()
    first = (first or seconds) if any(map(is_sentence, parts)) else None
    return Written(parts, [], failure, seconds, first)


def _parts(reply: str) -> Iterator[SummaryPart]:
    for block in parse_markdown(reply).blocks:
        if block.kind != "code":
            yield from (SummaryPart("llm", sentence, _UNCITED) for sentence in split(block.text))
        elif block.text.strip():
            yield SummaryPart("code", block.text, _UNCITED)
