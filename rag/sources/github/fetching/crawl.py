"""A fetch: walk each list from its latest update back to the last run, then check old copies."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from rag.core.progress import Advance, Progress, silent
from rag.errors import RagError
from rag.sources.crawling import STALE_SECONDS, THREADS_TO_PROBE, Crawl
from rag.sources.fetch import FetchReport, Selection
from rag.sources.github.fetching.client import GitHubClient
from rag.sources.github.fetching.dump import RepositoryDump
from rag.sources.github.fetching.graphql import GraphThreads
from rag.sources.github.fetching.lists import ListedThread, Page, Section, Threads
from rag.sources.github.fetching.rest import RestIssues, describe
from rag.sources.github.links import Repository
from rag.sources.transport import UnavailableError

log = logging.getLogger(__name__)

# Of 60 requests, a few go to the lists, and each of the others brings one issue's comments.
ISSUES_AN_HOUR_WITHOUT_TOKEN = 55


def fetch(
    client: GitHubClient,
    repository: Repository,
    folder: Path,
    selection: Selection,
    progress: Progress = silent,
) -> FetchReport:
    if selection.categories:
        raise RagError("--category applies only to forums. Leave it out for a repository.")
    report = FetchReport(only_solved=not selection.everything, noun="threads")
    with RepositoryDump(folder, repository).claimed() as dump:
        for threads in _sections(client, repository, progress):
            _SectionCrawl(client, threads, dump, selection, report, progress).run()
        report.stored = sum(len(dump.numbers(section)) for section in get_args(Section))
    report.unchanged = report.stored - report.new - report.refreshed
    report.requests = client.requests
    if not report.stored:
        raise RagError(f"Fetched nothing from {repository.url}. Check the filters, or try --all.")
    return report


def _sections(
    client: GitHubClient, repository: Repository, progress: Progress
) -> Iterator[Threads]:
    with progress("Looking up the repository", 0):
        site, described = client.site, describe(client, repository)
    present = site.repository_in(site.repository(described["full_name"]).url)
    if not client.has_token:
        quota = (
            f"GitHub allows 60 requests an hour, for about {ISSUES_AN_HOUR_WITHOUT_TOKEN} issues"
            if site.is_cloud
            else "each issue takes a request"
        )
        log.info(
            "With no token, discussions are skipped and %s. To get more, %s.",
            quota,
            site.how_to_log_in,
        )
    if described.get("has_issues", True):
        yield (
            GraphThreads(client, present, "issues")
            if client.has_token
            else RestIssues(client, present)
        )
    if client.has_token and described.get("has_discussions"):
        yield GraphThreads(client, present, "discussions")


class _SectionCrawl(Crawl):
    def __init__(
        self,
        client: GitHubClient,
        threads: Threads,
        dump: RepositoryDump,
        selection: Selection,
        report: FetchReport,
        progress: Progress,
    ) -> None:
        super().__init__(dump, threads.section, report)
        self._clock = client.clock
        self._threads = threads
        self._dump = dump
        self._selection = selection
        self._progress = progress
        # One API's cursors mean nothing to the other.
        asked = (client.has_token, selection.everything, selection.limit)
        self._mark = dump.bookmark(self._section, repr((*asked, selection.since, selection.until)))
        self._tried: set[int] = set()

    def run(self) -> None:
        # A resumed walk misses what changed above its bookmark, so a second one follows.
        for _ in range(2 if self._mark.cursor else 1):
            self._walk()
        self._revisit()
        self._remove_gone()
        self._dump.save(self._section, self._mark)

    def _walk(self) -> None:
        mark, limit = self._mark, self._selection.limit
        with self._progress(f"Listing {self._section}", 0):
            page = self._first_page()
        sizes = (limit, None if mark.complete_before else page.total)
        total = min(filter(None, sizes), default=0) - mark.wanted
        if mark.complete_before and not page.next_cursor:
            total = 0
        with self._progress(self._section.title(), max(total, len(page.entries))) as advance:
            while True:
                recent = [each for each in page.entries if each.updated_at >= self._since()]
                wanted = list(filter(self._is_wanted, recent))[: limit and limit - mark.wanted]
                changed = [each.number for each in wanted if not self._is_current(each)]
                advance(len(page.entries) - len(changed))
                self._download(changed, advance)
                mark.newest = max([mark.newest, *(each.updated_at for each in recent)])
                mark.wanted += len(wanted)
                is_last = len(recent) < len(page.entries) or page.next_cursor in (None, mark.cursor)
                if is_last or mark.wanted == limit:
                    break
                mark.cursor = page.next_cursor
                self._dump.save(self._section, mark)
                page = self._page()
        mark.complete_before, mark.cursor, mark.wanted = mark.newest, None, 0
        self._dump.save(self._section, mark)

    def _first_page(self) -> Page:
        try:
            return self._page()
        except UnavailableError:
            if not self._mark.cursor:
                raise
        # The cursor may have expired.
        self._mark.cursor, self._mark.wanted = None, 0
        return self._page()

    def _page(self) -> Page:
        # Once there are copies to keep current, one that was reopened must be listed too.
        only_settled = not (self._selection.everything or self._mark.complete_before)
        return self._threads.page(self._mark.cursor, only_settled=only_settled, since=self._since())

    def _since(self) -> str:
        day = self._selection.since
        return max(self._mark.complete_before, f"{day}T00:00:00Z" if day else "")

    def _is_wanted(self, entry: ListedThread) -> bool:
        counts = entry.is_settled or self._selection.everything or entry.number in self._stored
        return counts and self._selection.covers_date(entry.created_at)

    def _is_current(self, entry: ListedThread) -> bool:
        return self._dump.updated_at(self._section, entry.number) == entry.updated_at

    def _revisit(self) -> None:
        """No list shows what was deleted or transferred, so old copies are asked for again."""
        files = ((self._dump.file(self._section, each), each) for each in self._stored)
        ages = sorted((file.stat().st_mtime, each) for file, each in files)
        stale = [each for at, each in ages if at < self._clock.time() - STALE_SECONDS]
        due = dict.fromkeys([*self._mark.pending, *stale[: self._threads.stale_a_run]])
        if numbers := [each for each in due if each not in self._tried]:
            with self._progress(f"Checking stored {self._section}", len(numbers)) as advance:
                self._download(numbers, advance)

    def _download(self, numbers: Sequence[int], advance: Advance) -> None:
        for number, outcome in self._threads.download(numbers):
            self._tried.add(number)
            self._mark.pending = [each for each in self._mark.pending if each != number]
            self._record(number, outcome)
            if isinstance(outcome, UnavailableError):
                self._mark.pending.append(number)
            advance(1)

    def _remove_gone(self) -> None:
        gone = self._gone & self._stored
        if not gone or not self._may_remove(gone):
            return
        others = sorted(self._stored - gone, key=lambda each: each not in self._fetched)
        probes = self._threads.download(others[:THREADS_TO_PROBE])
        if not any(isinstance(outcome, dict) for _, outcome in probes):
            log.warning(
                "GitHub serves none of the stored threads, so all are kept. Check your token."
            )
            return
        self._remove(gone)
