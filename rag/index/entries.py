"""The derived table of threads. A thread's row number is its key in every derived file."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from rag.index.records import STATUS_LEVELS, Analysis, Evidence, StatedError
from rag.results import Card, Reply

ENTRIES_FILE = "entries.sqlite"
_SCHEMA = """
CREATE TABLE entries (
    row INTEGER PRIMARY KEY, id TEXT UNIQUE, digest BLOB, level INTEGER, inbound INTEGER,
    evidence TEXT
);
CREATE TABLE details (row INTEGER PRIMARY KEY, card BLOB, pointer TEXT, gist TEXT, rest BLOB);
CREATE TABLE addresses (address TEXT PRIMARY KEY, row INTEGER) WITHOUT ROWID;
CREATE TABLE pending_links (source INTEGER, address TEXT, in_reply INTEGER);
"""
_LINK = """
CREATE TABLE links (target INTEGER, source INTEGER, in_reply INTEGER, PRIMARY KEY (target, source))
    WITHOUT ROWID;
INSERT INTO links SELECT row, source, max(in_reply)
    FROM pending_links JOIN addresses USING (address)
    WHERE row != source GROUP BY row, source;
DROP TABLE pending_links;
UPDATE entries SET inbound = (SELECT count(*) FROM links WHERE target = row);
"""
_MOST_REFERRALS = 50


class Entry(NamedTuple):
    """An analysis as stored. An unchanged thread's entry is carried over to the next build."""

    id: str
    digest: bytes
    level: int
    evidence: str
    card: bytes
    pointer: str | None
    gist: str
    rest: bytes

    @classmethod
    def of(cls, analysis: Analysis, digest: bytes, vector_keys: Sequence[int]) -> "Entry":
        rest = {
            "keywords": analysis.keywords,
            "addresses": sorted(analysis.addresses),
            "links": sorted(analysis.links),
            "vectors": list(zip(vector_keys, (part for part, _ in analysis.passages), strict=True)),
        }
        card = analysis.card
        return cls(
            *(card.id, digest, STATUS_LEVELS[card.status], json.dumps(analysis.evidence)),
            *(_pack(asdict(card)), analysis.pointer, analysis.gist, _pack(rest)),
        )


class EntryWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.rows = 0
        connection.executescript(_SCHEMA)

    def add(self, entry: Entry) -> list[tuple[int, int]]:
        """Returns the key and the part of each of the entry's vectors."""
        row, rest, sql = self.rows, _unpack(entry.rest), self._connection
        self.rows += 1
        sql.execute("INSERT INTO entries VALUES (?, ?, ?, ?, 0, ?)", (row, *entry[:4]))
        sql.execute("INSERT INTO details VALUES (?, ?, ?, ?, ?)", (row, *entry[4:]))
        sql.executemany(
            "INSERT OR IGNORE INTO addresses VALUES (?, ?)",
            ((address, row) for address in rest["addresses"]),
        )
        sql.executemany(
            "INSERT INTO pending_links VALUES (?, ?, ?)", ((row, *link) for link in rest["links"])
        )
        return [(key, part) for key, part in rest["vectors"]]

    def finish(self) -> None:
        """Links are resolved last, among the threads present: a cut index has no later ones."""
        self._connection.executescript(_LINK)
        self._connection.commit()


class Entries:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def entry(self, thread_id: str) -> Entry | None:
        found = self._sql(
            "SELECT id, digest, level, evidence, card, pointer, gist, rest "
            "FROM entries JOIN details USING (row) WHERE id = ?",
            (thread_id,),
        ).fetchone()
        return Entry(*found) if found else None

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
        fields = _unpack(packed)
        replies = {name: Reply(**fields[name]) for name in ("fix", "correction") if fields[name]}
        return Card(**fields | replies), pointer

    def evidence(self, rows: Sequence[int]) -> Iterator[tuple[Evidence, int, int]]:
        """For each row, in ascending order: its evidence, status level and inbound links."""
        for text, level, inbound in self._sql(
            "SELECT evidence, level, inbound FROM entries "
            "WHERE row IN (SELECT value FROM json_each(?)) ORDER BY row",
            (json.dumps(list(rows)),),
        ):
            title, errors, *others = json.loads(text)
            yield (
                Evidence(title, [StatedError(*error) for error in errors], *others),
                level,
                inbound,
            )

    def keyword_documents(self) -> Iterator[tuple[int, int, dict[str, str]]]:
        """Each row with its level and its fields, among them the questions that were sent to it."""
        for row, level, inbound, rest in self._sql(
            "SELECT row, level, inbound, rest FROM entries JOIN details USING (row) ORDER BY row"
        ):
            referrals = self.referrals(row) if inbound else ""
            yield row, level, _unpack(rest)["keywords"] | {"referrals": referrals}

    def referrals(self, row: int) -> str:
        gists = self._sql(
            "SELECT gist FROM links JOIN details ON row = source WHERE target = ? LIMIT ?",
            (row, _MOST_REFERRALS),
        )
        return "\n".join(gist for (gist,) in gists)

    def reply_links(self) -> list[tuple[str, str]]:
        """Pairs of ids: a thread, and another that one of its replies links to."""
        return self._sql(
            "SELECT sources.id, targets.id FROM links "
            "JOIN entries sources ON sources.row = source "
            "JOIN entries targets ON targets.row = target WHERE in_reply ORDER BY 1, 2"
        ).fetchall()


def _pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
