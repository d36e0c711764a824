"""Has every system summarise the same sample of a run's answers, and judges what they wrote."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from rag.assistant import open_assistant
from rag.core import extras
from rag.core.progress import Progress, silent
from rag.core.settings import Settings
from rag.embedding.loading import query_embedder
from rag.embedding.models import DEFAULT_MODEL
from rag.evaluation.entailment import Judge
from rag.evaluation.run import Outcome
from rag.evaluation.summary_checks import Judged, judge_summary
from rag.evaluation.summary_systems import NO_SOURCES, systems
from rag.llm.loading import NO_LLM

_SEED = 0
# What `rag ask` shows, and the most that a summary draws on.
_RESULTS = 5


@dataclass(frozen=True, slots=True)
class Case:
    outcome: Outcome
    summaries: dict[str, Judged]


@dataclass(frozen=True, slots=True)
class SummaryRun:
    # None without a language model.
    model: str | None
    load_seconds: float | None
    cases: list[Case]


class SummaryBench:
    """Loads the models when it is made, so that it fails before a long run, not after it."""

    def __init__(self, settings: Settings) -> None:
        extras.require("torch", "Judging summaries")
        self.embedder = query_embedder(DEFAULT_MODEL, settings.backend)
        self._extractive = open_assistant(replace(settings, llm=NO_LLM))
        assistant = open_assistant(settings)
        started = time.perf_counter()
        model = assistant._summarizer.model()
        self._load_seconds = round(time.perf_counter() - started, 3) if model else None
        self._model = (settings.llm or "the server's model") if model else None
        self._systems = systems(self._extractive, assistant, model)
        # Last, so that importing torch counts as loading the model, as it does for a user.
        self._judge = Judge()

    def run(
        self, outcomes: Sequence[Outcome], most: int, progress: Progress = silent
    ) -> SummaryRun:
        shown = [
            replace(each, answer=replace(each.answer, results=each.answer.results[:_RESULTS]))
            for each in outcomes
        ]
        chosen, cases = sample(shown, most, self._gets_a_summary), []
        with progress("Summarising", len(chosen)) as advance:
            for outcome in chosen:
                cases.append(self._case(outcome))
                advance(1)
        return SummaryRun(self._model, self._load_seconds, cases)

    def _gets_a_summary(self, outcome: Outcome) -> bool:
        return self._extractive.summarize(outcome.query.text, outcome.answer) is not None

    def _case(self, outcome: Outcome) -> Case:
        text, answer, summaries = outcome.query.text, outcome.answer, {}
        for name, write in self._systems.items():
            written, cites = write(text, answer), name != NO_SOURCES
            summaries[name] = judge_summary(
                written, text, answer, self._extractive, self._judge, cites=cites
            )
        return Case(outcome, summaries)


def sample(
    outcomes: Sequence[Outcome], most: int, eligible: Callable[[Outcome], bool]
) -> list[Outcome]:
    """Seeded. Queries with a fix and labels come first, since more can be measured on them."""
    order = random.Random(_SEED).sample(outcomes, len(outcomes))
    order.sort(key=lambda outcome: (not outcome.query.fix) + (not outcome.labels))
    return list(islice(filter(eligible, order), min(most, len(order))))
