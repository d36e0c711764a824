"""The addresses of a topic and its posts."""

import re
from urllib.parse import SplitResult

from rag.sources.base import ThreadAddress
from rag.sources.urls import host_of, site_of

# Discourse never gives a topic a slug of digits alone, so /t/12/3 is post 3 of topic 12.
_TOPIC = re.compile(
    r"(?P<folder>(?:/[^/]+){0,4}?)/t/(?:(?![0-9]+/)[^/]+/)?(?P<id>[0-9]{1,18})"
    r"(?:/(?P<post>[0-9]{1,9})|/last|/print|/summary)?(?:\.json|\.rss)?/?"
)
_POST_ANCHOR = re.compile(r"post_([0-9]{1,9})")


def match_topic(url: SplitResult) -> re.Match[str] | None:
    """The groups `folder`, `id` and `post` of a topic's address."""
    return _TOPIC.fullmatch(url.path)


def topic_link(url: SplitResult) -> ThreadAddress | None:
    if not (topic := match_topic(url)):
        return None
    anchor = _POST_ANCHOR.fullmatch(url.fragment)
    post = int(anchor[1] if anchor else topic["post"] or 0) or None
    # Forums in subfolders of one host each number their topics from 1.
    number = int(topic["id"])
    return ThreadAddress(
        f"{site_of(url)}{topic['folder']}/t/{number}", post, f"{host_of(url)}/{number}"
    )
