"""Telling which thread an address points to, however it is spelled."""

from urllib.parse import parse_qsl, unquote, urlencode

from rag.sources.base import ThreadAddress
from rag.sources.registry import SOURCE_TYPES
from rag.sources.urls import site_of, split_url


def parse_link(url: str) -> ThreadAddress | None:
    """None if no source knows this form of address."""
    parts = split_url(url)
    links = (source.parse_link(parts) for source in SOURCE_TYPES) if parts else ()
    return next(filter(None, links), None)


def link_key(url: str) -> str | None:
    """A key that is equal for all addresses of one thread. None if this is not an address."""
    if link := parse_link(url):
        return link.key
    parts = split_url(url)
    if parts is None:
        return url.partition("#")[0] if url.startswith("file:") else None
    fields = parse_qsl(parts.query, keep_blank_values=True)
    query = urlencode(sorted(field for field in fields if not field[0].startswith("utm_")))
    # The slashes keep a page such as host/12 apart from the thread with that id.
    return f"//{site_of(parts)}{unquote(parts.path).rstrip('/')}{'?' if query else ''}{query}"


def linked_post_number(url: str) -> int | None:
    link = parse_link(url)
    return link.post if link else None
