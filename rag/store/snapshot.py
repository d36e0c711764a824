"""One generation of an index, open for reading. Later builds do not change what it sees."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from rag.analysis.sections import section
from rag.core.text import require_utf_8
from rag.core.threads import Thread
from rag.errors import first_line
from rag.store.answer_space import AnswerSpace
from rag.store.cutoff import cut
from rag.store.database import DURABLE_FILE, open_published
from rag.store.durable import ThreadStore
from rag.store.entries import ENTRIES_FILE, Entries
from rag.store.keywords import KEYWORDS_FOLDER, Keywords
from rag.store.manifest import DamagedIndexError, Manifest, damaged_files, read_manifest
from rag.store.vectors import VectorIndex


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    folder: Path
    manifest: Manifest
    store: ThreadStore
    entries: Entries
    keywords: Keywords
    vectors: VectorIndex
    answer_space: AnswerSpace

    @classmethod
    def open(cls, folder: Path) -> "Snapshot":
        require_utf_8(folder)
        manifest = read_manifest(folder)
        while True:
            try:
                return cls._of(folder, manifest)
            except DamagedIndexError:
                # A build may have replaced the generation between the two reads.
                failed, manifest = manifest, read_manifest(folder)
                if manifest.generation == failed.generation:
                    raise

    def thread(self, thread_id: str) -> Thread | None:
        thread = self.store.get(thread_id)
        if thread is None and (whole := self.store.get(thread_id.rpartition("#")[0])):
            thread = section(whole, thread_id)
        return cut(thread, self.manifest.recipe.until) if thread else None

    def is_damaged(self) -> bool:
        return bool(damaged_files(self.folder, self.manifest, checksums=True))

    @classmethod
    def _of(cls, folder: Path, manifest: Manifest) -> "Snapshot":
        generation = folder / manifest.generation
        try:
            if damaged := damaged_files(folder, manifest, checksums=False):
                raise DamagedIndexError(folder, f"{damaged[0]} is missing or cut short")
            return cls(
                folder,
                manifest,
                ThreadStore(open_published(generation / DURABLE_FILE)),
                Entries(open_published(generation / ENTRIES_FILE)),
                Keywords(generation / KEYWORDS_FOLDER),
                VectorIndex(generation),
                AnswerSpace(generation),
            )
        except (OSError, ValueError, RuntimeError, sqlite3.DatabaseError) as error:
            raise DamagedIndexError(folder, first_line(error)) from error
