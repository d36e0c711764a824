"""Whether the first thing shown is the user's fix, on a set of diagnosed failures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rag.assistant import open_assistant
from rag.core.progress import Progress, silent
from rag.core.settings import Settings
from rag.errors import RagError
from rag.evaluation.metrics import Share, root_error_found
from rag.evaluation.query_set import read_patterns, read_records
from rag.results import Answer, Confidence

CASES_FILE = "cases.jsonl"
# How much of the first cause a person is taken to read.
READ = 600


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    text: str
    # Patterns for the remedy, and for advice that would do harm. With no remedy, no cause
    # should be `high`.
    accept: tuple[re.Pattern[str], ...]
    reject: tuple[re.Pattern[str], ...]
    error: str | None
    fix: str | None
    # Shared by the cases that have one message and different causes.
    family: str | None


@dataclass(frozen=True, slots=True)
class CaseScore:
    id: str
    right: bool
    harmful: bool
    confidence: Confidence
    root_error_found: bool | None
    shown: str
    fix: str | None
    text: str


@dataclass(frozen=True, slots=True)
class CauseReport:
    set: str
    right: Share
    right_when_high: Share
    no_cause: Share
    harmful: Share
    root_error_found: Share
    cases: list[CaseScore]


def cases_file(path: Path) -> Path | None:
    """The file of diagnosed failures that a path names, if it names one."""
    return next((each for each in (path, path / CASES_FILE) if each.is_file()), None)


def read_cases(path: Path) -> list[Case]:
    cases = [_case(record, place) for place, record in read_records(path)]
    if not cases:
        raise RagError(f"{path} holds no case. Write one object a line, with `text` and `accept`.")
    return cases


def score_causes(settings: Settings, path: Path, progress: Progress = silent) -> CauseReport:
    cases, scores = read_cases(path), []
    assistant = open_assistant(settings)
    with progress("Diagnosing", len(cases)) as advance:
        for case in cases:
            scores.append(score_case(case, assistant.ask(case.text), cases))
            advance(1)
    return CauseReport(
        set=path.resolve().parent.name if path.name == CASES_FILE else path.name,
        right=Share.true_in(each.right for each in scores),
        right_when_high=Share.true_in(each.right for each in scores if each.confidence == "high"),
        no_cause=Share.true_in(each.confidence == "none" for each in scores),
        harmful=Share.true_in(each.harmful for each in scores),
        root_error_found=Share.true_in(each.root_error_found for each in scores),
        cases=scores,
    )


def first_cause_text(answer: Answer) -> str:
    return "".join(f"{cause.title}\n{cause.advice}" for cause in answer.causes[:1])[:READ]


def holds_fix(accept: Sequence[str], text: str) -> bool | None:
    """In the part that is read, so that a longer text gains nothing. None with no pattern."""
    found = (re.search(each, text[:READ], re.IGNORECASE | re.DOTALL) for each in accept)
    return any(found) if accept else None


def score_case(case: Case, answer: Answer, cases: Sequence[Case]) -> CaseScore:
    shown = first_cause_text(answer)

    def says(patterns: Sequence[re.Pattern[str]]) -> bool:
        return any(pattern.search(shown) for pattern in patterns)

    confidence = answer.confidence
    # An answer that lists every remedy for the message has not diagnosed this case.
    siblings = (each for each in cases if case.family and each.family == case.family)
    hedges = any(says(each.accept) for each in siblings if each is not case)
    right = says(case.accept) and not hedges if case.accept else confidence != "high"
    root = root_error_found(case.error, answer.error)
    harmful = says(case.reject)
    return CaseScore(
        case.id, right and not harmful, harmful, confidence, root, shown, case.fix, case.text
    )


def _case(record: Any, place: str) -> Case:
    text = (record.get("text") or record.get("traceback")) if isinstance(record, dict) else None
    if not isinstance(text, str) or not text.strip() or "accept" not in record:
        raise RagError(
            f"{place} is not a diagnosed failure. Give it `text` and `accept`, "
            "or name a folder with queries.jsonl and qrels.txt."
        )

    def optional(name: str) -> str | None:
        return str(record[name]) if record.get(name) else None

    return Case(
        id=optional("id") or place.rpartition(", ")[2],
        text=text,
        accept=read_patterns(record, "accept", place),
        reject=read_patterns(record, "reject", place),
        error=optional("error"),
        fix=optional("fix"),
        family=optional("family") if record.get("kind") == "cause" else None,
    )
