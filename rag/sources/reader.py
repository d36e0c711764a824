"""Reading a source's files into threads, with an account of everything left out."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rag.core.threads import Thread
from rag.sources.base import FileSet, Reader
from rag.sources.fields import Json
from rag.sources.file_text import read_text
from rag.sources.files import source_root
from rag.sources.json_records import PlacedValue, decoded, read_records, split_records
from rag.sources.other_files import is_named_as_json, unknown_format
from rag.sources.registry import SOURCE_TYPES
from rag.sources.skipped import Skipped, Unreadable, broken_record, other_file

# A file that starts with this many records of no known kind is somebody's other data.
MAX_UNKNOWN_RECORDS = 100
# A file up to this size is one part. A larger one is cut after so many bytes on disk, or records.
WHOLE_FILE_BYTES = 4 << 20
PART_BYTES = 1 << 19
PART_RECORDS = 256
_DUMP_KEY = re.compile(
    "|".join(rf'"{key}"\s*:' for source in SOURCE_TYPES for key in source.json_keys)
)


class FilePart(NamedTuple):
    """A piece of a source that can be read apart from the others."""

    path: Path
    # None stands for all of a small file, still on disk.
    records: list[PlacedValue] | None
    size: int


class SourceReader:
    """Cuts a source's files into parts, doing as little of the reading as it can."""

    def __init__(
        self, source: str, files: Sequence[Path], base_url: str | None, tags: Sequence[str] = ()
    ) -> None:
        file_set = FileSet(source_root(source), files, base_url, _is_json_dump, tags)
        self._files = files
        self._readers = [source_type.reader(file_set) for source_type in SOURCE_TYPES]
        # Those that read JSON. The others read whole files, and never go to a worker.
        self.record_readers = [
            each for each in self._readers if type(each).read_record is not Reader.read_record
        ]

    def parts(self, on_bytes: Callable[[int], None] | None = None) -> Iterator[FilePart]:
        """What `on_bytes` gets adds up to the files' size."""
        for path in self._files:
            progress, size = _Progress(on_bytes), 0
            with suppress(OSError):
                size = path.stat().st_size
            reader = next((each for each in self._readers if each.recognises_file(path)), None)
            if reader or size > WHOLE_FILE_BYTES:
                yield from _cut(path, self._records(path, reader, progress.reach), progress)
            else:
                yield FilePart(path, None, size)
            progress.reach(size)

    def _records(
        self, path: Path, reader: Reader | None, on_offset: Callable[[int], None]
    ) -> Iterator[PlacedValue]:
        try:
            if reader:
                yield from ((None, item) for item in reader.read_file(path, on_offset))
            elif self._is_surely_dump(path):
                yield from split_records(path, on_offset)
            else:
                items = _read_json(path, split_records(path, on_offset), self.record_readers)
                yield from ((None, item) for item in items)
        except Unreadable as fault:
            yield None, fault

    def _is_surely_dump(self, path: Path) -> bool:
        return _should_be_json(path) and any(
            isinstance(record, dict) and _reader_of(record, self.record_readers)
            for _, record in islice(read_records(path), MAX_UNKNOWN_RECORDS)
        )


def read_part(
    part: FilePart, readers: Sequence[Reader], content: bytes | None = None
) -> Iterator[Thread | Skipped]:
    """With detached readers, and the `content` of a small file, this needs no disk."""
    path, records, _ = part
    if records is None:
        return _read_json(path, split_records(path, None, content), readers, content)
    return _read_json(path, records, readers, is_dump=True)


def read_source(
    source: str,
    files: Sequence[Path],
    base_url: str | None,
    on_bytes: Callable[[int], None] | None = None,
    tags: Sequence[str] = (),
) -> Iterator[tuple[Path, Thread | Skipped]]:
    """Streams the threads of a source's files, all in this process."""
    reader = SourceReader(source, files, base_url, tags)
    for part in reader.parts(on_bytes):
        for item in read_part(part, reader.record_readers):
            yield part.path, item


class _Progress:
    def __init__(self, on_bytes: Callable[[int], None] | None) -> None:
        self._on_bytes = on_bytes
        self.offset = 0

    def reach(self, offset: int) -> None:
        if self._on_bytes and offset > self.offset:
            self._on_bytes(offset - self.offset)
        self.offset = max(offset, self.offset)


def _cut(path: Path, records: Iterable[PlacedValue], progress: _Progress) -> Iterator[FilePart]:
    held: list[PlacedValue] = []
    start = 0
    for record in records:
        held.append(record)
        if len(held) >= PART_RECORDS or progress.offset - start >= PART_BYTES:
            yield FilePart(path, held, progress.offset - start)
            held, start = [], progress.offset
    if held:
        yield FilePart(path, held, progress.offset - start)


def _head(path: Path, content: bytes | None = None) -> str:
    with suppress(Unreadable), closing(read_text(path, None, content)) as pieces:
        return next(pieces, "")
    return ""


def _is_json_dump(path: Path) -> bool:
    head = _head(path)
    return head.lstrip().startswith(("{", "[")) and bool(_DUMP_KEY.search(head))


def _read_json(
    path: Path,
    records: Iterable[PlacedValue],
    readers: Sequence[Reader],
    content: bytes | None = None,
    is_dump: bool = False,
) -> Iterator[Thread | Skipped]:
    # Unknown records are held back: they are damage only if the file turns out to be a dump.
    unknown: list[Skipped] = []
    for position, record in decoded(records):
        item: Thread | Skipped | None = None
        if isinstance(record, Thread | Skipped):
            item = record
        elif isinstance(record, Unreadable):
            # A fault with a position is bad syntax, which is normal in a file that is not JSON.
            if position and not is_dump and not _should_be_json(path, content):
                yield unknown_format().at(path)
                return
            item = record.at(path, position)
        elif isinstance(record, dict) and (reader := _reader_of(record, readers)):
            try:
                item = reader.read_record(record, path)
            except Unreadable as fault:
                item = fault.at(path, position)
        elif record is not None:
            unknown.append(broken_record("This is not a topic or a thread").at(path, position))
        is_dump = is_dump or item is not None
        if is_dump:
            yield from unknown
            unknown.clear()
        if item is not None:
            yield item
        if len(unknown) >= MAX_UNKNOWN_RECORDS:
            break
    if unknown:
        yield other_file("This JSON holds no thread in a format that rag reads").at(path)


def _should_be_json(path: Path, content: bytes | None = None) -> bool:
    return is_named_as_json(path) or bool(_DUMP_KEY.search(_head(path, content)))


def _reader_of(record: Json, readers: Sequence[Reader]) -> Reader | None:
    return next((reader for reader in readers if reader.recognises_record(record)), None)
