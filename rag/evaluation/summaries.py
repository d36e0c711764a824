"""Summarises a sample of a run's answers, by quoting and with the language model if one is set."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from rag.assistant import Assistant, open_assistant
from rag.core.cards import DIAGNOSIS
from rag.core.document import backticks_around
from rag.core.progress import Progress
from rag.core.settings import Settings
from rag.core.text import printable
from rag.errors import RagError
from rag.evaluation.causes import first_cause_text, holds_fix
from rag.evaluation.metrics import Share
from rag.evaluation.run import Outcome
from rag.llm.loading import NO_LLM
from rag.results import Answer, Citation, Summary

_SEED = 0
# What `rag ask` shows, and the most that a summary draws on.
_RESULTS = 5
_PASTE_CHARACTERS = 600


@dataclass(frozen=True, slots=True)
class SummaryScores:
    holds_fix: Share
    valid_citations: Share
    answers_with_own_text: Share
    median_seconds: float


@dataclass(frozen=True, slots=True)
class SummaryReport:
    queries: list[str]
    # What the summaries have to beat: the first cause, on the same queries.
    answer_holds_fix: Share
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

    def counts(each: Outcome) -> bool:
        """Where the fix is known, no summary is a miss."""
        query = each.query
        return bool(query.accept or writers["extractive"].summarize(query.text, each.answer))

    chosen = sample(shown, most, counts)
    written: dict[str, list[tuple[Summary | None, float]]] = {name: [] for name in writers}
    sections = ["# Summaries"]
    with progress("Summarising", len(chosen)) as advance:
        for number, outcome in enumerate(chosen, 1):
            sections += [f"## Query {number}", _verbatim(_question(outcome))]
            for name, writer in writers.items():
                started = time.perf_counter()
                summary = writer.summarize(outcome.query.text, outcome.answer)
                written[name].append((summary, time.perf_counter() - started))
                sections += [f"### {name}", _verbatim(_transcript(summary))] if summary else []
            advance(1)
    report = SummaryReport(
        [each.query.id for each in chosen],
        Share.true_in(holds_fix(o.query.accept, first_cause_text(o.answer)) for o in chosen),
        {name: _scores(chosen, written[name], writer) for name, writer in writers.items()},
    )
    return report, "\n\n".join(sections) + "\n"


def sample(
    outcomes: Sequence[Outcome], most: int, eligible: Callable[[Outcome], bool]
) -> list[Outcome]:
    """Seeded. Queries that state their fix come first, then those with labels."""
    order = random.Random(_SEED).sample(outcomes, len(outcomes))
    order.sort(
        key=lambda outcome: (not (outcome.query.fix or outcome.query.accept), not outcome.labels)
    )
    return list(islice(filter(eligible, order), min(most, len(order))))


def is_valid(citation: Citation, answer: Answer, assistant: Assistant) -> bool:
    """Whether it leads to the diagnosis, or to a retrieved post that the index has there."""
    if citation.id in (DIAGNOSIS, *(each.note for each in answer.causes)):
        return True
    posts = (
        p for each in answer.results if each.id == citation.id for p in (each.fix, each.correction)
    )
    if any(post and post.url == citation.url for post in posts):
        # A fix that is only a link leads into another thread.
        for address in filter(None, (citation.id, citation.url)):
            with suppress(RagError):
                if any(post.url == citation.url for post in assistant.thread(address).posts):
                    return True
    return False


def _scores(
    outcomes: Sequence[Outcome], written: Sequence[tuple[Summary | None, float]], writer: Assistant
) -> SummaryScores:
    pairs = [(o, summary) for o, (summary, _) in zip(outcomes, written, strict=True)]
    return SummaryScores(
        Share.true_in(holds_fix(o.query.accept, s.text if s else "") for o, s in pairs),
        Share.true_in(is_valid(c, o.answer, writer) for o, s in pairs if s for c in s.citations),
        Share.true_in(bool(s and s.method == "llm") for _, s in pairs),
        round(statistics.median([seconds for _, seconds in written] or [0]), 3),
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


def _transcript(summary: Summary) -> str:
    cited = (f"[{each.label}] {each.url or each.id}" for each in summary.citations)
    return "\n".join(filter(None, [summary.text, *cited, summary.fallback_reason]))


def _verbatim(text: str) -> str:
    """Fenced, so that no viewer takes a post or a model's reply for markup."""
    text = printable(text)
    fence = backticks_around(text, at_least=3)
    return f"{fence}text\n{text}\n{fence}"
