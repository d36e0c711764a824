"""Made-up Discourse topics, in the shape of /t/ID.json replies. Keywords override any field."""

import gzip
import json
import re
from html import escape

HOST = "forum.example.org"
BASE_URL = f"https://{HOST}"


def paragraph(text):
    return f"<p>{escape(text)}</p>"


def code(text, language="auto"):
    return f'<pre><code class="lang-{language}">{escape(text)}\n</code></pre>'


def quote(text, topic_id, post_number=1, username="ada"):
    return (
        f'<aside class="quote no-group" data-username="{username}" data-post="{post_number}" '
        f'data-topic="{topic_id}"><div class="title"><div class="quote-controls"></div>'
        f'<img alt="" src="/letter_avatar/{username}.png" class="avatar"> {username}:</div>'
        f"<blockquote>{paragraph(text)}</blockquote></aside>"
    )


def onebox(url, title):
    return (
        f'<aside class="onebox allowlistedgeneric" data-onebox-src="{url}">'
        f'<header class="source"><a href="{url}">example.org</a></header>'
        f'<article class="onebox-body"><h3><a href="{url}">{escape(title)}</a></h3>'
        "<p>The start of the page.</p></article></aside>"
    )


def post(cooked, likes=0, **fields):
    """A post for `topic`, which fills in its number, author, date and avatar unless given."""
    return {"cooked": cooked, "actions_summary": [{"id": 2, "count": likes}] * bool(likes)} | fields


def topic(topic_id=1, title="A question", posts=None, *, accepted=None, host=HOST, **fields):
    """`posts` are HTML strings or `post(...)`s, and `accepted` is a post number.

    With `host=None`, nothing in the topic reveals the forum's address.
    """
    slug = "-".join(re.findall("[a-z0-9]+", title.lower())) or "topic"
    created_at = fields.get("created_at") or "2021-03-04T10:00:00.000Z"
    stream = []
    for place, given in enumerate(posts or [paragraph("Why?"), paragraph("Because.")], start=1):
        given = post(given) if isinstance(given, str) else given
        number = given.get("post_number", place)
        username = given.get("username", "ada" if place == 1 else "grace")
        defaults = {
            "id": int(topic_id) * 1000 + place,
            "username": username,
            "avatar_template": f"/user_avatar/{host}/{username}/{{size}}/1_2.png"
            if host
            else "https://avatars.example.net/v4/letter/a/ba8739/{size}.png",
            "created_at": created_at,
            "updated_at": given.get("created_at", created_at),
            "post_number": number,
            "post_type": 1,
            "reply_to_post_number": None,
            "topic_id": topic_id,
            "topic_slug": slug,
            "hidden": False,
            "user_deleted": False,
            "accepted_answer": number == accepted,
            "topic_accepted_answer": accepted is not None,
        }
        stream.append(defaults | given)
    reply = {
        "post_stream": {"posts": stream, "stream": [entry["id"] for entry in stream]},
        "id": topic_id,
        "title": title,
        "slug": slug,
        "posts_count": len(stream),
        "created_at": created_at,
        "archetype": "regular",
        "category_id": 1,
        "tags": [],
    }
    if accepted is not None:
        reply["accepted_answer"] = {"post_number": accepted}
    return reply | fields


def write_dump(path, topics):
    """An array, or one topic a line if the name has .jsonl in it; gzipped if it ends in .gz."""
    if ".jsonl" in path.suffixes:
        text = "".join(json.dumps(entry) + "\n" for entry in topics)
    else:
        text = json.dumps(list(topics), indent=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path
