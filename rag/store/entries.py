"""The derived table of threads. A thread's row number is its key in every derived file."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any, NamedTuple

from rag.analysis.records import STATUS_RANKS, Analysis, ErrorStatement, ThreadFacts
from rag.results import Card, Reply
from rag.sources.links import link_key

_CACHED_THREADS = 8192
ENTRIES_FILE = "entries.sqlite"
# How far a chain of threads that only point to the next is followed.
MOST_HOPS = 3
_SCHEMA = """
CREATE TABLE entries (
    row INTEGER PRIMARY KEY, id TEXT UNIQUE, digest BLOB, status INTEGER, inbound INTEGER,
    year REAL, posts INTEGER, statements TEXT
);
CREATE TABLE details (
    row INTEGER PRIMARY KEY, edition INTEGER, odds TEXT, pointer TEXT, card BLOB, report BLOB,
    rest BLOB
);
CREATE TABLE addresses (address TEXT PRIMARY KEY, row INTEGER) WITHOUT ROWID;
CREATE TABLE pending_links (source INTEGER, address TEXT, in_reply INTEGER);
"""
_LINK = """
CREATE TABLE links (target INTEGER, source INTEGER, in_reply INTEGER, PRIMARY KEY (source, target))
    WITHOUT ROWID;
INSERT INTO links SELECT row, source, max(in_reply)
    FROM pending_links JOIN addresses USING (address)
    WHERE row != source GROUP BY row, source;
DROP TABLE pending_links;
CREATE INDEX by_target ON links (target);
UPDATE entries SET inbound = (SELECT count(*) FROM links WHERE target = row);
"""


def digest(record: bytes) -> bytes:
    import hashlib  # Only a build needs it, and it loads OpenSSL.

    return hashlib.sha256(record).digest()[:16]


class Diagnosis(NamedTuple):
    """What the built-in notes made of a thread's error."""

    # That of the notes. None if the thread states no error.
    edition: int | None
    # By each cause's key.
    odds: dict[str, float]


class Entry(NamedTuple):
    """An analysis as stored. An unchanged thread's entry is carried over to the next build."""

    id: str
    digest: bytes
    status: int
    year: float | None
    posts: int
    statements: str
    edition: int | None
    odds: str
    pointer: str | None
    card: bytes
    report: bytes
    # What only a build needs. It mostly repeats the thread's record, and is compressed against it.
    rest: bytes

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        diagnosis: Diagnosis,
        record: bytes,
        vector_keys: Sequence[int],
        *,
        fix_missing: bool,
    ) -> "Entry":
        rest = {
            "fix_missing": fix_missing,
            "text": analysis.text,
            "addresses": sorted(analysis.addresses),
            "links": sorted(analysis.links),
            "vectors": list(zip(vector_keys, (part for part, _ in analysis.passages), strict=True)),
        }
        card = analysis.card
        return cls(
            *(card.id, digest(record), STATUS_RANKS[card.status], _year(card.created_at)),
            *(analysis.posts, _json(analysis.statements), diagnosis.edition, _json(diagnosis.odds)),
            *(analysis.pointer, _pack(card), _pack(analysis.report), _pack(rest, record)),
        )


class EntryWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.rows = self.missing_fixes = 0
        connection.executescript(_SCHEMA)

    def add(self, entry: Entry, record: bytes) -> list[tuple[int, int]]:
        """Returns the key and the part of each of the entry's vectors."""
        row, rest, sql = self.rows, _unpack(entry.rest, record), self._connection
        self.rows += 1
        self.missing_fixes += rest["fix_missing"]
        sql.execute("INSERT INTO entries VALUES (?, ?, ?, ?, 0, ?, ?, ?)", (row, *entry[:6]))
        sql.execute("INSERT INTO details VALUES (?, ?, ?, ?, ?, ?, ?)", (row, *entry[6:]))
        sql.executemany(
            "INSERT OR IGNORE INTO addresses VALUES (?, ?)",
            ((address, row) for address in rest["addresses"]),
        )
        sql.executemany(
            "INSERT INTO pending_links VALUES (?, ?, ?)", ((row, *link) for link in rest["links"])
        )
        return [(key, part) for key, part in rest["vectors"]]

    def settle_duplicates(self) -> list[int]:
        """Gives each duplicate of a solved thread the status `likely`, and returns their rows."""
        sql, entries = self._connection.execute, Entries(self._connection)
        query = "SELECT row, pointer FROM entries JOIN details USING (row) WHERE NOT status"
        originals = {
            row: entries.row_at(link_key(pointer) or "")
            for row, pointer in sql(f"{query} AND pointer IS NOT NULL").fetchall()
        }
        settled = []
        for row, original in originals.items():
            for _ in range(MOST_HOPS - 1):
                original = original if original is None else originals.get(original, original)
            fix = None if original is None else entries.card(original)[0].fix
            if fix and fix.text:
                sql("UPDATE entries SET status = ? WHERE row = ?", (STATUS_RANKS["likely"], row))
                settled.append(row)
        return settled

    def finish(self) -> None:
        """Links are resolved last, among the threads present: a cut index has no later ones."""
        self._connection.executescript(_LINK)
        self._connection.commit()


