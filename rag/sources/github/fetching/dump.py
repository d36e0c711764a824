"""The folder that a fetch fills: repository.json, one file a thread, and hidden bookmarks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import get_args

from rag.errors import RagError
from rag.sources import fetched_folder
from rag.sources.fetched_folder import claimed_folder, holds_files, write_whole
from rag.sources.fields import Json
from rag.sources.github.fetching.lists import Section, updated_at
from rag.sources.github.links import Repository, repository_at
from rag.sources.github.marker import DUMP_VERSION, MARKER_NAME, VERSION_KEY, check_dump_version
from rag.sources.json_records import read_records


@dataclass(slots=True)
class Bookmark:
    """How far a section's list has been read. Losing it costs only reading the list again."""

    # What was asked for. Other options start from the top.
    selection: str
    # Whatever was wanted and last updated before this is stored, or else pending.
    complete_before: str = ""
    # Of a walk that was cut short: its next page, its first entry's update, and its count so far.
    cursor: str | None = None
    newest: str = ""
    wanted: int = 0
    pending: list[int] = field(default_factory=list)
    # With fewer files than this, someone has deleted some.
    stored: int = 0


class RepositoryDump:
    def __init__(self, folder: Path, repository: Repository) -> None:
        self._folder = folder
        self._repository = repository
        self.numbers: dict[Section, set[int]] = {
            section: set(fetched_folder.stored_numbers(folder / section))
            for section in get_args(Section)
        }

    def __len__(self) -> int:
        return sum(map(len, self.numbers.values()))

    def updated_at(self, section: Section, number: int) -> str | None:
        """None if there is no sound copy."""
        record = _read(self._path(section, number))
        return updated_at(record) if record else None

    def fetched_at(self, section: Section, number: int) -> float:
        return self._path(section, number).stat().st_mtime

    def store(self, section: Section, number: int, thread: Json) -> None:
        if not (marker := self._folder / MARKER_NAME).exists():
            content = {VERSION_KEY: DUMP_VERSION, "url": self._repository.url}
            write_whole(self._folder, marker, content)
        write_whole(self._folder, self._path(section, number), thread)
        self.numbers[section].add(number)

    def remove(self, section: Section, number: int) -> None:
        self._path(section, number).unlink(missing_ok=True)
        self.numbers[section].discard(number)

    def bookmark(self, section: Section, selection: str) -> Bookmark:
        with suppress(TypeError):
            saved = Bookmark(**_read(self._bookmark_path(section)))
            if saved.selection == selection and saved.stored <= len(self.numbers[section]):
                return saved
        return Bookmark(selection)

    def save(self, section: Section, bookmark: Bookmark) -> None:
        bookmark.stored = len(self.numbers[section])
        write_whole(self._folder, self._bookmark_path(section), asdict(bookmark))

    def _path(self, section: Section, number: int) -> Path:
        return fetched_folder.numbered_file(self._folder / section, number)

    def _bookmark_path(self, section: Section) -> Path:
        return self._folder / f".fetch-{section}-1.json"


@contextmanager
def open_dump(folder: Path, repository: Repository) -> Iterator[RepositoryDump]:
    with claimed_folder(folder, lambda: _check_is_ours(folder, repository)):
        yield RepositoryDump(folder, repository)


def _check_is_ours(folder: Path, repository: Repository) -> None:
    if not holds_files(folder):
        return
    _, marker = next(read_records(folder / MARKER_NAME), (None, None))
    if not isinstance(marker, dict) or VERSION_KEY not in marker:
        raise RagError(f"{folder} holds files that are no fetched repository. Give another --out.")
    check_dump_version(folder / MARKER_NAME, marker)
    held = repository_at(str(marker.get("url")))
    if not held or held.url.lower() != repository.url.lower():
        raise RagError(
            f"{folder} holds {held.url if held else 'another repository'}, not {repository.url}. "
            f"Give another --out or, if it was renamed, correct url in its {MARKER_NAME}."
        )


def _read(path: Path) -> Json:
    with suppress(FileNotFoundError, ValueError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}
