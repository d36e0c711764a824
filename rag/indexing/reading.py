"""Reads the sources into threads that are ready to store, in order, in workers if there is much.

Workers are sent bytes or records, never told to open a file, so they need not share this disk.
Whatever a worker cannot finish, such as a topic whose forum only its neighbours show, is read here.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rag.core.threads import Thread
from rag.errors import RagError
from rag.indexing.workers import spread
from rag.sources.base import FilesNeededError, Reader
from rag.sources.links import parse_link
from rag.sources.reader import PART_BYTES, PART_RECORDS, FilePart, SourceReader, read_part
from rag.sources.skipped import Skipped
from rag.store.durable import pack

# Starting a worker takes as long as reading about this much.
_BYTES_A_WORKER = 2 << 20
# A small file may unpack to millions of records. Those are streamed here, not held in a worker.
_MOST_ITEMS = 50_000


class PackedThread(NamedTuple):
    """A thread as it is stored, with what it takes to choose among its copies."""

    id: str
    kind: str
    # Sorts copies of one thread, oldest first.
    age: str
    # The key of its address, if a thread at another address could have the same id.
    address: str | None
    packed: bytes

    @classmethod
    def of(cls, thread: Thread) -> "PackedThread":
        link = parse_link(thread.url or "")
        address = link.key if link and link.shared_id == thread.id else None
        return cls(thread.id, thread.kind, age_of(thread), address, pack(thread))


ReadItem = PackedThread | Skipped
# A source and one of its parts. None follows its last part.
_Queued = tuple[SourceReader, FilePart | None]
# The arguments of `read_part`.
_Parcel = tuple[FilePart, Sequence[Reader], bytes | None]


def age_of(thread: Thread) -> str:
    return f"{thread.updated_at or '':20}{len(thread.posts):09d}"


def read_sources(
    sources: Iterable[SourceReader], size: int, on_bytes: Callable[[int], None], *, on_ray: bool
) -> Generator[tuple[Path, ReadItem] | None, None, None]:
    """Each source's items, and then None. Closing this ends the workers."""
    batches, wanted = _batches(sources, on_bytes), size // _BYTES_A_WORKER
    name = "Reading" if on_ray else None
    with closing(spread(batches, _parcels, _read_parcels, lambda _: wanted, ray_name=name)) as done:
        for batch, results in done:
            for (source, part), items in zip(batch, results or [None] * len(batch), strict=True):
                if part is None:
                    yield None
                    continue
                for item in _packed(part, source.record_readers) if items is None else items:
                    yield part.path, item


def _batches(
    sources: Iterable[SourceReader], on_bytes: Callable[[int], None]
) -> Iterator[list[_Queued]]:
    """Small parts travel together, whichever source they are from: a shell's glob makes many."""
    batch: list[_Queued] = []
    size = records = 0
    for source in sources:
        for part in source.parts(on_bytes):
            batch.append((source, part))
            size, records = size + part.size, records + (len(part.records or ()) or 1)
            if size >= PART_BYTES or records >= PART_RECORDS:
                yield batch
                batch, size, records = [], 0, 0
        batch.append((source, None))
    yield batch


def _parcels(batch: list[_Queued]) -> list[_Parcel | None]:
    @lru_cache(1)
    def detached(source: SourceReader, folder: Path) -> list[Reader]:
        return [reader.detached(folder) for reader in source.record_readers]

    def parcel(source: SourceReader, part: FilePart) -> _Parcel | None:
        try:
            content = part.path.read_bytes() if part.records is None else None
            return part, detached(source, part.path.parent), content
        except (OSError, RagError):  # Reading it here tells the user, when its turn comes.
            return None

    return [part and parcel(source, part) for source, part in batch]


def _read_parcels(parcels: list[_Parcel | None]) -> list[list[ReadItem] | None]:
    """A worker's job. None stands for what the build must read itself."""
    return [parcel and _read_parcel(parcel) for parcel in parcels]


def _read_parcel(parcel: _Parcel) -> list[ReadItem] | None:
    try:
        items = list(islice(_packed(*parcel), _MOST_ITEMS))
    except (FilesNeededError, RagError):
        return None
    return items if len(items) < _MOST_ITEMS else None


def _packed(
    part: FilePart, readers: Sequence[Reader], content: bytes | None = None
) -> Iterator[ReadItem]:
    for item in read_part(part, readers, content):
        yield item if isinstance(item, Skipped) else PackedThread.of(item)
