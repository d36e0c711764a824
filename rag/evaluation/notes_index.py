"""The built-in notes as an index, for the baselines. rag itself searches them without one."""

from collections.abc import Iterator
from pathlib import Path

from rag.core.progress import Progress
from rag.core.settings import Settings
from rag.core.threads import Post, Thread
from rag.embedding.loading import bulk_embedder
from rag.embedding.models import DEFAULT_MODEL
from rag.indexing.generation import write_failures_named, write_generation
from rag.rules.builtin import builtin_note, listings
from rag.rules.pages import as_code_blocks, note_text
from rag.rules.wordings import as_example
from rag.store.durable import ThreadStore
from rag.store.folder import claimed
from rag.store.manifest import Recipe
from rag.store.snapshot import Snapshot


def index_notes(folder: Path, settings: Settings, progress: Progress) -> Snapshot:
    def fill(store: ThreadStore) -> None:
        for thread in _note_threads():
            store.put(thread)

    embedder = bulk_embedder(DEFAULT_MODEL, settings.device, settings.backend)
    with write_failures_named(folder), claimed(folder):
        write_generation(folder, None, Recipe(embedder.spec), embedder, progress, fill)
    return Snapshot.open(folder)


def _note_threads() -> Iterator[Thread]:
    """The message in its wordings, then the causes as the accepted fix."""
    for note in map(builtin_note, listings()):
        wordings = Post(
            1, None, as_code_blocks([as_example(each) for each in note.errors]), "markdown"
        )
        causes = Post(2, None, note_text(note), "markdown", accepted=True)
        yield Thread(note.id, None, note.title, (wordings, causes), kind="builtin")
