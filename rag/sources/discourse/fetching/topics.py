"""Downloading one topic with all its posts."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from rag.sources import fields
from rag.sources.discourse.fetching.client import ForumClient
from rag.sources.discourse.topic import posts_of
from rag.sources.fields import Json
from rag.sources.transport import UnavailableError

_POSTS_A_REQUEST = 20
_OTHER_TOPICS = ("suggested_topics", "related_topics", "related_messages")


def first_page(client: ForumClient, topic_id: int) -> Json | None:
    """The topic with its first posts. None if it looks gone, which an outage can imitate."""
    path = f"/t/{topic_id}.json"
    # A deleted topic's permalink can lead anywhere: to another topic, a category, a search.
    reply = client.get(path, lambda target: urlsplit(target).path.endswith(f"/{topic_id}.json"))
    # Discourse hides a topic with a 403 in JSON. Any other 403 is a firewall's.
    hidden = reply.status == 403 and reply.json() is not None
    if hidden or reply.status in (404, 410) or 300 <= reply.status < 400:
        return None
    topic = client.expect_json(path, reply, "post_stream")
    answered_id = fields.positive(topic.get("id"))
    if not answered_id or not posts_of(topic):
        raise UnavailableError(f"Topic {topic_id} came without an id or posts. Try again later.")
    return topic if answered_id == topic_id and not topic.get("deleted_at") else None


def whole_topic(client: ForumClient, topic_id: int) -> Json | None:
    topic = first_page(client, topic_id)
    if topic is None:
        return None
    stream, first = topic["post_stream"], posts_of(topic)
    if isinstance(stream.get("stream"), list):
        promised = stream["stream"]
        rest = _posts_by_id(client, topic_id, first, promised)
    elif stream.get("isMegaTopic"):
        promised = [stream.get("lastId")]
        rest = _posts_by_number(client, topic_id, first)
    elif len(first) < (fields.positive(topic.get("posts_count")) or 0):
        raise UnavailableError(f"Topic {topic_id} came without its list of posts. Try again later.")
    else:
        promised, rest = [], iter(())
    stream["posts"] = sorted(
        {_number(post): post for post in (*first, *rest)}.values(), key=_number
    )
    if missing := _missing(promised, stream["posts"]):
        raise UnavailableError(
            f"Topic {topic_id} came without the post with id {missing[0]}. Try again later."
        )
    return {name: value for name, value in topic.items() if name not in _OTHER_TOPICS}


def _missing(ids: list[object], held: list[Json]) -> list[int]:
    held_ids = {fields.positive(post.get("id")) for post in held}
    return [id_ for id_ in map(fields.positive, ids) if id_ and id_ not in held_ids]


def _posts_by_id(
    client: ForumClient, topic_id: int, held: list[Json], stream: list[object]
) -> Iterator[Json]:
    missing = _missing(stream, held)
    for start in range(0, len(missing), _POSTS_A_REQUEST):
        batch = missing[start : start + _POSTS_A_REQUEST]
        yield from _posts(client, topic_id, "&".join(f"post_ids%5B%5D={id_}" for id_ in batch))


def _posts_by_number(client: ForumClient, topic_id: int, posts: list[Json]) -> Iterator[Json]:
    while posts:
        last = max(map(_number, posts))
        following = _posts(client, topic_id, f"post_number={last}&asc=true")
        posts = [post for post in following if _number(post) > last]
        yield from posts


def _posts(client: ForumClient, topic_id: int, query: str) -> list[Json]:
    path = f"/t/{topic_id}/posts.json?{query}"
    return posts_of(client.expect_json(path, client.get(path), "post_stream"))


def _number(post: Json) -> int:
    return fields.positive(post.get("post_number")) or 0
