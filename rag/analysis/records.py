"""What is derived from one thread."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from rag.results import Card

# Stored as numbers, so that "this status or better" is one comparison.
STATUS_RANKS = {"any": 0, "unresolved": 0, "likely": 1, "accepted": 2}


class Part(IntEnum):
    """The part of a thread that a vector stands for."""

    TITLE = 0
    ERROR = 1
    QUESTION = 2
    FIX = 3
    REPLY_ERROR = 4
    OTHER = 5


class Passage(NamedTuple):
    part: Part
    text: str


class ErrorStatement(NamedTuple):
    """An error in a thread's question, or, last, its title, which often quotes one."""

    words: list[str]
    dtypes: list[str]
    is_error: bool
    text: str


class ThreadFacts(NamedTuple):
    inbound: int
    status: int
    year: float | None
    posts: int


class OutgoingLink(NamedTuple):
    address: str
    in_reply: bool


@dataclass(frozen=True, slots=True)
class Analysis:
    card: Card
    posts: int
    statements: list[ErrorStatement]
    passages: list[Passage]
    text: str
    # The first post as plain text, if it states an error. The notes diagnose it as they do a paste.
    report: str
    addresses: set[str]
    links: set[OutgoingLink]
    # Where the fix points, if a link is all that it offers, or the thread that this duplicates.
    pointer: str | None
