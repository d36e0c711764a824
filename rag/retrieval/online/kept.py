"""The threads that `--online` fetched. They have an index of their own, which is a cache."""

import heapq
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rag.core.settings import home
from rag.errors import RagError
from rag.results import Result

if TYPE_CHECKING:
    from rag.embedding.base import Embedder
    from rag.store.durable import ThreadStore
    from rag.store.snapshot import Snapshot

_CONFIDENCE = ("high", "low", "none")


def kept_folder() -> Path:
    return home() / "online"


def kept_files() -> list[Path]:
    return sorted(kept_folder().glob("*/issues/*/*.json"))


def merged(local: list[Result], kept: list[Result], k: int) -> list[Result]:
    """Two indexes' scores are hardly comparable, so confidence decides first."""
    taken = {each.id for each in local}
    related = [each for each in kept if each.confidence != "none" and each.id not in taken]

    def order(result: Result) -> tuple[int, bool, float]:
        is_sure_note = result.kind == "builtin" and result.confidence == "high"
        return _CONFIDENCE.index(result.confidence), not is_sure_note, -result.score

    return list(heapq.merge(local, sorted(related, key=order), key=order))[:k]


def open_kept(files: list[Path], embedder: "Embedder") -> "Snapshot":
    """Brings the index up to date first, embedding only what is new."""
    from rag.core.progress import silent
    from rag.indexing.generation import Base, write_failures_named, write_generation
    from rag.store.folder import claimed
    from rag.store.manifest import Recipe, is_stale
    from rag.store.snapshot import Snapshot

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


def _fill(store: "ThreadStore", files: list[Path]) -> None:
    from rag.core.threads import Thread
    from rag.sources.reader import read_source

    store.connection.execute("DELETE FROM threads")
    markers = sorted(kept_folder().glob("*/*.json"))
    for _, thread in read_source(str(kept_folder()), [*markers, *files], None):
        if isinstance(thread, Thread):
            store.put(thread)
