"""The tables of one folder, joined in a scratch database, since rows come in any order."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rag.core.threads import Thread
from rag.sources import fields
from rag.sources.skipped import Skipped, broken_record
from rag.sources.stackexchange.question import accepted_id, read_question, tags_of
from rag.sources.stackexchange.tables import Row, read_rows

_SCHEMA = """
CREATE TABLE questions (id INTEGER, file INTEGER, row TEXT, PRIMARY KEY (id, file));
CREATE TABLE answers (question INTEGER, id INTEGER, row TEXT, PRIMARY KEY (question, id));
CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE duplicates (question INTEGER PRIMARY KEY, original INTEGER);
CREATE TABLE faults (file INTEGER, position TEXT, reason TEXT, detail TEXT);
"""
_QUESTION, _ANSWER = 1, 2
_DUPLICATE = 3
# Dumps since 2025 hold two posts that Stack Exchange made up.
_INVENTED_POSTS = (1_000_000_001, 1_000_000_010)


class SiteDump:
    """Posts are read twice, questions first, so that only the wanted ones take up room."""

    def __init__(self, tags: Sequence[str]) -> None:
        # An empty name gives a file that SQLite deletes on closing.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._sql = self._database.execute
        self._tags = [tag.lower() for tag in tags]
        self._files: dict[Path, int] = {}

    def close(self) -> None:
        self._database.close()

    def add_questions(self, path: Path, on_offset: Callable[[int], None]) -> None:
        for line, row in self._rows(path, on_offset):
            number = fields.positive(row.get("id"))
            if cause := _fault_in(row):
                self._note(broken_record(cause).at(path, f"line {line}"))
            elif _type_of(row) == _QUESTION and _is_real(row) and self._is_wanted(row):
                self._keep("questions", number, self._files[path], row)

    def add_answers(self, path: Path, on_offset: Callable[[int], None]) -> None:
        # Faults were noted in the first pass.
        for item in read_rows(path, on_offset):
            if isinstance(item, Skipped) or _type_of(row := item[1]) != _ANSWER:
                continue
            number, question = fields.positive(row.get("id")), fields.positive(row.get("parentid"))
            is_wanted = self._sql("SELECT 1 FROM questions WHERE id = ?", (question,)).fetchone()
            if number and is_wanted and "body" in row and _is_real(row):
                self._keep("answers", question, number, row)

    def add_users(self, path: Path) -> None:
        for _, row in self._rows(path):
            user = (row.get("displayname"), fields.positive(row.get("id")))
            self._sql("UPDATE authors SET name = ? WHERE id = ?", user)

    def add_links(self, path: Path) -> None:
        for _, row in self._rows(path):
            pair = [fields.positive(row.get(column)) for column in ("postid", "relatedpostid")]
            if fields.integer(row.get("linktypeid")) == _DUPLICATE and all(pair):
                self._sql("INSERT OR IGNORE INTO duplicates VALUES (?, ?)", pair)

    def is_empty(self) -> bool:
        return not self._sql("SELECT 1 FROM questions").fetchone()

    def faults(self, path: Path) -> Iterator[Skipped]:
        query = "SELECT position, reason, detail FROM faults WHERE file = ?"
        for position, reason, detail in self._sql(query, (self._files.get(path),)):
            yield Skipped(path, position, reason, detail, broken=True)

    def threads(self, path: Path, site: str) -> Iterator[Thread | Skipped]:
        """The threads whose question is in the file."""
        is_damaged = bool(self._sql("SELECT 1 FROM faults").fetchone())
        query = (
            "SELECT id, row, original FROM questions LEFT JOIN duplicates ON question = id "
            "WHERE file = ? ORDER BY id"
        )
        for number, packed, original in self._sql(query, (self._files[path],)):
            rows = self._sql("SELECT row FROM answers WHERE question = ? ORDER BY id", (number,))
            question, answers = self._unpacked(packed), [self._unpacked(row) for (row,) in rows]
            if is_damaged and _lacks_answers(question, answers):
                # Skipped, so that it cannot replace a complete copy in the index.
                cause = f"Question {number} lost answers to the damage in this dump"
                yield broken_record(cause).at(path)
            else:
                yield read_question(site, question, answers, original)

    def _rows(
        self, path: Path, on_offset: Callable[[int], None] = lambda _: None
    ) -> Iterator[tuple[int, Row]]:
        self._files[path] = len(self._files)
        for item in read_rows(path, on_offset):
            if isinstance(item, Skipped):
                self._note(item)
            else:
                yield item

    def _note(self, fault: Skipped) -> None:
        values = (self._files[fault.path], fault.position, fault.reason, fault.detail)
        self._sql("INSERT INTO faults VALUES (?, ?, ?, ?)", values)

    def _is_wanted(self, question: Row) -> bool:
        pairs = ((tag, wanted) for tag in tags_of(question) for wanted in self._tags)
        return not self._tags or "*" in self._tags or any(fnmatchcase(*pair) for pair in pairs)

    def _keep(self, table: str, first: int | None, second: int, row: Row) -> None:
        self._sql(f"REPLACE INTO {table} VALUES (?, ?, ?)", (first, second, json.dumps(row)))
        if user := fields.positive(row.get("owneruserid")):
            self._sql("INSERT OR IGNORE INTO authors VALUES (?, NULL)", (user,))

    def _unpacked(self, packed: str) -> Row:
        row: Row = json.loads(packed)
        query = "SELECT name FROM authors WHERE id = ? AND name IS NOT NULL"
        named = self._sql(query, (fields.positive(row.get("owneruserid")),)).fetchone()
        return row | {"displayname": named[0]} if named else row


def _type_of(post: Row) -> int | None:
    if "posttypeid" in post:
        return fields.integer(post["posttypeid"])
    return _ANSWER if fields.positive(post.get("parentid")) else _QUESTION


def _fault_in(post: Row) -> str | None:
    if not fields.positive(post.get("id")):
        return "The post has no Id"
    if _type_of(post) == _QUESTION and not fields.one_line(post.get("title")):
        return "The post has no Title"
    # A spreadsheet rewrites dates in the local order, which cannot be told from the file.
    if (date := fields.one_line(post.get("creationdate"))) and not fields.timestamp(date):
        return f"CreationDate is {date[:40]}, not a date like 2021-08-04 11:30:04"
    return None


def _is_real(post: Row) -> bool:
    is_deleted = fields.timestamp(post.get("deletiondate"))
    return not is_deleted and fields.integer(post.get("id")) not in _INVENTED_POSTS


def _lacks_answers(question: Row, answers: Sequence[Row]) -> bool:
    held = {fields.positive(answer["id"]) for answer in answers}
    expected = fields.integer(question.get("answercount")) or 0
    return len(held) < expected or accepted_id(question) not in {None, *held}
