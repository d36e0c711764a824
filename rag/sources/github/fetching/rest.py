"""Issues through REST, which needs no token, at one request for each issue's comments."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from rag.errors import RagError
from rag.sources import fields
from rag.sources.crawling import Download
from rag.sources.fields import Json
from rag.sources.github.fetching.client import GitHubClient
from rag.sources.github.fetching.lists import Page, Section, entries_of
from rag.sources.github.links import Repository, repository_at
from rag.sources.transport import Response, UnavailableError

_PAGE = 100
_GONE = (404, 410)
_NEXT = re.compile(r'<([^>]+)>\s*;\s*rel="next"')


class RestIssues:
    section: Section = "issues"
    stale_a_run = 3

    def __init__(self, client: GitHubClient, repository: Repository) -> None:
        self._client = client
        self._name = repository.name
        self._url = f"{client.site.rest}/repos/{repository.name}/issues"
        # A listed issue lacks only its comments, so keeping the last page saves requests.
        self._listed: dict[object, Json] = {}

    def page(self, cursor: str | None, *, only_settled: bool, since: str) -> Page:
        query = {"state": "closed" if only_settled else "all", "sort": "updated"}
        query |= {"direction": "desc", "per_page": str(_PAGE)} | ({"since": since} if since else {})
        reply = self._client.get(cursor or f"{self._url}?{urlencode(query)}")
        issues = [each for each in _items(self._client, reply) if "pull_request" not in each]
        self._listed = {each.get("number"): each for each in issues}
        return Page(entries_of(issues), _next_page(reply))

    def download(self, numbers: Sequence[int]) -> Iterator[tuple[int, Download]]:
        for number in numbers:
            try:
                issue = self._listed.get(number) or self._issue(number)
                yield number, issue and self.with_comments(issue)
            except UnavailableError as error:
                yield number, error

    def with_comments(self, issue: Json) -> Json | None:
        """None if the issue has gone since it was listed."""
        comments: list[Json] = []
        first = f"{self._url}/{fields.positive(issue.get('number'))}/comments?per_page={_PAGE}"
        url, asked = None if issue.get("comments") == 0 else first, set()
        while url and url not in asked:
            asked.add(url)
            reply = self._client.get(url)
            if _is_gone(reply):
                return None
            comments += _items(self._client, reply)
            url = _next_page(reply)
        return issue | {"comment_data": comments}

    def _issue(self, number: int) -> Json | None:
        reply = self._client.get(f"{self._url}/{number}")
        if _is_gone(reply):
            return None
        issue = reply.json() or {}
        if reply.status != 200 or not (home := repository_at(str(issue.get("html_url")))):
            raise self._client.refusal(reply)
        # A transferred issue redirects to its new repository.
        return issue if home.name.lower() == self._name.lower() else None


def describe(client: GitHubClient, repository: Repository) -> Json:
    """Its `full_name` is the present one, if it was renamed."""
    reply = client.get(f"{client.site.rest}/repos/{repository.name}")
    if reply.status == 404:
        raise RagError(
            f"There is no repository {repository.url}. Check the name; if it is private, "
            f"{client.site.how_to_log_in} as someone who may read it."
        )
    described = reply.json() or {}
    if reply.status != 200 or not isinstance(described.get("full_name"), str):
        raise client.refusal(reply)
    return described


def _is_gone(reply: Response) -> bool:
    """A proxy's own error page says nothing about the issue."""
    return reply.status in _GONE and "message" in (reply.json() or {})


def _items(client: GitHubClient, reply: Response) -> list[Json]:
    items = reply.value()
    if reply.status != 200 or not isinstance(items, list):
        raise client.refusal(reply)
    return fields.objects(items)


def _next_page(reply: Response) -> str | None:
    """Followed as it is: far pages are refused without the cursor in it."""
    found = _NEXT.search(reply.headers.get("Link", ""))
    return fields.web_url(found[1]) if found else None
