"""A repository's fetched folder, and the bookmark that a fetch resumes from."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rag.sources.fetched_folder import FetchedFolder
from rag.sources.github.fetching.lists import updated_at
from rag.sources.github.links import Repository, repository_at
from rag.sources.github.reader import MARKER


@dataclass(slots=True)
class Bookmark:
    """How far a section's list has been read. Losing it costs only reading the list again."""

    # The options of the fetch. A fetch with other options starts from the top.
    selection: str
    # Every wanted thread that was last updated before this time is stored or pending.
    complete_before: str = ""
    # For an interrupted walk: its next page, its first entry's update time, and its count so far.
    cursor: str | None = None
    newest: str = ""
    wanted: int = 0
    pending: list[int] = field(default_factory=list)
    # With fewer files than this, someone has deleted some.
    stored: int = 0


class RepositoryDump(FetchedFolder):
    def __init__(self, path: Path, repository: Repository) -> None:
        def is_same(address: str) -> bool:
            held = repository_at(address)
            return held is not None and held.url.lower() == repository.url.lower()

        super().__init__(path, MARKER, repository.url, is_same)

    def updated_at(self, section: str, number: int) -> str | None:
        """None if the stored copy is missing or damaged."""
        record = self.read(self.file(section, number))
        return updated_at(record) if record else None

    def bookmark(self, section: str, selection: str) -> Bookmark:
        with suppress(TypeError):
            saved = Bookmark(**self.read(self._bookmark_file(section)))
            if saved.selection == selection and saved.stored <= len(self.numbers(section)):
                return saved
        return Bookmark(selection)

    def save(self, section: str, bookmark: Bookmark) -> None:
        bookmark.stored = len(self.numbers(section))
        self.write(self._bookmark_file(section), asdict(bookmark))

    def _bookmark_file(self, section: str) -> Path:
        return self.path / f".fetch-{section}-1.json"
