"""Brings the durable layer in line with the sources, keeping what damaged files once held."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rag.core.progress import Progress
from rag.core.threads import Thread
from rag.errors import RagError
from rag.sources.files import find_files
from rag.sources.links import parse_link
from rag.sources.reader import read_source
from rag.sources.skipped import WITHDRAWN, Skipped
from rag.store.durable import IndexedSource, ThreadStore

log = logging.getLogger(__name__)
# A dump with a million broken lines gets a count, not a million warnings.
_MOST_WARNINGS = 10


@dataclass(slots=True)
class Intake:
    files: int = 0
    threads: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


def ingest(
    store: ThreadStore,
    named: Sequence[IndexedSource],
    *,
    index_folder: Path,
    strict: bool,
    progress: Progress,
) -> Intake:
    """Reads the named sources, which must exist, and those remembered, which may have moved."""
    remembered = {source.path: source for source in store.sources()}
    sources = remembered | {
        source.path: _completed(source, remembered.get(source.path, source)) for source in named
    }
    with progress("Finding files", 0):
        files = {path: _files_outside(path, index_folder) for path in sources}
        size = sum(file.stat().st_size for found in files.values() for file in found)
    for path in sources:
        if not files[path] and path not in remembered:
            raise RagError(f"No file found at {path}. Check the path or the pattern.")
    run, empty = _Run(store, strict), set()
    with progress("Reading", size) as advance:
        for source in sources.values():
            found = files[source.path]
            records = read_source(source.path, found, source.base_url, advance, source.tags)
            if not run.read(source, records):
                empty.add(source.path)
            run.intake.files += len(found)
    # A shell's glob names unrelated files too, so one thread among the new sources is enough.
    new = [source.path for source in named if source.path not in remembered]
    if new and empty.issuperset(source.path for source in named):
        why = run.first_skip(files[new[0]]) or "It is empty."
        raise RagError(f"No thread found in {new[0]}, so the index is unchanged. {why}")
    with progress("Storing the threads", 0):
        run.drop_departed()
    return run.intake


def forget(store: ThreadStore, path: str) -> None:
    if not store.connection.execute("DELETE FROM sources WHERE path = ?", (path,)).rowcount:
        raise RagError(f"{path} is not a source of this index. `rag info` lists the sources.")
    store.connection.execute("DELETE FROM origins WHERE source = ?", (path,))
    store.connection.execute("DELETE FROM source_tags WHERE source = ?", (path,))


def _completed(named: IndexedSource, before: IndexedSource) -> IndexedSource:
    return replace(
        named, base_url=named.base_url or before.base_url, tags=named.tags or before.tags
    )


def _files_outside(source: str, index_folder: Path) -> list[Path]:
    inside = f"{index_folder.resolve()}{os.sep}"
    return [file for file in find_files(source) if not str(file.resolve()).startswith(inside)]


class _Run:
    """Bookkeeping lives in temporary tables, so that memory does not follow the dump."""

    def __init__(self, store: ThreadStore, strict: bool) -> None:
        self.intake = Intake()
        self._store = store
        self._sql = store.connection.execute
        self._strict = strict
        # Held back, so that a build that fails says why in one line.
        self._warnings: list[str] = []
        self._first_skips: dict[Path, str] = {}
        self._remembered = {source.path for source in store.sources()}
        self._files_before: defaultdict[str, list[str]] = defaultdict(list)
        for source, file in self._sql("SELECT DISTINCT source, file FROM origins"):
            self._files_before[source].append(file)
        self._sql("CREATE TEMP TABLE newest (thread TEXT PRIMARY KEY, age TEXT) WITHOUT ROWID")
        self._sql("CREATE TEMP TABLE seen (thread TEXT, source TEXT, file TEXT)")
        self._sql("CREATE INDEX temp.seen_threads ON seen (thread)")
        self._sql("CREATE TEMP TABLE broken (file TEXT PRIMARY KEY)")

    def read(self, source: IndexedSource, records: Iterable[tuple[Path, Thread | Skipped]]) -> bool:
        """Whether the source held a thread."""
        before = self.intake.threads
        # For each file, None if it holds a thread, or else its first harmless skip.
        outcomes: dict[str, Skipped | None] = {}
        for path, record in records:
            file = os.fsencode(path).decode(errors="replace")
            if isinstance(record, Skipped):
                self._skip(record, file)
                outcomes.setdefault(file, None if record.broken else record)
                continue
            outcomes[file] = None
            is_note = record.kind == "note"
            thread_id = self._note_id(record, file) if is_note else self._thread_id(record)
            thread = replace(record, id=thread_id)
            self.intake.threads += 1
            self._keep_if_newest(thread, source, file)
            self._sql("INSERT INTO seen VALUES (?, ?, ?)", (thread.id, source.path, file))
        self._keep_lost_files(source, outcomes)
        if self.intake.threads > before:
            self._store.remember(source)
        elif source.path in self._remembered:
            log.warning(
                "%s has moved or holds no thread now. Its threads stay until you pass --remove.",
                source.path,
            )
        return self.intake.threads > before

    def drop_departed(self) -> None:
        """Drops the threads that left their sources. Those of a damaged file stay."""
        self._sql(
            "DELETE FROM origins WHERE source IN (SELECT source FROM seen) AND file NOT IN broken"
        )
        self._sql("INSERT OR IGNORE INTO origins SELECT * FROM seen")
        self._sql("DELETE FROM threads WHERE id NOT IN (SELECT thread FROM origins)")
        self._store.connection.commit()
        for line in self._warnings:
            log.warning("Skipped %s", line)

    def first_skip(self, files: Iterable[Path]) -> str | None:
        return next(filter(None, map(self._first_skips.get, files)), None)

    def _thread_id(self, thread: Thread) -> str:
        """Two forums on one host may each have a topic 12. The later one goes by its address.

        The first keeps its id, so that an id always means the same thread.
        """
        link = parse_link(thread.url or "")
        if link is None or link.shared_id != thread.id:
            return thread.id
        if self._store.get(link.key):
            return link.key
        if (held := self._store.get(thread.id)) is None:
            return thread.id
        owner = parse_link(held.url or "")
        # With the same title and date, it is the same thread, and its forum has moved.
        has_moved = (held.title, held.created_at) == (thread.title, thread.created_at)
        is_taken = owner and owner.key != link.key and not has_moved
        return link.key if is_taken else thread.id

    def _note_id(self, note: Thread, file: str) -> str:
        """Two folders may each have a `nccl.md`. The later one takes its folder's name too."""
        name = note.id.removeprefix("note/")
        folders = list(Path(file).parts[1 : -len(name.split("/"))])
        query = (
            "SELECT file FROM origins WHERE thread = ?1 "
            "UNION SELECT file FROM seen WHERE thread = ?1"
        )
        while folders and any(
            Path(owner).exists() and not Path(owner).samefile(file)
            for (owner,) in self._sql(query, (f"note/{name}",)).fetchall()
        ):
            name = f"{folders.pop()}/{name}"
        return f"note/{name}"

    def _keep_if_newest(self, thread: Thread, source: IndexedSource, file: str) -> None:
        earlier = self._sql("SELECT age FROM newest WHERE thread = ?", (thread.id,)).fetchone()
        if earlier:
            self.intake.skipped["older copy of a thread"] += 1
            if _age(thread) < earlier[0]:
                return
        stored = self._store.get(thread.id)
        # A note's date is its author's choice, and says nothing about which copy is newer.
        is_older = stored and thread.kind != "note" and _age(thread) < _age(stored)
        if stored and is_older and self._has_other_origin(thread, source, file):
            thread = stored
        self._sql("REPLACE INTO newest VALUES (?, ?)", (thread.id, _age(thread)))
        if thread != stored:
            self._store.put(thread)

    def _has_other_origin(self, thread: Thread, source: IndexedSource, file: str) -> bool:
        """If no other file had the thread, an older-looking copy means that a post was deleted."""
        query = "SELECT 1 FROM origins WHERE thread = ? AND (source != ? OR file != ?)"
        return bool(self._sql(query, (thread.id, source.path, file)).fetchone())

    def _skip(self, skipped: Skipped, file: str) -> None:
        self.intake.skipped[skipped.reason] += 1
        self._first_skips.setdefault(skipped.path, _line(skipped, file))
        if skipped.broken:
            self._damaged(skipped, file)

    def _keep_lost_files(
        self, source: IndexedSource, outcomes: Mapping[str, Skipped | None]
    ) -> None:
        """A file that held threads is damaged if it is now something else, or out of reach."""
        for file in self._files_before[source.path]:
            if skipped := outcomes.get(file):
                if skipped.reason not in WITHDRAWN:
                    self._damaged(skipped, file)
            elif file not in outcomes and (link := _dangling_link(Path(file))):
                detail = f"The link {link} leads nowhere. Restore its target, or delete it."
                self._skip(Skipped(Path(file), None, "dangling link", detail, broken=True), file)

    def _damaged(self, skipped: Skipped, file: str) -> None:
        line = _line(skipped, file)
        if self._strict:
            raise RagError(f"{line} (--strict; the index is unchanged)")
        self._sql("INSERT OR IGNORE INTO broken VALUES (?)", (file,))
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.append(line)


def _line(skipped: Skipped, file: str) -> str:
    place = f"{file}, {skipped.position}" if skipped.position else file
    return f"{place}: {skipped.detail}"


def _dangling_link(file: Path) -> Path | None:
    return next((at for at in (file, *file.parents) if at.is_symlink() and not at.exists()), None)


def _age(thread: Thread) -> str:
    """Sorts copies of one thread, oldest first."""
    return f"{thread.updated_at or '':20}{len(thread.posts):09d}"
