"""Issues or discussions through GraphQL, which needs a token and gives many in one request."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from rag.sources import fields
from rag.sources.crawling import STALE_A_RUN, Download
from rag.sources.fields import Json
from rag.sources.github.fetching import queries
from rag.sources.github.fetching.client import GitHubClient, errors_in
from rag.sources.github.fetching.lists import Page, Section, entries_of
from rag.sources.github.links import Repository
from rag.sources.github.posts import nodes
from rag.sources.transport import UnavailableError

LARGEST_BATCH = 25
_PAGE, _SMALL_PAGE = 100, 20


class GraphThreads:
    """GitHub kills a query after 10 seconds, so what fails is asked for again in smaller parts."""

    stale_a_run = STALE_A_RUN

    def __init__(self, client: GitHubClient, repository: Repository, section: Section) -> None:
        self.section = section
        self._client = client
        self._repository = dict(zip(("owner", "name"), repository.name.split("/"), strict=True))
        self._batch = LARGEST_BATCH
        self._knows_duplicates = True

    def page(self, cursor: str | None, *, only_settled: bool, since: str) -> Page:
        of_issues = {"states": ["CLOSED"] if only_settled else None, "since": since}
        wanted = {name: value for name, value in of_issues.items() if value}
        chosen = wanted if self.section == "issues" else only_settled
        variables = self._repository | {"after": cursor} | ({"filter": chosen} if chosen else {})

        def ask(size: int) -> Page:
            retry = size == _SMALL_PAGE
            found = self._ask(queries.LIST[self.section], variables | {"first": size}, retry=retry)
            listed = self._part(found, self.section)
            total = fields.integer(listed.get("totalCount"))
            return Page(entries_of(nodes(listed)), _next_cursor(listed), total)

        with suppress(UnavailableError):
            return ask(_PAGE)
        return ask(_SMALL_PAGE)

    def download(self, numbers: Sequence[int]) -> Iterator[tuple[int, Download]]:
        while numbers:
            batch = numbers[: self._batch]
            query = queries.threads(self.section, batch)
            try:
                found = self._ask(query, self._repository, retry=len(batch) == 1)
            except UnavailableError as error:
                if len(batch) > 1:
                    self._batch = len(batch) // 2
                    continue
                yield batch[0], error
            else:
                self._batch = min(self._batch + 1, LARGEST_BATCH)
                yield from ((number, self._whole(found.get(f"n{number}"))) for number in batch)
            numbers = numbers[len(batch) :]

    def _whole(self, thread: Json | None) -> Download:
        if thread is None:
            return None
        try:
            comments = self._all(thread, "comments", queries.LATER_COMMENTS[self.section])
            for comment in comments if self.section == "discussions" else ():
                comment["replies"] = {"nodes": self._all(comment, "replies", queries.LATER_REPLIES)}
        except UnavailableError as error:
            return error
        return thread | {"comments": {"nodes": comments}}

    def _all(self, owner: Json, name: str, query: str) -> list[Json]:
        page = self._part(owner, name)
        found, asked = nodes(page), set()
        while (cursor := _next_cursor(page)) and cursor not in asked:
            asked.add(cursor)
            page = self._part(self._ask(query, {"id": owner.get("id"), "after": cursor}), name)
            found += nodes(page)
        return found

    def _ask(self, query: str, variables: Json, *, retry: bool = True) -> Json:
        """The query's one root object. Data that came with errors has holes, and is not used."""
        sent = query if self._knows_duplicates else query.replace(queries.DUPLICATE_OF, "")
        reply = self._client.query(sent, variables, retry=retry)
        errors = [each for each in errors_in(reply) if not _is_missing_thread(each)]
        if queries.DUPLICATE_OF in sent and any("duplicateOf" in str(each) for each in errors):
            # The field is unknown here, or the original is in a repository that we may not read.
            self._knows_duplicates = any("type" in each for each in errors)
            return self._ask(query.replace(queries.DUPLICATE_OF, ""), variables, retry=retry)
        data = fields.object_or_empty((reply.json() or {}).get("data"))
        found = fields.objects(list(data.values()))
        if reply.status != 200 or errors or not found:
            raise self._client.refusal(reply)
        return found[0]

    def _part(self, owner: Json, name: str) -> Json:
        if not isinstance(part := owner.get(name), dict):
            raise UnavailableError(f"{self._client.site.host} left out the {name}. Try later.")
        return part


def _is_missing_thread(error: Json) -> bool:
    path = error.get("path")
    return error.get("type") == "NOT_FOUND" and isinstance(path, list) and len(path) == 2


def _next_cursor(connection: Json) -> str | None:
    more = fields.object_or_empty(connection.get("pageInfo"))
    return fields.one_line(more.get("endCursor")) if more.get("hasNextPage") else None
