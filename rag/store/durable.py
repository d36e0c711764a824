"""The durable layer: threads as they were read, and where they came from."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from rag.core.threads import Post, Thread

# Threads are large rows, which would leave much of each default-sized page unused.
_SCHEMA = """
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS sources (path TEXT PRIMARY KEY, base_url TEXT);
CREATE TABLE IF NOT EXISTS source_tags (source TEXT NOT NULL, tag TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY, kind TEXT NOT NULL, thread BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS notes ON threads (id) WHERE kind = 'note';
CREATE TABLE IF NOT EXISTS origins (
    thread TEXT NOT NULL, source TEXT NOT NULL, file TEXT NOT NULL,
    PRIMARY KEY (thread, source, file)
) WITHOUT ROWID;
"""
_DEFAULTS = {kind: [(each.name, each.default) for each in fields(kind)] for kind in (Thread, Post)}


@dataclass(frozen=True, slots=True)
class IndexedSource:
    path: str
    base_url: str | None = None
    tags: tuple[str, ...] = ()


def to_record(thread: Thread) -> bytes:
    return json.dumps(thread, default=_fields, separators=(",", ":")).encode()


def from_record(record: bytes) -> Thread:
    stored = json.loads(record)
    posts = [Post(**_with_tuples(post)) for post in stored["posts"]]
    return Thread(**_with_tuples(stored | {"posts": posts}))


def pack(thread: Thread) -> bytes:
    return zlib.compress(to_record(thread))


def unpack(packed: bytes) -> Thread:
    return from_record(zlib.decompress(packed))


class ThreadStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def create_tables(self) -> None:
        self.connection.executescript(_SCHEMA)

    def __len__(self) -> int:
        return int(self.connection.execute("SELECT count(*) FROM threads").fetchone()[0])

    def __iter__(self) -> Iterator[Thread]:
        return map(_unpacked, self.connection.execute("SELECT thread FROM threads ORDER BY id"))

    def records(self) -> Iterator[tuple[str, str, bytes]]:
        """Each thread's id, kind and record, which is quicker to get than the thread."""
        rows = self.connection.execute("SELECT id, kind, thread FROM threads ORDER BY id")
        return ((thread_id, kind, zlib.decompress(packed)) for thread_id, kind, packed in rows)

    def notes(self) -> Iterator[Thread]:
        query = "SELECT thread FROM threads WHERE kind = 'note' ORDER BY id"
        return map(_unpacked, self.connection.execute(query))

    def get(self, thread_id: str) -> Thread | None:
        packed = self.get_packed(thread_id)
        return unpack(packed) if packed else None

    def get_packed(self, thread_id: str) -> bytes | None:
        query = "SELECT thread FROM threads WHERE id = ?"
        row = self.connection.execute(query, (thread_id,)).fetchone()
        return row[0] if row else None

    def put(self, thread: Thread) -> None:
        self.put_packed(thread.id, thread.kind, pack(thread))

    def put_packed(self, thread_id: str, kind: str, packed: bytes) -> None:
        self.connection.execute("REPLACE INTO threads VALUES (?, ?, ?)", (thread_id, kind, packed))

    def sources(self) -> list[IndexedSource]:
        sql = self.connection.execute
        # An index from an earlier release gets this table at its next build.
        has_tags = sql("SELECT 1 FROM sqlite_master WHERE name = 'source_tags'").fetchone()
        tags = (
            sql("SELECT source, tag FROM source_tags ORDER BY rowid").fetchall() if has_tags else []
        )
        return [
            IndexedSource(path, base_url, tuple(tag for source, tag in tags if source == path))
            for path, base_url in sql("SELECT path, base_url FROM sources ORDER BY 1")
        ]

    def remember(self, source: IndexedSource) -> None:
        self.connection.execute(
            "REPLACE INTO sources VALUES (?, ?)", (source.path, source.base_url)
        )
        self.connection.execute("DELETE FROM source_tags WHERE source = ?", (source.path,))
        tags = ((source.path, tag) for tag in source.tags)
        self.connection.executemany("INSERT INTO source_tags VALUES (?, ?)", tags)

    def threads_by_source(self) -> dict[str, int]:
        query = "SELECT source, count(DISTINCT thread) FROM origins GROUP BY source"
        return dict(self.connection.execute(query))


def _fields(record: Thread | Post) -> dict[str, Any]:
    """Leaves out default values, so that adding a field with a default needs no new format."""
    return {
        name: value
        for name, default in _DEFAULTS[type(record)]
        if (value := getattr(record, name)) != default and value != {}
    }


def _unpacked(row: tuple[bytes]) -> Thread:
    return unpack(row[0])


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(each) if isinstance(each, list) else each for name, each in stored.items()}
