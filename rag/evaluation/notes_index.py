"""The built-in notes as an index, for the baselines. rag itself searches them without one."""

from pathlib import Path

from rag.core.progress import Progress
from rag.core.settings import Settings
from rag.embedding.loading import bulk_embedder
from rag.embedding.models import DEFAULT_MODEL
from rag.indexing.generation import write_failures_named, write_generation
from rag.rules.pages import note_threads
from rag.store.durable import ThreadStore
from rag.store.folder import claimed
from rag.store.manifest import Recipe
from rag.store.snapshot import Snapshot


def index_notes(folder: Path, settings: Settings, progress: Progress) -> Snapshot:
    def fill(store: ThreadStore) -> None:
        for thread in note_threads():
            store.put(thread)

    embedder = bulk_embedder(DEFAULT_MODEL, settings.device, settings.backend)
    with write_failures_named(folder), claimed(folder):
        write_generation(folder, None, Recipe(embedder.spec), embedder, progress, fill)
    return Snapshot.open(folder)
