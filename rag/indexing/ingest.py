"""Brings the durable layer in line with the sources, keeping what damaged files once held."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from rag.core.progress import Progress
from rag.errors import RagError
from rag.indexing.reading import PackedThread, ReadItem, age_of, read_sources
from rag.sources.files import find_files
from rag.sources.links import parse_link
from rag.sources.reader import SourceReader
from rag.sources.skipped import WITHDRAWN, Skipped
from rag.store.durable import IndexedSource, ThreadStore, unpack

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
    on_ray: bool = False,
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
    readers = (SourceReader(s.path, files[s.path], s.base_url, s.tags) for s in sources.values())
    with (
        progress("Reading", size) as advance,
        closing(read_sources(readers, size, advance, on_ray=on_ray)) as items,
    ):
        for source in sources.values():
            if not run.read(source, iter(items.__next__, None)):
                empty.add(source.path)
            run.intake.files += len(files[source.path])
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

    def read(self, source: IndexedSource, records: Iterable[tuple[Path, ReadItem]]) -> bool:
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
            thread = record
            if thread_id != record.id:
                thread = PackedThread.of(replace(unpack(record.packed), id=thread_id))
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

    def _thread_id(self, thread: PackedThread) -> str:
        """Two forums on one host may each have a topic 12. The later one goes by its address.

        The first keeps its id, so that an id always means the same thread.
        """
        if thread.address is None:
            return thread.id
        if self._store.get_packed(thread.address):
            return thread.address
        stored = self._store.get_packed(thread.id)
        if stored is None or stored == thread.packed:
            return thread.id
        held, new = unpack(stored), unpack(thread.packed)
        owner = parse_link(held.url or "")
        # With the same title and date, it is the same thread, and its forum has moved.
        has_moved = (held.title, held.created_at) == (new.title, new.created_at)
        is_taken = owner and owner.key != thread.address and not has_moved
        return thread.address if is_taken else thread.id

    def _note_id(self, note: PackedThread, file: str) -> str:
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

    def _keep_if_newest(self, thread: PackedThread, source: IndexedSource, file: str) -> None:
        earlier = self._sql("SELECT age FROM newest WHERE thread = ?", (thread.id,)).fetchone()
        if earlier:
            self.intake.skipped["older copy of a thread"] += 1
            if thread.age < earlier[0]:
                return
        age, stored = thread.age, self._store.get_packed(thread.id)
        if stored != thread.packed:
            # A note's date is its author's choice, and says nothing about which copy is newer.
            if stored and thread.kind != "note" and self._has_other_origin(thread, source, file):
                age = max(age, age_of(unpack(stored)))
            if age == thread.age:
                self._store.put_packed(thread.id, thread.kind, thread.packed)
        self._sql("REPLACE INTO newest VALUES (?, ?)", (thread.id, age))

    def _has_other_origin(self, thread: PackedThread, source: IndexedSource, file: str) -> bool:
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
