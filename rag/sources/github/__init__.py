"""GitHub's issues and discussions, on github.com or an Enterprise Server."""

from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import SplitResult

from rag.errors import RagError
from rag.sources.base import FileSet, Reader, SourceType, ThreadAddress
from rag.sources.github.links import issue_link

if TYPE_CHECKING:
    from rag.core.progress import Progress
    from rag.sources.fetch import FetchReport, FetchRequest


class GitHub(SourceType):
    json_keys = ("comment_data", "repository_url", "authorAssociation", "answerChosenAt")

    def reader(self, files: FileSet) -> Reader:
        from rag.sources.github.reader import IssueReader

        return IssueReader(files)

    def parse_link(self, url: SplitResult) -> ThreadAddress | None:
        return issue_link(url)

    def can_fetch(self, url: str) -> bool:
        from rag.sources.github.fetching.site import Site

        return Site.at(url) is not None

    def threads_a_minute(self, url: str) -> float:
        from rag.sources.github.fetching.client import RATE
        from rag.sources.github.fetching.graphql import LARGEST_BATCH
        from rag.sources.github.fetching.site import Site

        site = Site.at(url)
        # A bad token is for the fetch to report.
        with suppress(RagError):
            if site and site.token():
                return 20 * LARGEST_BATCH  # A batch is taken to need 3 seconds.
        return RATE

    def fetch(self, request: "FetchRequest", progress: "Progress") -> "FetchReport":
        from rag.sources.github.fetching import crawl
        from rag.sources.github.fetching.client import GitHubClient
        from rag.sources.github.fetching.site import Site

        site = Site.at(request.url)
        assert site
        repository, client = site.repository_in(request.url), GitHubClient(site, request.rate)
        return crawl.fetch(client, repository, request.folder, request.selection, progress)
