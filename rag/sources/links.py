"""Telling which thread an address points to, however it is spelled."""

import re
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

# Discourse never gives a topic a slug of digits alone, so /t/12/3 is post 3 of topic 12.
_TOPIC = re.compile(
    r"(?P<folder>(?:/[^/]+){0,4}?)/t/(?:(?P<slug>(?![0-9]+/)[^/]+)/)?(?P<id>[0-9]{1,18})"
    r"(?:/(?P<post>[0-9]{1,9})|/last|/print|/summary)?(?:\.json|\.rss)?/?"
)
_QUESTION_OR_ANSWER = re.compile(r"/(?:questions|q|a|answers)/([0-9]{1,18})(?:/|$)")
_POST_ANCHOR = re.compile(r"post_([0-9]{1,9})")
_DEFAULT_PORTS = (None, 80, 443)


def link_key(url: str) -> str | None:
    """A key that is equal for all addresses of one thread. None if this is not an address."""
    parts = split_url(url)
    if parts is None:
        return url.partition("#")[0] if url.startswith("file:") else None
    host = host_of(parts).removeprefix("www.")
    if topic := match_topic(parts):
        return f"{host}/{int(topic['id'])}"
    if question := _QUESTION_OR_ANSWER.match(parts.path):
        return f"{host}/{int(question[1])}"
    fields = parse_qsl(parts.query, keep_blank_values=True)
    query = urlencode(sorted(field for field in fields if not field[0].startswith("utm_")))
    # The slashes keep a page such as host/12 apart from the topic of that number.
    return f"//{host}{unquote(parts.path).rstrip('/')}{'?' if query else ''}{query}"


def linked_post_number(url: str) -> int | None:
    """The post that a link to a Discourse topic singles out."""
    parts = split_url(url)
    if parts is None or not (topic := match_topic(parts)):
        return None
    anchor = _POST_ANCHOR.fullmatch(parts.fragment)
    return int(anchor[1] if anchor else topic["post"] or 0) or None


def split_url(url: str) -> SplitResult | None:
    """The parts of a well-formed http(s) address."""
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        return None
    return parts if parts.scheme in ("http", "https") and parts.hostname else None


def host_of(parts: SplitResult) -> str:
    """The host in lower case, with its port if that is not a default one."""
    name = (parts.hostname or "").rstrip(".")
    host = f"[{name}]" if ":" in name else name
    return host if parts.port in _DEFAULT_PORTS else f"{host}:{parts.port}"


def match_topic(parts: SplitResult) -> re.Match[str] | None:
    """The groups `folder`, `slug`, `id` and `post` of a Discourse topic's address."""
    return _TOPIC.fullmatch(parts.path)
