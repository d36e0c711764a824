"""What is derived from one thread."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from rag.results import Card

STATUS_LEVELS = {"any": 0, "unresolved": 0, "likely": 1, "accepted": 2}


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


class StatedError(NamedTuple):
    type: str | None
    signature: str
    message: str
    in_question: bool


class Evidence(NamedTuple):
    """What ranking reads of every candidate, so it is kept small."""

    title: str
    errors: list[StatedError]
    # The failing line and the innermost library functions of the question's traceback.
    calls: str
    question_likes: int
    fix_likes: int
    replies: int


class Link(NamedTuple):
    address: str
    in_reply: bool


@dataclass(frozen=True, slots=True)
class Analysis:
    card: Card
    evidence: Evidence
    passages: list[Passage]
    keywords: dict[str, str]
    addresses: set[str]
    links: set[Link]
    # What a thread that this one was sent to is remembered for.
    gist: str
    # Where the fix points, if a link is all that it offers.
    pointer: str | None
