"""Every source. The first that recognises a file, a record or an address gets it."""

from collections.abc import Iterable

from rag.core.remotes import Remote
from rag.sources.base import SourceType
from rag.sources.discourse import Discourse
from rag.sources.github import GitHub
from rag.sources.markdown import MarkdownNotes
from rag.sources.stackexchange import StackExchange
from rag.sources.thread_lines import ThreadLines

# A forum may be at any address, so a site that can be told by its address goes above Discourse.
SOURCE_TYPES: tuple[SourceType, ...] = (
    GitHub(),
    Discourse(),
    ThreadLines(),
    StackExchange(),
    MarkdownNotes(),
)


def fetcher_of(url: str) -> SourceType:
    return next(source for source in SOURCE_TYPES if source.can_fetch(url))


def sites_like(url: str, remotes: Iterable[Remote]) -> list[str]:
    """The addresses of those that the same fetcher takes."""
    return [each.url for each in remotes if fetcher_of(each.url) is fetcher_of(url)]
