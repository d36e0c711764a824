"""Turns threads into entries, in order. Workers start only once there is much to do."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from rag.analysis.records import Analysis
from rag.analysis.thread import analyse
from rag.core.settings import Coverage
from rag.diagnosis.threads import thread_diagnosis
from rag.embedding.spec import ModelSpec
from rag.indexing.vector_cache import vector_key
from rag.indexing.workers import spread
from rag.rules.builtin import edition
from rag.store.durable import from_record
from rag.store.entries import Diagnosis, Entry

_BATCH = 128
# Starting a worker takes as long as analysing a few hundred threads.
_THREADS_A_WORKER = 1000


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
        entry = Entry.of(analysis, _diagnosis(analysis), record, keys, fix_missing=fix_missing)
        return entry, texts


def _diagnosis(analysis: Analysis) -> Diagnosis:
    if analysis.report and analysis.card.kind == "thread":
        return Diagnosis(edition(), thread_diagnosis(analysis.report))
    return Diagnosis(None, {})


def analysed(
    items: Iterator[IndexedThread], total: int, analyser: Analyser, *, on_ray: bool
) -> Generator[tuple[bytes, Entry, list[str]], None, None]:
    """Each item's record and entry, with the texts to embed. Closing this ends the workers."""
    seen = new = 0

    def workers_wanted(batch: list[IndexedThread]) -> int:
        """Assumes that the share of new threads stays as it has been so far."""
        nonlocal seen, new
        wanted = (total - seen) * new // seen // _THREADS_A_WORKER if new >= _BATCH else 0
        seen, new = seen + len(batch), new + len(_new_records(batch))
        return wanted

    batches = iter(lambda: list(islice(items, _BATCH)), [])
    name = "Parsing" if on_ray else None
    with closing(spread(batches, _new_records, analyser, workers_wanted, ray_name=name)) as results:
        for batch, result in results:
            made = iter(result or analyser(_new_records(batch)))
            for record, entry in batch:
                yield (record, entry, []) if entry else (record, *next(made))


def _new_records(batch: list[IndexedThread]) -> list[bytes]:
    return [item.record for item in batch if item.entry is None]
