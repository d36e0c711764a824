"""A fetch: list the topics, download those that changed, then check stored ones left unlisted."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from rag.core.progress import Progress, silent
from rag.errors import RagError
from rag.sources import fields
from rag.sources.crawling import STALE_A_RUN, STALE_SECONDS, THREADS_TO_PROBE, Crawl, Download
from rag.sources.discourse.fetching.client import ForumClient
from rag.sources.discourse.fetching.dump import SECTION, ForumDump, StoredTopic
from rag.sources.discourse.fetching.listing import ListedTopic, Lists
from rag.sources.discourse.fetching.topics import first_page, whole_topic
from rag.sources.fetch import FetchReport, Selection
from rag.sources.fields import Json
from rag.sources.transport import UnavailableError

log = logging.getLogger(__name__)

# After this many topics in a row look gone, the forum must show that it still serves topics.
_GONE_BETWEEN_CHECKS = 10


def fetch(
    client: ForumClient, folder: Path, selection: Selection, progress: Progress = silent
) -> FetchReport:
    with ForumDump(folder, client.base_url).claimed() as dump:
        with progress("Listing categories", 0):
            lists = Lists(client, selection)
        crawl = _ForumCrawl(client, dump, selection.limit, progress)
        crawl.follow("Solved topics", lists.entries(solved=True))
        if not lists.saw_solved:
            log.info("Found no topic marked as solved, so fetching all topics.")
        crawl.report.only_solved = lists.saw_solved and not selection.everything
        lists_all = not crawl.report.only_solved and not crawl.is_full()
        if lists_all:
            crawl.follow("Other topics", lists.entries(solved=False))
        crawl.revisit(lists, all_were_listed=lists_all)
        crawl.remove_gone()
        crawl.report.stored = len(dump.topics)
        crawl.report.requests = client.requests
    if not crawl.report.stored:
        raise RagError(f"Fetched no topic from {client.base_url}. Check the filters, if any.")
    return crawl.report


class _ForumCrawl(Crawl):
    def __init__(
        self, client: ForumClient, dump: ForumDump, limit: int | None, progress: Progress
    ) -> None:
        super().__init__(dump, SECTION, FetchReport())
        self._client = client
        self._dump = dump
        self._limit = limit
        self._progress = progress
        self._listed: dict[int, ListedTopic] = {}
        self._delisted: set[int] = set()
        self._last_served: list[int] = []
        self._gone_in_a_row = 0
        self._mentioned_terms = bool(dump.topics)

    def is_full(self) -> bool:
        return len(self._listed) == self._limit

    def follow(self, stage: str, entries: Iterator[ListedTopic]) -> None:
        wanted = []
        with self._progress("Listing topics", 0):
            for entry in entries:
                if entry.id in self._listed:
                    continue
                self._listed[entry.id] = entry
                stored = self._dump.topics.get(entry.id)
                if stored and stored.stamp == entry.stamp:
                    self.report.unchanged += 1
                else:
                    wanted.append(entry.id)
                if self.is_full():
                    break
        self._download(stage, wanted)

    def revisit(self, lists: Lists, *, all_were_listed: bool) -> None:
        """A topic that left the lists is gone, no longer solved, or merely unlisted."""
        oldest_listed = self._oldest_listed()
        stale_before = self._client.clock.time() - STALE_SECONDS
        missed, stale = [], []
        for stored in sorted(self._dump.topics.values(), key=lambda stored: stored.fetched_at):
            # Without the key, a private topic would look gone.
            if stored.id in self._gone or (stored.with_key and not self._client.has_key):
                continue
            if not lists.covers(
                ListedTopic(stored.id, "", stored.solved, stored.created_at, stored.category)
            ):
                continue
            # Solved topics are listed first, so if the others were listed, no solved one was cut.
            reached = (stored.solved and all_were_listed) or (
                stored.created_at or ""
            ) >= oldest_listed
            expected = stored.stamp is not None and (stored.solved or all_were_listed) and reached
            if expected and stored.id not in self._listed:
                missed.append(stored.id)
            elif stored.fetched_at < stale_before:
                stale.append(stored.id)
        self._delisted = set(missed)
        stale = stale[:STALE_A_RUN]
        self.report.unchanged -= sum(self._is_current(id_) for id_ in stale)
        self._download("Checking stored topics", missed + stale)

    def remove_gone(self) -> None:
        if not self._gone:
            return
        self._confirm_topics_are_served()
        topics, has_key = self._dump.topics, self._client.has_key
        gone = {id_ for id_ in self._gone & self._stored if has_key or not topics[id_].with_key}
        if self._may_remove(gone):
            self._remove(gone)

    def _oldest_listed(self) -> str:
        """The start date of the oldest topic that the limit let the lists reach."""
        if not self.is_full():
            return ""
        return next(reversed(self._listed.values())).created_at or ""

    def _is_current(self, topic_id: int) -> bool:
        entry = self._listed.get(topic_id)
        return entry is not None and entry.stamp == self._dump.topics[topic_id].stamp

    def _download(self, stage: str, ids: Sequence[int]) -> None:
        if not ids:
            return
        if not self._mentioned_terms:
            self._mentioned_terms = True
            terms = f"{self._client.base_url}/tos"
            log.info("The forum's terms apply, and some forbid crawling: see %s", terms)
        log.info("%s: %s to fetch.", stage, f"{len(ids):,}")
        with self._progress(stage, len(ids)) as advance:
            for id_ in ids:
                self._download_one(id_)
                advance(1)

    def _download_one(self, topic_id: int) -> None:
        topic: Download
        try:
            topic = whole_topic(self._client, topic_id)
        except UnavailableError as error:
            topic = error
        self._record(topic_id, topic)
        if isinstance(topic, dict):
            self._gone_in_a_row = 0
            self._last_served = [topic_id]
            self._remember(topic_id, topic)
        elif topic is None:
            self._gone_in_a_row += 1
            if self._gone_in_a_row % _GONE_BETWEEN_CHECKS == 0:
                self._confirm_topics_are_served()

    def _remember(self, topic_id: int, topic: Json) -> None:
        before = self._dump.topics.get(topic_id)
        entry = None if topic_id in self._delisted else self._listed.get(topic_id, before)
        stored = StoredTopic(
            id=topic_id,
            stamp=entry.stamp if entry else None,
            solved=bool(entry and entry.solved),
            created_at=fields.timestamp(topic.get("created_at")),
            category=fields.positive(topic.get("category_id")),
            fetched_at=self._client.clock.time(),
            with_key=self._client.has_key,
        )
        self._dump.remember(stored)

    def _confirm_topics_are_served(self) -> None:
        """A login wall or a broken proxy makes every topic look gone."""
        others = dict.fromkeys((*self._last_served, *self._listed, *self._dump.topics))
        probes = [id_ for id_ in others if id_ not in self._gone][:THREADS_TO_PROBE]
        if not any(first_page(self._client, id_) for id_ in probes):
            raise RagError(
                f"{self._client.base_url} refuses every topic, so nothing was removed. "
                "Check in a browser whether it is down or needs a login."
            )
