"""A question's row and those of its answers, read into a thread."""

import re
from collections.abc import Sequence

from rag.core.threads import Post, Thread
from rag.sources import fields
from rag.sources.stackexchange.tables import Row

# Each version, and the day on which the next took over.
_EARLIER_LICENSES = (("2.5", "2011-04-08"), ("3.0", "2018-05-02"))


def tags_of(question: Row) -> tuple[str, ...]:
    """From `<a><b>` or `|a|b|`."""
    return fields.tags(re.split(r"[<>|]", question.get("tags", "").lower()))


def accepted_id(question: Row) -> int | None:
    return fields.positive(question.get("acceptedanswerid"))


def read_question(site: str, question: Row, answers: Sequence[Row], original: int | None) -> Thread:
    """`original` is the id of the question that this one duplicates."""
    number, accepted = fields.positive(question["id"]), accepted_id(question)
    url = f"{site}/questions/{number}"
    posts = [_post(site, question, 1, url, accepted=False)]
    for answer in answers:
        answer_id = fields.positive(answer["id"])
        address = f"{site}/a/{answer_id}"
        posts.append(_post(site, answer, len(posts) + 1, address, accepted=answer_id == accepted))
    lacks_fix = accepted and not any(post.accepted for post in posts)
    times = ("creationdate", "lasteditdate", "lastactivitydate")
    return Thread(
        id=f"{site.partition('://')[2]}/{number}",
        url=url,
        title=fields.one_line(question["title"]) or "",
        posts=tuple(posts),
        created_at=posts[0].created_at,
        updated_at=fields.latest(row.get(key) for row in (question, *answers) for key in times),
        tags=tags_of(question),
        license=posts[0].license,
        missing_fix_url=f"{site}/a/{accepted}" if lacks_fix else None,
        closed_at=fields.timestamp(question.get("closeddate")),
        duplicate_of=f"{site}/questions/{original}" if original else None,
    )


def _post(site: str, row: Row, number: int, url: str, *, accepted: bool) -> Post:
    user = fields.positive(row.get("owneruserid"))
    name = fields.one_line(row.get("displayname") or row.get("ownerdisplayname"))
    return Post(
        number=number,
        url=url,
        body=fields.storable(row.get("body", "")),
        markup="html",
        # The sites use this form for an account that has no name.
        author=name or (f"user{user}" if user else None),
        author_url=f"{site}/users/{user}" if user else None,
        created_at=fields.timestamp(row.get("creationdate")),
        likes=fields.integer(row.get("score")) or 0,
        accepted=accepted,
        license=fields.one_line(row.get("contentlicense")) or _license_by_date(row),
    )


def _license_by_date(row: Row) -> str:
    """The licence goes by the latest revision."""
    revised = fields.latest([row.get("creationdate"), row.get("lasteditdate")])
    earlier = (version for version, end in _EARLIER_LICENSES if revised and revised < end)
    return f"CC BY-SA {next(earlier, '4.0')}"
