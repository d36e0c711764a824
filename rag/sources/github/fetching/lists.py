"""What the two APIs have in common: a list of threads, latest update first, and their download."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from rag.sources import fields
from rag.sources.crawling import Download
from rag.sources.fields import Json
from rag.sources.github.posts import either

Section = Literal["issues", "discussions"]


@dataclass(frozen=True, slots=True)
class ListedThread:
    number: int
    created_at: str | None
    updated_at: str
    # A closed issue, or an answered discussion.
    is_settled: bool


@dataclass(frozen=True, slots=True)
class Page:
    entries: list[ListedThread]
    next_cursor: str | None
    # The length of the whole list, if the API gives it.
    total: int | None = None


class Threads(Protocol):
    """A repository's issues, or its discussions."""

    section: Section
    # How many old copies a run can afford to fetch again.
    stale_a_run: int

    def page(self, cursor: str | None, *, only_settled: bool, since: str) -> Page:
        """Entries that were updated before `since` may be left out."""

    def download(self, numbers: Sequence[int]) -> Iterator[tuple[int, Download]]: ...


def updated_at(record: Json) -> str:
    return fields.timestamp(either(record, "updated_at", "updatedAt")) or ""


def entries_of(records: Sequence[Json]) -> list[ListedThread]:
    return [
        ListedThread(
            number,
            fields.timestamp(either(record, "created_at", "createdAt")),
            updated_at(record),
            str(record.get("state")).lower() == "closed" or fields.flag(record.get("isAnswered")),
        )
        for record in records
        if (number := fields.positive(record.get("number")))
    ]
