"""What a source, such as a forum's software or a file format, provides.

A source's folder subclasses `SourceType` in its `__init__.py` and overrides what applies to it.
Every question imports that file, so it imports its reader and its fetcher only when they are used.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult

if TYPE_CHECKING:
    from rag.core.progress import Progress
    from rag.core.threads import Thread
    from rag.sources.fetch import FetchReport, FetchRequest
    from rag.sources.fields import Json
    from rag.sources.markup.html import HtmlRule
    from rag.sources.skipped import Skipped


class ThreadAddress(NamedTuple):
    # Equal for all addresses of one thread, and for no other thread's.
    key: str
    # The number of the post that the address singles out.
    post: int | None = None
    # The thread's usual id, if a thread at another address could have the same id.
    shared_id: str | None = None


class FileSet(NamedTuple):
    """The files of one path or glob that a build was given."""

    root: Path
    # Empty for a detached reader.
    files: Sequence[Path]
    base_url: str | None
    # Whether a file starts like the JSON of some source.
    is_json_dump: Callable[[Path], bool]
    # Of a Stack Exchange dump, only the questions with one of these are wanted.
    tags: Sequence[str] = ()


class FilesNeededError(Exception):
    """A detached reader met a record that it cannot read without the files."""


class Reader:
    """Reads one set of files: either whole files, or the JSON objects in those left over."""

    def __init__(self, files: FileSet) -> None:
        self.files = files

    def recognises_file(self, path: Path) -> bool:
        return False

    def read_file(
        self, path: Path, on_offset: Callable[[int], None]
    ) -> "Iterable[Thread | Skipped]":
        """Raises Unreadable to skip the rest of the file."""
        raise NotImplementedError

    def recognises_record(self, record: "Json") -> bool:
        return False

    def read_record(self, record: "Json", path: Path) -> "Thread | None":
        """Raises Unreadable to skip the record. None is for bookkeeping, which is not counted."""
        raise NotImplementedError

    def detached(self, folder: Path) -> "Reader":
        """A copy that reads this folder's records on any machine, and so may open no file."""
        return type(self)(self.files._replace(files=()))


class SourceType:
    # Keys that mark a JSON file as this source's, whatever its name and however damaged.
    json_keys: tuple[str, ...] = ()

    def reader(self, files: FileSet) -> Reader:
        raise NotImplementedError

    def parse_link(self, url: SplitResult) -> ThreadAddress | None:
        return None

    def html_rule(self) -> "HtmlRule | None":
        """Reads the site's own markup. Posts do not record their source, so it sees all HTML."""
        return None

    def can_fetch(self, url: str) -> bool:
        return False

    def threads_a_minute(self, url: str) -> float:
        """Roughly, for telling how long a first fetch will take."""
        raise NotImplementedError

    def fetch(self, request: "FetchRequest", progress: "Progress") -> "FetchReport":
        """Downloads into a folder that `reader` can read."""
        raise NotImplementedError
