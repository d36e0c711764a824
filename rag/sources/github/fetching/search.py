"""A search of a few repositories while the user waits, and the download of its best issues."""

import logging
import textwrap
import threading
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from urllib.parse import quote, urlencode

from rag.errors import RagError
from rag.sources import fields
from rag.sources.fetch import folder_name
from rag.sources.fields import Json
from rag.sources.github.fetching.client import GitHubClient, HastyClient
from rag.sources.github.fetching.dump import RepositoryDump
from rag.sources.github.fetching.lists import updated_at
from rag.sources.github.fetching.rest import RestIssues
from rag.sources.github.fetching.site import Site
from rag.sources.transport import UnavailableError

log = logging.getLogger(__name__)

SECONDS = 8.0
MOST_REQUESTS = 12
MOST_REPOSITORIES = 2
_MOST_ISSUES = 5
_LONGEST_WORDS = 160
# Every word must be found, so a search that finds nothing is tried with this many.
_FEWER_WORDS = 5
_OPERATORS = ("AND", "OR", "NOT")


def search(words: Sequence[str], names: Sequence[str], folder: Path) -> None:
    """Keeps the best issues of each OWNER/REPO in a fetched folder of its own under `folder`."""
    site = Site.default()
    job = _Search(site, words, names[:MOST_REPOSITORIES], folder)
    # Looking a host up takes no timeout, so the requests run in a thread that can be abandoned.
    job.start()
    job.join(SECONDS)
    failure = RagError(f"{site.host} took over {SECONDS:.0f} s.") if job.is_alive() else job.failure
    # At WARNING, so that a program which has set up no logging shows it too.
    for query in list(job.sent):
        log.warning("Sent to %s/search/issues: %s", site.rest, query)
    for name, number, issue in list(job.fetched):
        with RepositoryDump(_place(folder, site, name), site.repository(name)).claimed() as dump:
            dump.store("issues", number, issue)
    if failure:
        raise failure
    if not job.matches:
        log.warning(
            "No closed issue has those words%s.", ", in the part that was searched" * job.was_cut
        )


class _Search(threading.Thread):
    def __init__(
        self, site: Site, words: Sequence[str], names: Sequence[str], folder: Path
    ) -> None:
        super().__init__(daemon=True)
        self.sent: list[str] = []
        self.fetched: list[tuple[str, int, Json]] = []
        self.matches = 0
        self.was_cut = False
        self.failure: Exception | None = None
        self._site = site
        self._words = [word.lower() if word in _OPERATORS else word for word in words]
        self._names = names
        self._folder = folder

    def run(self) -> None:
        try:
            client = HastyClient(self._site, SECONDS, MOST_REQUESTS)
            for name, number, issue in list(self._best(client))[:_MOST_ISSUES]:
                self.matches += 1
                repository = self._site.repository(name)
                kept = RepositoryDump(_place(self._folder, self._site, name), repository)
                if kept.updated_at("issues", number) == updated_at(issue):
                    continue
                if whole := RestIssues(client, repository).with_comments(issue):
                    self.fetched.append((name, number, whole))
        except Exception as error:  # It is raised again in the thread that waits.
            self.failure = error

    def _best(self, client: GitHubClient) -> Iterator[tuple[str, int, Json]]:
        """Each repository's first, then each one's second, and so on."""
        found = {}
        for name in self._names:
            try:
                found[name] = self._issues(client, name, self._words)
            except RagError as error:
                # One repository can fail while others work: a renamed one cannot be searched.
                if not (isinstance(error, UnavailableError) or any(found.values())):
                    raise
                self.failure = error
        if found and not any(found.values()) and len(self._words) > _FEWER_WORDS:
            # The longest words are the rarest, as far as can be told without an index.
            fewer = sorted(dict.fromkeys(self._words), key=len, reverse=True)[:_FEWER_WORDS]
            first = next(iter(found))
            found[first] = self._issues(client, first, fewer)
        for rank in zip_longest(*found.values()):
            yield from filter(None, rank)

    def _issues(
        self, client: GitHubClient, name: str, words: list[str]
    ) -> list[tuple[str, int, Json]]:
        # One repository a query: GitHub's two syntaxes disagree on what several `repo:` mean.
        text = textwrap.shorten(" ".join(words), _LONGEST_WORDS, placeholder="")
        query = f"{text} repo:{name} is:issue is:closed"
        self.sent.append(query)
        parameters = urlencode({"q": query, "per_page": 2 * _MOST_ISSUES}, quote_via=quote)
        reply = client.get(f"{self._site.rest}/search/issues?{parameters}")
        found = reply.json() or {}
        if reply.status != 200 or "items" not in found:
            raise client.refusal(reply)
        self.was_cut |= fields.flag(found.get("incomplete_results"))
        return [
            (name, number, issue)
            for issue in fields.objects(found["items"])
            # Without a comment, there is no fix to show.
            if (number := fields.positive(issue.get("number"))) and issue.get("comments") != 0
        ]


def _place(folder: Path, site: Site, name: str) -> Path:
    return folder / folder_name(site.repository(name).url)
