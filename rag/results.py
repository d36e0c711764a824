"""What `Assistant` returns. `to_dict()` gives exactly what `--json` prints."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Kind = Literal["thread", "note", "builtin"]
Status = Literal["accepted", "likely", "unresolved"]
Confidence = Literal["high", "low", "none"]
Origin = Literal["team", "note", "versions", "rule", "watch", "thread", "model"]


@dataclass(frozen=True, slots=True)
class Reply:
    """A post, as Markdown. `text` is None when the dump lacks the post."""

    url: str | None
    author: str | None
    text: str | None
    created_at: str | None = None
    author_url: str | None = None
    # Where it goes by the post. Otherwise the thread's applies.
    license: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """What is shown of any thread."""

    id: str
    title: str
    url: str | None
    kind: Kind
    status: Status
    created_at: str | None
    license: str | None
    fix: Reply | None
    # What the asker changed about the fix to make it work.
    correction: Reply | None = None
    # The thread's own answer, when that only points to the post in `fix`.
    via: Reply | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Card):
    score: float
    confidence: Confidence
    # Each signal's part in the score. Its keys follow the ranker and may change.
    explain: dict[str, float] | None = None
    # Why its fix no longer holds, if it does not.
    outdated: str | None = None
    # The key of the cause that this thread had, if it is one that the user's message can have.
    cause_key: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownThread(Card):
    posts: list[Reply]


@dataclass(frozen=True, slots=True)
class UnderstoodError:
    type: str | None
    message: str
    signature: str
    failing_line: str | None


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int
    code: str


@dataclass(frozen=True, slots=True)
class Edit:
    """Text that replaces a span of a file. Lines count from 1, and characters in a line from 0."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """What mends a failure: edits of the user's files, or a command that installs packages."""

    # The edits, as `patch -p1` applies them in the working folder.
    diff: str | None = None
    command: list[str] | None = None
    # True only after a trial run.
    proved: bool = False
    edits: list[Edit] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """One reason for the failure, and the change to make."""

    title: str
    # Markdown. If the origin is "thread", it is a stranger's words.
    advice: str
    confidence: Literal["high", "low"]
    # Names the kind of cause, whatever names and numbers the title has.
    key: str = ""
    origin: Origin = "rule"
    evidence: list[str] = field(default_factory=list)
    # One thing to print or try that tells this cause from the others.
    check: str | None = None
    # The line to change, which is often not the line that failed.
    location: Location | None = None
    change: Change | None = None
    note: str | None = None
    # Ids of the answer's results.
    threads: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Rank:
    """What one process of a distributed job was doing."""

    rank: int
    host: str | None
    state: str
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    # The compute capability, as in "8.6".
    capability: str | None = None
    driver: str | None = None


@dataclass(frozen=True, slots=True)
class Environment:
    """What is known of the failed program's installation. Anything left out is unknown."""

    python: str | None = None
    # Normalised distribution names, as in "huggingface-hub", and their versions.
    packages: dict[str, str] = field(default_factory=dict)
    gpus: list[Gpu] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Citation:
    label: int
    url: str | None
    id: str
    attribution: str | None = None


@dataclass(frozen=True, slots=True)
class SummaryPart:
    """A sentence or a block of code, and the label of the post that it rests on."""

    # The model's sentence, the post's own sentence or code, or a heading or warning of ours.
    kind: Literal["llm", "quote", "code", "heading"]
    text: str
    # 0 for a model's own guess, which cites nothing.
    label: int
    # It has the other asker's sizes or names in it, not this user's.
    theirs: bool = False

    def markdown(self, previous: "SummaryPart | None" = None) -> str:
        if self.kind == "code":
            lead = "Code from that thread, with its names and sizes" if self.theirs else "The code"
            fence = max(["``", *re.findall("`+", self.text)], key=len) + "`"
            block = f"{fence}\n{self.text}\n{fence}"
            led_into = previous and previous.text.endswith(":") and not self.theirs
            return block if led_into else f"{lead}: [{self.label}]\n{block}"
        if self.kind == "heading":
            lead = "\n" if previous else ""
        else:
            said_already = previous and previous.theirs and previous.label == self.label
            lead = "In that thread: " if self.theirs and not said_already else ""
        return f"{lead}{self.text} [{self.label}]" if self.label else self.text


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    parts: list[SummaryPart]
    citations: list[Citation]
    method: Literal["llm", "extractive"]
    fallback_reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    error: UnderstoodError | None = None
    # That of the first cause. Without a default, the OpenAPI schema would leave it out.
    confidence: Confidence = field(init=False, default="none")
    causes: list[Cause] = field(default_factory=list)
    # The keys of a note's causes that are not shown and that no fact rules out.
    more_causes: list[str] = field(default_factory=list)
    # What was seen, whether or not a cause follows from it.
    observed: list[str] = field(default_factory=list)
    ranks: list[Rank] = field(default_factory=list)
    environment: Environment | None = None
    results: list[Result] = field(default_factory=list)
    summary: Summary | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "confidence", self.causes[0].confidence if self.causes else "none")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
