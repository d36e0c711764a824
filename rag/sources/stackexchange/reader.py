"""Which files are a site's posts, which tables lie beside them, and which site it is."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from rag.core.threads import Thread
from rag.errors import RagError
from rag.sources.base import FileSet, Reader
from rag.sources.skipped import Skipped, Unreadable
from rag.sources.stackexchange.dump import SiteDump
from rag.sources.stackexchange.tables import table_name
from rag.sources.urls import site_of, split_url

# Archives are named for their site, as stackoverflow.com-Posts.7z is.
_SITE = re.compile(
    r"(?<![a-z0-9])(?:[a-z0-9]+\.)*"
    r"(?:(?:stackexchange|stackoverflow|superuser|serverfault|askubuntu|stackapps)\.com"
    r"|mathoverflow\.net)(?![a-z])"
)
_POSTS_FILE = re.compile(r"(?:Posts\.xml|QueryResults.*\.csv)(?:\.gz)?")


class PostsReader(Reader):
    def __init__(self, files: FileSet) -> None:
        super().__init__(files)
        self._table = cache(table_name)
        self._dumps: dict[Path, SiteDump] = {}

    def recognises_file(self, path: Path) -> bool:
        return bool(self._table(path) or _POSTS_FILE.fullmatch(path.name))

    def read_file(self, path: Path, on_offset: Callable[[int], None]) -> Iterator[Thread | Skipped]:
        if self._table(path) is None:
            detail = (
                "Its name says Stack Exchange posts, but it holds none with an Id, a PostTypeId "
                "and a Body. Download it again."
            )
            raise Unreadable("not posts", detail, broken=True)
        beside = [file for file in self.files.files if file.parent == path.parent]
        posts = [file for file in beside if self._table(file) == "posts"]
        if not posts:
            detail = "This table of a dump is of no use alone. Name the folder with Posts.xml."
            raise Unreadable("other table", detail, broken=False)
        if path not in posts:
            return
        site = self._site(path)
        if path.parent not in self._dumps:
            self._dumps[path.parent] = self._joined(posts, on_offset)
        dump = self._dumps[path.parent]
        yield from dump.faults(path)
        yield from dump.threads(path, site)
        if path == posts[-1]:
            with closing(self._dumps.pop(path.parent)):
                for table in (*_beside(path, "Users"), *_beside(path, "PostLinks")):
                    yield from dump.faults(table)
                if dump.is_empty() and self.files.tags:
                    detail = f"No question is tagged {' or '.join(self.files.tags)}. Check --tag."
                    yield Skipped(path, None, "no question with the tag", detail, broken=False)

    def _joined(self, posts: list[Path], on_offset: Callable[[int], None]) -> SiteDump:
        """An export that was split by id may have a question in one file, its answer in another."""
        dump, first = SiteDump(self.files.tags), posts[0]
        size = first.stat().st_size
        for path in posts:
            dump.add_questions(path, lambda offset: on_offset(min(offset, size) // 2))
        for path in posts:
            dump.add_answers(path, lambda offset: on_offset((size + min(offset, size)) // 2))
        for path in _beside(first, "Users"):
            dump.add_users(path)
        for path in _beside(first, "PostLinks"):
            dump.add_links(path)
        return dump

    def _site(self, path: Path) -> str:
        given = self.files.base_url
        if given and (parts := split_url(given if "://" in given else f"https://{given}")):
            return f"{parts.scheme}://{site_of(parts)}"
        for name in (path.name, path.absolute().parent.name):
            if site := _SITE.search(name.lower()):
                return f"https://{site[0]}"
        raise RagError(
            f"Cannot tell which site {path} is from. Pass it, as in "
            "--base-url https://stackoverflow.com."
        )


def _beside(posts: Path, table: str) -> list[Path]:
    """Looked for on the disk, so that naming Posts.xml alone still credits the authors."""
    paths = (posts.with_name(f"{table}.xml{suffix}") for suffix in ("", ".gz"))
    return [path for path in paths if path.is_file()][:1]
