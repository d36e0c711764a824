"""The index of the threads that `--online` fetched. It is a cache."""

import zlib
from contextlib import suppress
from pathlib import Path

from rag.core.progress import silent
from rag.core.settings import home
from rag.core.threads import Thread
from rag.embedding.base import Embedder
from rag.errors import RagError
from rag.indexing.generation import Base, write_failures_named, write_generation
from rag.retrieval.online.kept import kept_folder
from rag.sources.reader import read_source
from rag.store.durable import ThreadStore
from rag.store.folder import claimed
from rag.store.manifest import Recipe, is_stale
from rag.store.snapshot import Snapshot


def open_kept(files: list[Path], embedder: Embedder) -> Snapshot:
    """Brings the index up to date first, embedding only what is new."""
    folder = home() / "cache" / f"online-{zlib.crc32(repr(embedder.spec).encode()):08x}"
    with write_failures_named(folder):
        listing = repr([(str(file), file.stat().st_mtime_ns) for file in files]).encode()
        indexed, base = folder / ".indexed", None
        with suppress(RagError, OSError):
            index = Snapshot.open(folder)
            if not is_stale(index.manifest) and indexed.read_bytes() == listing:
                return index
            base = None if index.is_damaged() else Base(folder, index.manifest)
        with claimed(folder, wait=True):
            # Another process may have replaced that generation while this one waited.
            base = base if base and (folder / base.manifest.generation).is_dir() else None
            recipe = Recipe(embedder.spec)
            write_generation(folder, base, recipe, embedder, silent, lambda to: _fill(to, files))
            indexed.write_bytes(listing)
            return Snapshot.open(folder)


def _fill(store: ThreadStore, files: list[Path]) -> None:
    store.connection.execute("DELETE FROM threads")
    markers = sorted(kept_folder().glob("*/*.json"))
    for _, thread in read_source(str(kept_folder()), [*markers, *files], None):
        if isinstance(thread, Thread):
            store.put(thread)
