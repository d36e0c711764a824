"""The opening post and the comments, in REST's spelling or that of GraphQL and `gh`."""

import re
from collections.abc import Iterator

from rag.core.document import parse_markdown
from rag.core.threads import Post, Role
from rag.sources import fields
from rag.sources.fields import Json
from rag.sources.github.links import Repository, issue_link
from rag.sources.urls import split_url

_ROLES: dict[str, Role] = {
    "OWNER": "maintainer",
    "MEMBER": "maintainer",
    "COLLABORATOR": "maintainer",
    "CONTRIBUTOR": "contributor",
}
# GraphQL and `gh` drop the "[bot]" of an app's login, and some bots are ordinary accounts.
_BOT = re.compile(
    r"app/.*|.*(?:\[bot\]|[-_](?:ro)?bot)|github-actions|stale|dependabot|codecov|pytorch\w*bot",
    re.IGNORECASE,
)
_APPROVING = ("+1", "heart", "hooray", "rocket", "THUMBS_UP", "HEART", "HOORAY", "ROCKET")
_DISAPPROVING = ("-1", "THUMBS_DOWN")
# "#12" or "owner/repo#12", but not a frame of a native stack trace.
_REFERENCE = re.compile(
    r"(?<![\w&/#.-])(?<!frame )([\w-]{1,39}/[\w.-]{1,100})?#([1-9][0-9]{0,7})\b(?! +0x)", re.ASCII
)
_INLINE_CODE = re.compile(r"`[^`\n]{1,200}`")
# Every deleted account goes by this name, so it does not say who wrote a post.
_DELETED_USER = "ghost"


def either(record: Json, *names: str) -> object:
    return next((record[name] for name in names if record.get(name) is not None), None)


def nodes(value: object) -> list[Json]:
    """The objects in a list or in a GraphQL connection."""
    if not isinstance(value, dict):
        return fields.objects(value)
    edges = [edge.get("node") for edge in fields.objects(value.get("edges"))]
    return fields.objects(value.get("nodes")) or fields.objects(edges)


def read_posts(issue: Json, url: str, repository: Repository) -> tuple[Post, ...]:
    """A comment's number is its id if its link gives one, and else its place in the thread."""
    posts = {1: _post(issue, 1, url, repository)}
    answer = fields.object_or_empty(issue.get("answer"))
    comments = list(_with_replies(nodes(either(issue, "comment_data", "comments"))))
    if answer and not any(_is_answer(comment, answer) for comment, _ in comments):
        comments.append((answer, None))
    for place, (comment, parent) in enumerate(comments, start=2):
        accepted = _is_answer(comment, answer)
        post = _post(
            comment,
            _comment_id(comment) or place,
            _address(comment) or url,
            repository,
            accepted=accepted,
            reply_to=_comment_id(parent) if parent else None,
        )
        if post.body.strip() and (accepted or not _is_hidden(comment)):
            posts[post.number] = post
    return tuple(posts.values())


def _with_replies(comments: list[Json]) -> Iterator[tuple[Json, Json | None]]:
    for comment in comments:
        yield comment, None
        yield from ((reply, comment) for reply in nodes(comment.get("replies")))


def _is_answer(comment: Json, answer: Json) -> bool:
    is_named = any(answer.get(key) and answer[key] == comment.get(key) for key in ("id", "url"))
    return comment is answer or is_named or fields.flag(comment.get("isAnswer"))


def _is_hidden(comment: Json) -> bool:
    """Maintainers fold away spam and outdated advice, but also what is merely settled."""
    folded = fields.object_or_empty(comment.get("minimized"))
    reason = fields.one_line(folded.get("reason") or comment.get("minimizedReason")) or ""
    return bool(folded or fields.flag(comment.get("isMinimized"))) and reason.lower() != "resolved"


def _address(comment: Json) -> str | None:
    """REST's `url` is the API's, which is of no use to a reader."""
    url = fields.web_url(either(comment, "html_url", "url"))
    return url if url and "#" in url else None


def _comment_id(comment: Json) -> int | None:
    parts = split_url(_address(comment) or "")
    link = issue_link(parts) if parts else None
    return link.post if link and link.post != 1 else None


def _post(
    entry: Json,
    number: int,
    url: str,
    repository: Repository,
    *,
    accepted: bool = False,
    reply_to: int | None = None,
) -> Post:
    text = either(entry, "body", "bodyText")
    body = fields.storable(text) if isinstance(text, str) else ""
    account = either(entry, "user", "author", "actor")
    user: Json = account if isinstance(account, dict) else {"login": account}
    login = fields.one_line(user.get("login"))
    return Post(
        number=number,
        url=url,
        body=body,
        markup="markdown",
        author=None if login == _DELETED_USER else login,
        created_at=fields.timestamp(either(entry, "created_at", "createdAt")),
        likes=_likes(entry),
        accepted=accepted,
        reply_to=reply_to,
        links=_references(body, repository),
        role=_role(entry, user, login),
    )


def _role(entry: Json, user: Json, login: str | None) -> Role | None:
    is_app = either(user, "type", "__typename") == "Bot" or fields.flag(user.get("is_bot"))
    if is_app or _BOT.fullmatch(login or ""):
        return "bot"
    association = fields.one_line(either(entry, "author_association", "authorAssociation"))
    return _ROLES.get((association or "").upper())


def _likes(entry: Json) -> int:
    reactions = entry.get("reactions")
    counts = dict(reactions) if isinstance(reactions, dict) else {}
    for group in fields.objects(entry.get("reactionGroups")):
        for people in fields.objects([either(group, "reactors", "users")]):
            counts[fields.one_line(group.get("content"))] = people.get("totalCount")

    def total(kinds: tuple[str, ...]) -> int:
        return sum(fields.positive(counts.get(kind)) or 0 for kind in kinds)

    return total(_APPROVING) - total(_DISAPPROVING)


def _references(body: str, repository: Repository) -> tuple[str, ...]:
    """GitHub links these when it renders a post. /issues/N also leads to a pull request."""
    if "#" not in body:
        return ()
    prose = _INLINE_CODE.sub("", parse_markdown(body).prose())
    urls = (
        f"{repository._replace(name=name or repository.name).url}/issues/{number}"
        for name, number in _REFERENCE.findall(prose)
    )
    return tuple(dict.fromkeys(urls))
