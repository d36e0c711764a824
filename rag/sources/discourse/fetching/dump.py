"""A forum's fetched folder, and the table of topics that a fetch resumes from."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

from rag.core.scratch_database import open_or_replace
from rag.sources.discourse.address import MARKER, forum_at
from rag.sources.fetched_folder import FetchedFolder

SECTION = "topics"
_STATE = ".fetch-state-1.sqlite"
_SETUP = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS topics
    (id INTEGER PRIMARY KEY, stamp, solved, created_at, category, fetched_at, with_key);
"""


@dataclass(frozen=True, slots=True)
class StoredTopic:
    id: int
    # The fingerprint of its list entry when it was fetched; None if no list had it.
    stamp: str | None = ""
    solved: bool = False
    created_at: str | None = None
    category: int | None = None
    fetched_at: float = 0
    with_key: bool = False


class ForumDump(FetchedFolder):
    """A topic's file is written before its row, so a crash between the two costs one request."""

    def __init__(self, path: Path, base_url: str) -> None:
        super().__init__(path, MARKER, base_url, lambda held: forum_at(held) == base_url)
        self.topics: dict[int, StoredTopic] = {}

    @contextmanager
    def claimed(self) -> Iterator[Self]:
        with super().claimed(), closing(open_or_replace(self.path / _STATE, _SETUP)) as self._state:
            self._state.isolation_level = None  # Commits each statement.
            rows = self._state.execute("SELECT * FROM topics")
            known = {row[0]: StoredTopic(*row) for row in rows}
            self.topics = {id_: known.get(id_) or StoredTopic(id_) for id_ in self.numbers(SECTION)}
            yield self

    def remember(self, topic: StoredTopic) -> None:
        self._state.execute("REPLACE INTO topics VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(topic))
        self.topics[topic.id] = topic

    def remove(self, section: str, number: int) -> None:
        super().remove(section, number)
        self._state.execute("DELETE FROM topics WHERE id = ?", (number,))
        del self.topics[number]
