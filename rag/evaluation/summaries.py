"""Summarises a sample of a run's answers, by quoting and with the language model if one is set."""

import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from rag.assistant import Assistant, open_assistant
from rag.core.document import backticks_around
from rag.core.progress import Progress
from rag.core.settings import Settings
from rag.core.text import printable
from rag.evaluation.metrics import Share
from rag.evaluation.run import Outcome
from rag.evaluation.summary_checks import CheckedSummary, check_summary, timed_summary
from rag.llm.loading import NO_LLM

_SEED = 0
# What `rag ask` shows, and the most that a summary draws on.
_RESULTS = 5
_PASTE_CHARACTERS = 600


@dataclass(frozen=True, slots=True)
class SummaryScores:
    valid_citations: Share
    invented_code: Share
    answers_with_own_text: Share
    first_sentence_seconds: dict[str, float] | None


@dataclass(frozen=True, slots=True)
class SummaryReport:
    queries: list[str]
    systems: dict[str, SummaryScores]


def summary_writers(settings: Settings) -> dict[str, Assistant]:
    """Loads the language model, so that it fails before a long run and not after it."""
    writers = {"extractive": open_assistant(replace(settings, llm=NO_LLM))}
    assistant = open_assistant(settings)
    return writers | {"llm": assistant} if assistant._summarizer.model() else writers


def score_summaries(
    writers: dict[str, Assistant], outcomes: Sequence[Outcome], most: int, progress: Progress
) -> tuple[SummaryReport, str]:
    """With Markdown that sets each summary beside the known fix, for a person to compare."""
    shown = [
        replace(each, answer=replace(each.answer, results=each.answer.results[:_RESULTS]))
        for each in outcomes
    ]
    quoting = writers["extractive"]
    chosen = sample(shown, most, lambda each: bool(quoting.summarize(each.query.text, each.answer)))
    checked: dict[str, list[CheckedSummary]] = {name: [] for name in writers}
    waits: dict[str, list[float]] = {name: [] for name in writers}
    sections = ["# Summaries"]
    with progress("Summarising", len(chosen)) as advance:
        for number, outcome in enumerate(chosen, 1):
            text, answer = outcome.query.text, outcome.answer
            sections += [f"## Query {number}", _verbatim(_question(outcome))]
            for name, writer in writers.items():
                summary, wait = timed_summary(writer, text, answer)
                if summary:
                    checked[name].append(check_summary(summary, text, answer, writer))
                    sections += [f"### {name}", *map(_verbatim, _transcript(checked[name][-1]))]
                if wait is not None:
                    waits[name].append(wait)
            advance(1)
    systems = {name: _scores(checked[name], waits[name]) for name in writers}
    return SummaryReport([each.query.id for each in chosen], systems), "\n\n".join(sections) + "\n"


def sample(
    outcomes: Sequence[Outcome], most: int, eligible: Callable[[Outcome], bool]
) -> list[Outcome]:
    """Seeded. Queries that state their fix come first, then those with labels."""
    order = random.Random(_SEED).sample(outcomes, len(outcomes))
    order.sort(key=lambda outcome: (not outcome.query.fix, not outcome.labels))
    return list(islice(filter(eligible, order), min(most, len(order))))


def _scores(checked: Sequence[CheckedSummary], waits: Sequence[float]) -> SummaryScores:
    spread = {"median": statistics.median(waits), "max": max(waits)} if waits else {}
    return SummaryScores(
        Share.true_in(post is not None for each in checked for post in each.posts.values()),
        Share.true_in(invented for each in checked for _, invented in each.code),
        Share.true_in(each.summary.method == "llm" for each in checked),
        {name: round(seconds, 3) for name, seconds in spread.items()} or None,
    )


def _question(outcome: Outcome) -> str:
    query, error = outcome.query, outcome.answer.error
    facts = {
        "Query": query.id,
        "Error" if error else "Paste": (error.message if error else query.text)[:_PASTE_CHARACTERS],
        "Failing line": error.failing_line if error else None,
        "Known fix": query.fix,
    }
    return "\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact)


def _transcript(checked: CheckedSummary) -> Iterator[str]:
    summary = checked.summary
    yield summary.text
    if summary.fallback_reason:
        yield f"Fallback: {summary.fallback_reason}"
    yield from (f"INVENTED CODE: {code}" for code, invented in checked.code if invented)
    for each in summary.citations:
        post = checked.posts[each.label] or "INVALID CITATION"
        yield f"Cited as [{each.label}]: {each.url or each.id}\n\n{post}"


def _verbatim(text: str) -> str:
    """Fenced, so that no viewer takes a post or a model's reply for markup."""
    text = printable(text)
    fence = backticks_around(text, at_least=3)
    return f"{fence}text\n{text}\n{fence}"
