"""Discourse forums: saved topics, and the fetcher that downloads them."""

from typing import TYPE_CHECKING
from urllib.parse import SplitResult

from rag.sources.base import FileSet, Reader, SourceType, ThreadAddress
from rag.sources.discourse.links import topic_link

if TYPE_CHECKING:
    from rag.core.progress import Progress
    from rag.sources.fetch import FetchReport, FetchRequest
    from rag.sources.markup.html import HtmlRule


class Discourse(SourceType):
    json_keys = ("post_stream", "rag_dump")

    def reader(self, files: FileSet) -> Reader:
        from rag.sources.discourse.reader import TopicReader

        return TopicReader(files)

    def parse_link(self, url: SplitResult) -> ThreadAddress | None:
        return topic_link(url)

    def html_rule(self) -> "HtmlRule":
        from rag.sources.discourse.html import read_element

        return read_element

    def can_fetch(self, url: str) -> bool:
        return True

    def threads_a_minute(self, url: str) -> float:
        from rag.sources.discourse.fetching.client import RATE

        # Most topics take one request. The lists and the long topics take a tenth more.
        return RATE / 1.1

    def fetch(self, request: "FetchRequest", progress: "Progress") -> "FetchReport":
        from rag.sources.discourse.address import normalise_base_url
        from rag.sources.discourse.fetching import crawl
        from rag.sources.discourse.fetching.client import ForumClient

        client = ForumClient(normalise_base_url(request.url), request.rate, forums=request.sites)
        return crawl.fetch(client, request.folder, request.selection, progress)
