"""Queries and their labels, and the folder that holds them."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from rag.core.settings import LeastStatus, parse_date
from rag.core.text import without_surrogates
from rag.errors import RagError, first_line
from rag.sources.file_text import read_text
from rag.sources.skipped import Unreadable

log = logging.getLogger(__name__)
QUERIES_FILE = "queries.jsonl"
QRELS_FILE = "qrels.txt"
_GRADE = re.compile(r"[-+]?[0-9]{1,6}")

# A thread's id to its grade, which is above 0.
Grades = dict[str, int]
SetOrigin = Literal["folder", "held-out", "built-in"]


@dataclass(frozen=True, slots=True)
class LabelledQuery:
    id: str
    text: str
    status: LeastStatus | None = None
    before: str | None = None
    # The rest describes the case, for the report. No system sees it.
    kind: str | None = None
    error: str | None = None
    in_domain: bool = True
    fix: str | None = None
    # Patterns, one of which an answer matches if it holds the fix.
    accept: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class QuerySet:
    name: str
    origin: SetOrigin
    queries: list[LabelledQuery]
    # Of the answerable queries only.
    grades: dict[str, Grades]


def trec_id(thread_id: str) -> str:
    """TREC's columns are split at white space, which a note's id may hold."""
    return re.sub(r"\s", "%20", thread_id)


def read_set(folder: Path) -> QuerySet:
    for name in (QUERIES_FILE, QRELS_FILE):
        if not (folder / name).is_file():
            raise RagError(
                f"There is no {folder / name}. Name a folder with {QUERIES_FILE} and {QRELS_FILE}."
            )
    queries = _read_queries(folder / QUERIES_FILE)
    grades = _read_qrels(folder / QRELS_FILE)
    if not grades:
        log.warning("%s names no relevant thread: no query is answerable.", folder / QRELS_FILE)
    if strangers := sorted(grades.keys() - queries.keys()):
        example = f"such as {strangers[0][:80]!r}"
        if len(strangers) == len(grades):
            raise RagError(
                f"{folder / QRELS_FILE} labels only queries that {QUERIES_FILE} lacks, {example}. "
                "Use the same ids in both."
            )
        log.warning("Ignoring the labels of %d unknown queries, %s.", len(strangers), example)
    known = {query_id: grades[query_id] for query_id in queries if query_id in grades}
    return QuerySet(folder.resolve().name, "folder", list(queries.values()), known)


def shipped(name: str) -> Path:
    """One of the project's own sets. A wheel has it beside this file, and a checkout in eval/."""
    here = Path(__file__).parent
    return next(filter(Path.is_dir, (here / name, here.parents[1] / "eval" / name)), here / name)


def builtin_set() -> QuerySet:
    return replace(read_set(shipped("builtin-errors")), origin="built-in")


def write_set(query_set: QuerySet, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    queries = (
        json.dumps(
            {name: value for name, value in asdict(query).items() if value not in (None, ())}
        )
        for query in query_set.queries
    )
    qrels = (
        f"{query_id} 0 {thread_id} {grade}"
        for query_id, grades in query_set.grades.items()
        for thread_id, grade in grades.items()
    )
    for name, lines in ((QUERIES_FILE, queries), (QRELS_FILE, qrels)):
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def read_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's place, as in "FILE, line 3", and its JSON value."""
    for place, line in _lines(path):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else first_line(error)
            raise RagError(f"{place} is not JSON ({cause}). Write one object a line.") from error
        yield place, record


def read_patterns(record: dict[str, Any], name: str, place: str) -> tuple[re.Pattern[str], ...]:
    listed = record.get(name) or []
    try:
        each_one = [listed] if isinstance(listed, str) else listed
        return tuple(re.compile(each, re.IGNORECASE | re.DOTALL) for each in each_one)
    except (re.error, TypeError) as error:
        raise RagError(
            f"{place}: `{name}` is not a list of patterns ({error}). Correct it."
        ) from error


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    try:
        text = "".join(read_text(path))
    except Unreadable as error:
        raise RagError(f"Cannot read {path}: {error.detail}") from error
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def _read_queries(path: Path) -> dict[str, LabelledQuery]:
    queries: dict[str, LabelledQuery] = {}
    for place, record in read_records(path):
        query = _query(record, place)
        if queries.setdefault(query.id, query) is not query:
            raise RagError(f"{place} repeats the id {query.id[:80]!r}. Give each query its own.")
    if not queries:
        raise RagError(f"{path} holds no query. Write one object a line, with `id` and `text`.")
    return queries


def _query(record: Any, place: str) -> LabelledQuery:
    if not isinstance(record, dict):
        raise RagError(f"{place} is not an object. Write one a line, with `id` and `text`.")
    query_id, text = record.get("id"), record.get("text")
    if type(query_id) not in (str, int) or len(str(query_id).split()) != 1:
        raise RagError(f"{place} has no usable `id`. Give it one without spaces.")
    if not isinstance(text, str) or not text.strip():
        raise RagError(f"{place} has no `text`. Give it the paste, as a string.")
    for name in ("status", "before", "kind", "style", "error", "fix"):
        if not isinstance(record.get(name), str | None):
            raise RagError(f"{place}: `{name}` is not a string. Correct it, or leave it out.")
    if not isinstance(record.get("in_domain"), bool | None):
        raise RagError(f"{place}: `in_domain` must be true or false. Correct it, or leave it out.")
    status, before = record.get("status") or None, record.get("before")
    if status not in (None, *get_args(LeastStatus)):
        raise RagError(f"{place}: `status` is {status!r:.80}. Choose accepted, likely or any.")
    return LabelledQuery(
        id=without_surrogates(str(query_id).strip()),
        text=without_surrogates(text),
        status=status,
        before=parse_date(before[:80], f"{place}: `before`") if before else None,
        kind=record.get("kind") or record.get("style") or None,
        error=record.get("error") or None,
        in_domain=record.get("in_domain") is not False,
        fix=without_surrogates(record.get("fix") or "").strip() or None,
        accept=tuple(each.pattern for each in read_patterns(record, "accept", place)),
    )


def _read_qrels(path: Path) -> dict[str, Grades]:
    judged: dict[tuple[str, str], int] = {}
    for place, line in _lines(path):
        if line.startswith("#"):
            continue
        columns = line.split()
        if len(columns) != 4 or not _GRADE.fullmatch(columns[3]):
            raise RagError(
                f"{place} is not a label. Write `QUERY-ID 0 THREAD-ID GRADE`, with a whole grade."
            )
        grade = int(columns[3])
        if judged.setdefault((columns[0], columns[2]), grade) != grade:
            raise RagError(f"{place} grades a thread a second time, differently. Keep one line.")
    grades: dict[str, Grades] = {}
    for (query_id, thread_id), grade in judged.items():
        if grade > 0:
            grades.setdefault(query_id, {})[thread_id] = grade
    return grades
