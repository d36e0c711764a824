"""What one run of the job showed."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from rag.core.source import Source
from rag.results import Answer, Cause


@dataclass(frozen=True, slots=True)
class StatementLines:
    """Lines of a file of the user's, by its real path."""

    file: str
    first: int
    last: int


def statement_at(source: Source, file: str, line: int) -> StatementLines | None:
    """Of a compound one, its header. A mended job reaches no `raise`, so its `if` stands in."""
    around = source.statements_at(line)
    if around and isinstance(around[-1], ast.Raise):
        around = [node for node in around[-2:] if isinstance(node, ast.If)]
    if not around:
        return None
    return StatementLines(
        file, around[-1].lineno, source.position(source.header(around[-1]).end)[0]
    )


@dataclass(frozen=True, slots=True)
class Training:
    """As the watch last reported it. None is for what it could not see."""

    steps: int = 0
    finite: bool | None = None
    moved: bool | None = None
    first_loss: float | None = None
    loss: float | None = None


@dataclass(frozen=True, slots=True)
class Goal:
    """How far a run must get before it may be stopped."""

    statement: StatementLines | None = None
    steps: int = 0
    seconds: float = 0


# "stopped" is well past the goal or a finding. "blocked" is by the confinement.
End = Literal["finished", "failed", "stalled", "stopped", "timed out", "blocked"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    end: End
    seconds: float
    status: int = 0
    # The failure that ended it, then the findings.
    answer: Answer = field(default_factory=Answer)
    # What was found in it that raised no error.
    findings: list[Cause] = field(default_factory=list)
    # The output that holds the error, and what the probe recorded of it.
    output: str = ""
    inspection: dict[str, Any] = field(default_factory=dict)
    # The user's files and lines in the traceback, outermost first.
    places: list[tuple[str, int]] = field(default_factory=list)
    statement: StatementLines | None = None
    # Whether it ran the goal's statement without an error.
    passed: bool = False
    training: Training = Training()
    # Why `--check` failed, if it did.
    check_failure: str | None = None

    @property
    def is_broken(self) -> bool:
        return self.end in ("failed", "stalled")

    def fails_as(self, other: "Trial") -> bool:
        """Paths and addresses differ between any two trials."""

        def gist(trial: Trial) -> str:
            error = trial.answer.error
            said = f"{error.type}: {error.message}" if error else trial.problem
            return re.sub(r"\S*[/\\]\S*|0x[\da-f]+|\d{5,}", "", said)

        return gist(self) == gist(other)

    @property
    def problem(self) -> str:
        """In a line."""
        if error := self.answer.error:
            worded = (line for line in error.message.splitlines() if any(map(str.isalnum, line)))
            message = next(worded, "").strip()[:200]
            return f"{error.type}: {message}" if error.type else message
        if self.end == "failed":
            return f"exit status {self.status}"
        return self.findings[0].title if self.findings else ""
