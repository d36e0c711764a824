"""The folder that a fetch fills: forum.json, one file a topic, and hidden bookkeeping."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from rag.errors import RagError
from rag.sources.discourse.address import DUMP_VERSION, MARKER_NAME, read_marker
from rag.sources.fetched_folder import (
    claimed_folder,
    holds_files,
    numbered_file,
    stored_numbers,
    write_whole,
)
from rag.sources.fields import Json

log = logging.getLogger(__name__)

_STATE = ".fetch-state-1.sqlite"


@dataclass(frozen=True, slots=True)
class StoredTopic:
    """What is known of a stored topic."""

    id: int
    # The fingerprint of its list entry when it was fetched; None if no list had it.
    stamp: str | None = ""
    solved: bool = False
    created_at: str | None = None
    category: int | None = None
    fetched_at: float = 0
    with_key: bool = False


class ForumDump:
    """A topic's file is written before its row, so a crash between the two costs one request."""

    def __init__(self, folder: Path, base_url: str, state: sqlite3.Connection) -> None:
        self._folder = folder
        self._base_url = base_url
        self._state = state
        known = {row[0]: StoredTopic(*row) for row in state.execute("SELECT * FROM topics")}
        ids = stored_numbers(folder / "topics")
        self.topics = {id_: known.get(id_) or StoredTopic(id_) for id_ in ids}

    def store(self, topic: Json, stored: StoredTopic) -> None:
        if not (marker := self._folder / MARKER_NAME).exists():
            write_whole(
                self._folder, marker, {"rag_dump": DUMP_VERSION, "base_url": self._base_url}
            )
        write_whole(self._folder, self._path(stored.id), topic)
        self._state.execute("REPLACE INTO topics VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(stored))
        self.topics[stored.id] = stored

    def remove(self, topic_id: int) -> None:
        self._path(topic_id).unlink(missing_ok=True)
        self._state.execute("DELETE FROM topics WHERE id = ?", (topic_id,))
        del self.topics[topic_id]

    def _path(self, topic_id: int) -> Path:
        return numbered_file(self._folder / "topics", topic_id)


@contextmanager
def open_dump(folder: Path, base_url: str) -> Iterator[ForumDump]:
    with (
        claimed_folder(folder, lambda: _check_is_ours(folder, base_url)),
        closing(_open_state(folder / _STATE)) as state,
    ):
        yield ForumDump(folder, base_url, state)


def _check_is_ours(folder: Path, base_url: str) -> None:
    if not folder.exists():
        return
    marked = read_marker(folder / MARKER_NAME)
    if not marked and holds_files(folder):
        raise RagError(f"{folder} holds files that are not a fetched forum. Give another --out.")
    if marked and marked != base_url:
        raise RagError(
            f"{folder} holds {marked}, not {base_url}. Give another --out or, "
            f"if the forum has moved, correct base_url in its {MARKER_NAME}."
        )


def _open_state(path: Path) -> sqlite3.Connection:
    try:
        return _connect(path)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        log.warning("%s is damaged, so the topics will be fetched again.", path)
        path.unlink()
        return _connect(path)


def _connect(path: Path) -> sqlite3.Connection:
    state = sqlite3.connect(path, isolation_level=None)
    try:
        state.execute("PRAGMA synchronous = OFF")
        state.execute(
            "CREATE TABLE IF NOT EXISTS topics "
            "(id INTEGER PRIMARY KEY, stamp, solved, created_at, category, fetched_at, with_key)"
        )
        if state.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
    except sqlite3.Error:
        state.close()
        raise
    return state
