"""Thread JSON Lines, the format for any Q&A site."""

import re
from urllib.parse import SplitResult

from rag.sources.base import FileSet, Reader, SourceType, ThreadAddress
from rag.sources.urls import site_of

# Stack Exchange's form, which many other Q&A sites copy.
_QUESTION_OR_ANSWER = re.compile(r"/(?:questions|q|a|answers)/([0-9]{1,18})(?:/|$)")


class ThreadLines(SourceType):
    json_keys = ("posts",)

    def reader(self, files: FileSet) -> Reader:
        from rag.sources.thread_lines.thread import ThreadReader

        return ThreadReader(files)

    def parse_link(self, url: SplitResult) -> ThreadAddress | None:
        post = _QUESTION_OR_ANSWER.match(url.path)
        return ThreadAddress(f"{site_of(url)}/{int(post[1])}") if post else None
