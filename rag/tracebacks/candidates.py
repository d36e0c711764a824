"""An error as it was found, before the root is chosen."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from rag.tracebacks.model import ErrorKind, Frame

Link = Literal["cause", "context"]


class Evidence(IntEnum):
    GUESSED = 0  # only the words around it say that this is an error
    MENTIONED = 1  # inside a sentence or a comment
    PRINTED = 2


@dataclass(frozen=True, slots=True)
class Candidate:
    type: str | None
    message: str
    kind: ErrorKind = "message"
    evidence: Evidence = Evidence.PRINTED
    frames: tuple[Frame, ...] = ()
    link: Link | None = None  # how it follows from the exception before it
    stream: str = ""  # the rank or worker that printed it
    context: str = ""  # related lines, shown below the message but left out of the signature
    ignored: bool = False  # Python printed "Exception ignored in"
    tolerated: bool = False  # the program logged it as a warning, or said that it would go on
    after_output: bool = False  # routine output, and no person's words, since the last exception
    after_progress: bool = False  # some of that output shows the program at work
    output_lines: int = 0  # how many lines of it
    supersedes: bool = False  # the asker or a report says that earlier errors are not the problem
    unwrapped: bool = False  # the cause that it quotes has become a candidate of its own

    @property
    def name(self) -> str:
        return (self.type or "").rpartition(".")[2]

    @property
    def first_line(self) -> str:
        return self.message.partition("\n")[0]
