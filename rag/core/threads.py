"""Threads as they were read: what every source yields and the durable layer stores."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rag.results import Kind

Markup = Literal["html", "text", "markdown"]
Role = Literal["maintainer", "contributor", "bot"]


@dataclass(frozen=True, slots=True)
class Post:
    number: int
    url: str | None
    body: str
    markup: Markup
    author: str | None = None
    # Every timestamp is UTC, as 2021-08-04T11:30:04Z, so that strings compare as times do.
    created_at: str | None = None
    likes: int = 0
    accepted: bool = False
    reply_to: int | None = None
    # Outgoing links that the site lists beside the body. Never backlinks.
    links: tuple[str, ...] = ()
    role: Role | None = None
    # For attribution, where the licence goes by the post.
    author_url: str | None = None
    license: str | None = None


@dataclass(frozen=True, slots=True)
class Thread:
    """A question and its replies. A note is a thread of one post, which is its own fix."""

    id: str
    url: str | None
    title: str
    posts: tuple[Post, ...]
    kind: Kind = "thread"
    created_at: str | None = None
    # The latest post or edit. Of two copies of a thread, the later one is kept.
    updated_at: str | None = None
    tags: tuple[str, ...] = ()
    license: str | None = None
    # The accepted post's address, when the source names one that it does not hold.
    missing_fix_url: str | None = None
    # From an issue tracker, where posts follow templates and closing need not mean solving.
    is_issue: bool = False
    closed_at: str | None = None
    # Why an issue was closed: "completed", "not_planned", "duplicate" or "unknown".
    close_reason: str | None = None
    # The address of the thread that this one was closed in favour of.
    duplicate_of: str | None = None
    # A note's, whole, with dates as text.
    front_matter: dict[str, Any] = field(default_factory=dict, hash=False)
