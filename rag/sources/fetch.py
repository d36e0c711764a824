"""What a fetcher is asked for, and what it reports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Selection:
    everything: bool = False
    limit: int | None = None
    categories: Sequence[str] = ()
    # Days on which topics were started, as 2024-05-06: from `since`, and before `until`.
    since: str | None = None
    until: str | None = None

    def covers_date(self, created_at: str | None) -> bool:
        return not created_at or (self.since or "") <= created_at < (self.until or "9999")


@dataclass(frozen=True, slots=True)
class FetchRequest:
    url: str
    folder: Path
    selection: Selection
    # Requests a minute; None for the most that is allowed.
    rate: int | None
    # The config's sites of the same type. A key may be for any one of them.
    sites: Sequence[str]


@dataclass(slots=True)
class FetchReport:
    new: int = 0
    refreshed: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0
    stored: int = 0
    requests: int = 0
    only_solved: bool = False
    # What the site calls the things that were counted.
    noun: str = "topics"


def folder_name(url: str) -> str:
    """For a folder that we name ourselves: `github.com+pytorch+pytorch`."""
    return "+".join(re.findall(r"\w[\w.-]*", url.lower().rpartition("://")[2].rpartition("@")[2]))
