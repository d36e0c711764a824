"""Turns threads into entries, in order. Workers start only once there is much to do."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from rag.analysis.thread import analyse
from rag.core.settings import Coverage
from rag.embedding.base import cpu_count
from rag.embedding.cluster import cluster_task
from rag.embedding.spec import ModelSpec
from rag.indexing.vector_cache import vector_key
from rag.indexing.workers import Workers, local_workers
from rag.store.durable import from_record
from rag.store.entries import Entry

_BATCH = 128
# Starting a worker takes as long as analysing a few hundred threads.
_THREADS_A_WORKER = 1000
# One process writes what the workers make, and keeps up with about this many.
_MOST_WORKERS = 8


class IndexedThread(NamedTuple):
    record: bytes
    # The previous build's entry, if it is still valid.
    entry: Entry | None


# An entry, and the texts of its vectors.
Analysed = tuple[Entry, list[str]]


@dataclass(frozen=True, slots=True)
class Analyser:
    """All that a worker needs. It has the model's tokenizer, but not the model."""

    spec: ModelSpec
    tokenizer: Any
    coverage: Coverage

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False))

    def __call__(self, records: list[bytes]) -> list[Analysed]:
        return list(map(self._analysed, records))

    def _analysed(self, record: bytes) -> Analysed:
        thread = from_record(record)
        analysis = analyse(thread, self, self.coverage)
        texts = [passage.text for passage in analysis.passages]
        keys = [vector_key(self.spec, text) for text in texts]
        fix_missing = thread.missing_fix_url is not None
        return Entry.of(analysis, record, keys, fix_missing=fix_missing), texts


def analysed(
    items: Iterator[IndexedThread], total: int, analyser: Analyser, *, on_ray: bool
) -> Generator[tuple[bytes, Entry, list[str]], None, None]:
    """Each item's record and entry, with the texts to embed. Closing this ends the workers."""
    workers: Workers[list[bytes], list[Analysed]] | None = None
    waiting: deque[tuple[list[IndexedThread], Callable[[], list[Analysed]]]] = deque()
    seen = new = 0
    with ExitStack() as stack:
        while batch := list(islice(items, _BATCH)):
            records = [item.record for item in batch if item.entry is None]
            if not workers and (count := _workers_worth_starting(seen, new, total, on_ray)) > 1:
                workers = (
                    Workers(count, cluster_task(analyser, "Parsing"))
                    if on_ray
                    else stack.enter_context(local_workers(analyser, count))
                )
            seen, new = seen + len(batch), new + len(records)
            result = workers.submit(records) if workers and records else analyser(records).copy
            waiting.append((batch, result))
            # Two batches each, so that no worker idles, and no more, so that memory stays level.
            if len(waiting) > (2 * workers.count if workers else 0):
                yield from _merged(*waiting.popleft())
        while waiting:
            yield from _merged(*waiting.popleft())


def _workers_worth_starting(seen: int, new: int, total: int, on_ray: bool) -> int:
    """Assumes that the share of new threads stays as it has been so far."""
    if new < _BATCH:
        return 0
    most = _MOST_WORKERS if on_ray else min(_MOST_WORKERS, cpu_count())
    return min(most, (total - seen) * new // seen // _THREADS_A_WORKER)


def _merged(
    batch: list[IndexedThread], result: Callable[[], list[Analysed]]
) -> Iterator[tuple[bytes, Entry, list[str]]]:
    made = iter(result())
    for record, entry in batch:
        yield (record, entry, []) if entry else (record, *next(made))
