"""The dense baseline: a thread scores its best match, among its title and all its chunks."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rag.analysis.sections import sections
from rag.analysis.thread import every_chunk
from rag.core.progress import Progress
from rag.core.settings import Settings, home
from rag.core.threads import Thread
from rag.embedding.base import Embedder, Vectors
from rag.embedding.loading import bulk_embedder
from rag.errors import RagError, first_line
from rag.indexing.embedding_queue import EmbeddingQueue
from rag.indexing.vector_cache import VectorCache
from rag.sources.cleaning import clean
from rag.store.manifest import DERIVED_VERSION
from rag.store.snapshot import Snapshot
from rag.store.vectors import Positions

log = logging.getLogger(__name__)
_THREADS_A_BLOCK = 1000
_THREADS_THAT_TAKE_LONG = 1000


class _Chunked(NamedTuple):
    id: str
    status: int
    # Where its vectors are in the cache.
    keys: Positions


def dense_rankings(
    index: Snapshot,
    settings: Settings,
    texts: Sequence[str],
    least_statuses: Sequence[int],
    depth: int,
    progress: Progress,
) -> list[list[str]]:
    model, folder = index.manifest.recipe.model, home() / "cache" / "baseline-chunks"
    embedder = bulk_embedder(model, settings.device, settings.backend)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(VectorCache(folder, model, index.vectors)) as cache:
            threads = _embed(index, min(least_statuses), embedder, cache, folder, progress)
            return _nearest(threads, cache, embedder.embed(texts, "query"), least_statuses, depth)
    except (OSError, sqlite3.DatabaseError) as error:
        raise RagError(
            f"Cannot keep the dense baseline's vectors in {folder}: {first_line(error)}. "
            "Check the space and the permissions, delete that folder, or pass --no-baselines."
        ) from error


def _embed(
    index: Snapshot,
    least_status: int,
    embedder: Embedder,
    cache: VectorCache,
    folder: Path,
    progress: Progress,
) -> list[_Chunked]:
    """Cleaning and chunking are slow too, so each thread's keys are remembered."""
    with closing(sqlite3.connect(folder / "threads.sqlite", isolation_level=None)) as memory:
        memory.execute("PRAGMA synchronous = OFF")
        memory.execute("CREATE TABLE IF NOT EXISTS threads (key INTEGER PRIMARY KEY, chunks BLOB)")
        threads, new = [], []
        for thread_id, status, digest in _eligible(index, least_status):
            key = cache.key(f"{DERIVED_VERSION} {digest.hex()}")
            found = memory.execute("SELECT chunks FROM threads WHERE key = ?", (key,)).fetchone()
            keys = np.frombuffer(found[0] if found else b"", "<i8")
            if found and all(chunk in cache for chunk in keys.tolist()):
                threads.append(_Chunked(thread_id, status, keys))
            else:
                new.append((thread_id, status, key))
        if len(new) >= _THREADS_THAT_TAKE_LONG:
            log.warning(
                "The dense baseline embeds every chunk of %s threads, which takes many minutes on "
                "a CPU. The vectors are kept in %s for the next run. --no-baselines skips this.",
                *(f"{len(new):,}", folder),
            )
        with (
            progress("Embedding for the dense baseline", len(new)) as advance,
            EmbeddingQueue(embedder, cache, advance) as queue,
        ):
            for thread_id, status, key in new:
                thread = index.thread(thread_id)
                assert thread is not None
                keys = np.array(queue.add_thread(_chunks(thread, embedder)), "<i8")
                memory.execute("REPLACE INTO threads VALUES (?, ?)", (key, keys.tobytes()))
                threads.append(_Chunked(thread_id, status, keys))
    return sorted(threads, key=lambda thread: thread.id)


def _eligible(index: Snapshot, least_status: int) -> Iterator[tuple[str, int, bytes]]:
    for thread in (part for stored in index.store for part in sections(stored)):
        # The store also holds the threads that the cut left out, but they have no entry.
        entry = index.entries.entry(thread.id)
        if entry and entry.status >= least_status:
            yield entry.id, entry.status, entry.digest


def _chunks(thread: Thread, embedder: Embedder) -> list[str]:
    passages = every_chunk([clean(post) for post in thread.posts], embedder)
    return [thread.title, *(passage.text for passage in passages)]


def _nearest(
    threads: Sequence[_Chunked],
    cache: VectorCache,
    queries: Vectors,
    least_statuses: Sequence[int],
    depth: int,
) -> list[list[str]]:
    """Exact, and a block at a time: a forum's chunks need not fit in memory."""
    best = np.empty((len(queries), 0), np.float32)
    owners = np.empty((len(queries), 0), np.int64)
    for start in range(0, len(threads), _THREADS_A_BLOCK):
        block = threads[start : start + _THREADS_A_BLOCK]
        vectors = cache.get(np.concatenate([thread.keys for thread in block]), queries.shape[1])
        firsts = np.cumsum([0, *(len(thread.keys) for thread in block[:-1])])
        scores = np.maximum.reduceat(queries @ vectors.T, firsts, axis=1)
        scores[np.greater.outer(least_statuses, [thread.status for thread in block])] = -np.inf
        places = np.broadcast_to(start + np.arange(len(block)), scores.shape)
        best, owners = np.hstack([best, scores]), np.hstack([owners, places])
        kept = np.argsort(-best, axis=1, kind="stable")[:, :depth]
        best, owners = np.take_along_axis(best, kept, 1), np.take_along_axis(owners, kept, 1)
    return [
        [threads[place].id for place in places[np.isfinite(scores)]]
        for scores, places in zip(best, owners, strict=True)
    ]
