"""The addresses of a repository, its issues and discussions, and their comments."""

import re
from typing import NamedTuple
from urllib.parse import SplitResult

from rag.sources.base import ThreadAddress
from rag.sources.urls import site_of, split_url

_NAME = r"(?P<name>[\w.-]{1,100}/[\w.-]{1,100})"
_API = r"(?:/api/v3)?/repos"
_ISSUE = re.compile(
    rf"(?:{_API})?/{_NAME}/(?P<section>issues|discussions)/(?P<number>[0-9]{{1,18}})/?", re.ASCII
)
_REPOSITORY = re.compile(rf"(?:{_API})?/{_NAME}(?:/(?:issues|discussions|pulls?)\b.*)?/?", re.ASCII)
_COMMENT = re.compile(r"(?:issue|discussion)comment-([0-9]{1,18})")


class Repository(NamedTuple):
    scheme: str
    host: str
    # OWNER/REPO
    name: str

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{self.name}"


def repository_at(url: str) -> Repository | None:
    """From the web or API address of a repository, or of one of its issues or discussions."""
    parts = split_url(url if "://" in url else f"https://{url.strip()}")
    if not parts or not (found := _REPOSITORY.fullmatch(parts.path)):
        return None
    return Repository(parts.scheme, _web_host(parts), found["name"].removesuffix(".git"))


def match_issue(url: SplitResult) -> re.Match[str] | None:
    """The groups `name`, `section` and `number` of an issue's or a discussion's address."""
    found = _ISSUE.fullmatch(url.path)
    # Elsewhere, /forum/t/issues/12 is a Discourse topic with the slug "issues".
    is_topic = found and found["name"].endswith("/t") and _web_host(url) != "github.com"
    return None if is_topic else found


def issue_link(url: SplitResult) -> ThreadAddress | None:
    if not (issue := match_issue(url)):
        return None
    comment = _COMMENT.fullmatch(url.fragment)
    # GitHub ignores the case of names, and numbers issues and discussions in one sequence.
    key = f"{_web_host(url)}/{issue['name'].lower()}/{int(issue['number'])}"
    return ThreadAddress(key, int(comment[1]) if comment else None)


def _web_host(url: SplitResult) -> str:
    host = site_of(url)
    is_cloud = host == "api.github.com" or host.endswith(".ghe.com")
    return host.removeprefix("api.") if is_cloud else host