class Entries:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        # Every question scores a few hundred threads, and common errors bring up the same ones.
        self.scored_by = lru_cache(_CACHED_THREADS)(partial(_scored_by, connection))

    def entry(self, thread_id: str) -> Entry | None:
        found = self._sql(
            "SELECT id, digest, status, year, posts, statements, edition, odds, pointer, card, "
            "report, rest FROM entries JOIN details USING (row) WHERE id = ?",
            (thread_id,),
        ).fetchone()
        if not found:
            return None
        # A duplicate's column holds its original's status, and that thread may be gone now.
        entry = Entry(*found)
        own_status = STATUS_RANKS[_unpack(entry.card)["status"]] if entry.pointer else entry.status
        return entry._replace(status=own_status)

    def row_at(self, address: str) -> int | None:
        """By thread id, or by the key of a link."""
        found = self._sql(
            "SELECT row FROM entries WHERE id = ?1 "
            "UNION ALL SELECT row FROM addresses WHERE address = ?1",
            (address,),
        ).fetchone()
        return found[0] if found else None

    def card(self, row: int) -> tuple[Card, str | None]:
        """The card, and the link that its fix consists of, if any."""
        query = "SELECT card, pointer FROM details WHERE row = ?"
        packed, pointer = self._sql(query, (row,)).fetchone()
        stored = _unpack(packed)
        replies = {name: Reply(**stored[name]) for name in ("fix", "correction") if stored[name]}
        return Card(**stored | replies), pointer

    def report(self, thread_id: str) -> str:
        """The thread's first post as plain text, if it states an error."""
        query = "SELECT report FROM entries JOIN details USING (row) WHERE id = ?"
        return str(_unpack(self._sql(query, (thread_id,)).fetchone()[0]))

    def diagnosis(self, thread_id: str) -> Diagnosis:
        query = "SELECT edition, odds FROM entries JOIN details USING (row) WHERE id = ?"
        edition, odds = self._sql(query, (thread_id,)).fetchone()
        return Diagnosis(edition, json.loads(odds))

    def first_rows(self, limit: int, least_status: int) -> list[int]:
        query = "SELECT row FROM entries WHERE status >= ? LIMIT ?"
        return [row for (row,) in self._sql(query, (least_status, limit))]

    def links_from(self, rows: Sequence[int], least_status: int) -> list[tuple[int, int]]:
        return self._sql(
            "SELECT source, target FROM links JOIN entries ON row = target "
            "WHERE source IN (SELECT value FROM json_each(?)) AND status >= ?",
            (json.dumps(rows), least_status),
        ).fetchall()

    def texts(self, records: Iterable[bytes]) -> Iterator[tuple[int, int, str]]:
        """Each row, its status and its text for the keyword index, given each row's record."""
        query = "SELECT row, status, rest FROM entries JOIN details USING (row) ORDER BY row"
        for (row, status, rest), record in zip(self._sql(query), records, strict=True):
            yield row, status, _unpack(rest, record)["text"]

    def reply_links(self) -> list[tuple[str, str]]:
        """Pairs of ids: a thread, and another that one of its replies links to."""
        return self._sql(
            "SELECT sources.id, targets.id FROM links "
            "JOIN entries sources ON sources.row = source "
            "JOIN entries targets ON targets.row = target WHERE in_reply ORDER BY 1, 2"
        ).fetchall()


def _scored_by(
    connection: sqlite3.Connection, row: int
) -> tuple[ThreadFacts, list[ErrorStatement]]:
    query = "SELECT inbound, status, year, posts, statements FROM entries WHERE row = ?"
    *facts, statements = connection.execute(query, (row,)).fetchone()
    return ThreadFacts(*facts), list(map(ErrorStatement._make, json.loads(statements)))


def _year(timestamp: str | None) -> float | None:
    return int(timestamp[:4]) + int(timestamp[5:7]) / 12 if timestamp else None


def _as_dict(record: Card | Reply) -> dict[str, Any]:
    """Unlike `asdict`, it copies nothing."""
    return {each.name: getattr(record, each.name) for each in fields(record)}


def _json(value: object) -> str:
    return json.dumps(value, default=_as_dict, separators=(",", ":"))


def _pack(value: object, dictionary: bytes = b"") -> bytes:
    packer = zlib.compressobj(zdict=dictionary)
    return packer.compress(_json(value).encode()) + packer.flush()


def _unpack(packed: bytes, dictionary: bytes = b"") -> Any:
    return json.loads(zlib.decompressobj(zdict=dictionary).decompress(packed))
