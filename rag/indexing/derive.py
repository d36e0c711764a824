"""Makes entries, keywords and vectors from the stored threads, redoing only what changed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rag.analysis.records import STATUS_RANKS
from rag.analysis.sections import sections
from rag.core.progress import Advance, Progress
from rag.embedding.base import Embedder
from rag.errors import RagError
from rag.indexing.analysers import Analyser, IndexedThread, analysed
from rag.indexing.embedding_queue import EmbeddingQueue
from rag.indexing.vector_cache import VectorCache
from rag.rules.builtin import edition
from rag.store.answer_space import write_answer_space
from rag.store.cutoff import cut
from rag.store.database import open_draft
from rag.store.durable import ThreadStore, from_record, to_record
from rag.store.entries import ENTRIES_FILE, Entries, EntryWriter, digest
from rag.store.keywords import KEYWORDS_FOLDER, write_keywords
from rag.store.manifest import Recipe
from rag.store.vectors import PASSAGE, write_vectors

_STATUSES = ("unresolved", "likely", "accepted")


@dataclass(frozen=True, slots=True)
class Reusable:
    """The last build's entries show what changed. They are reused only if `current`."""

    entries: Entries | None = None
    current: bool = False


def derive(
    store: ThreadStore,
    draft: Path,
    recipe: Recipe,
    embedder: Embedder,
    dimensions: int,
    cache: VectorCache,
    previous: Reusable,
    progress: Progress,
    on_ray: bool,
) -> Counter[str]:
    counts: Counter[str] = Counter()
    passages = bytearray()
    analyser = Analyser(embedder.spec, embedder.tokenizer, recipe.embed)
    with closing(open_draft(draft / ENTRIES_FILE)) as connection:
        writer = EntryWriter(connection)
        with (
            progress("Embedding", len(store)) as advance,
            EmbeddingQueue(embedder, cache, advance) as queue,
        ):
            items = _items(store, recipe.until, previous, counts, advance)
            with closing(analysed(items, len(store), analyser, on_ray=on_ray)) as results:
                for record, entry, texts in results:
                    queue.add_thread(texts)
                    row, vectors = writer.rows, writer.add(entry, record)
                    records = [(key, row, part, entry.status) for key, part in vectors]
                    passages += np.array(records, PASSAGE).tobytes()
                    counts[_STATUSES[entry.status]] += 1
        if not writer.rows:
            cause = f"is older than {recipe.until}" if len(store) else "would be left"
            remedy = "Give a later --until." if len(store) else "Name a source to index."
            raise RagError(f"No thread {cause}, so the index is unchanged. {remedy}")
        table = np.frombuffer(passages, PASSAGE)
        settled = writer.settle_duplicates()
        table["status"][np.isin(table["row"], settled)] = STATUS_RANKS["likely"]
        counts.update(likely=len(settled), unresolved=-len(settled))
        with progress("Writing", 2) as advance:
            writer.finish()
            kept = (record for _, record in _records(store, recipe.until) if record)
            write_keywords(draft / KEYWORDS_FOLDER, Entries(connection).texts(kept))
            advance(1)
            vectors_of = partial(cache.get, dimensions=dimensions)
            write_vectors(draft, table, dimensions, vectors_of)
            write_answer_space(draft, table, vectors_of)
            advance(1)
    counts.update(threads=writer.rows, fix_missing=writer.missing_fixes)
    counts.update(vectors=len(table), embedded=queue.embedded)
    return counts


def _records(store: ThreadStore, until: str | None) -> Iterator[tuple[str, bytes | None]]:
    """The id and record of each thread as it is indexed; None if the date leaves it out."""
    for thread_id, kind, record in store.records():
        if kind != "note" and until is None:
            yield thread_id, record
            continue
        for whole in sections(from_record(record)):
            thread = cut(whole, until)
            yield whole.id, to_record(thread) if thread else None


def _items(
    store: ThreadStore,
    until: str | None,
    previous: Reusable,
    counts: Counter[str],
    advance: Advance,
) -> Iterator[IndexedThread]:
    for thread_id, record in _records(store, until):
        if record is None:
            counts["after_until"] += 1
            advance(1)
            continue
        entry = previous.entries.entry(thread_id) if previous.entries else None
        same = entry is not None and entry.digest == digest(record)
        counts["unchanged" if same else "changed" if entry else "added"] += 1
        is_current = previous.current and entry and entry.edition in (None, edition())
        yield IndexedThread(record, entry if same and is_current else None)
