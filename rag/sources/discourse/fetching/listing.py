"""Finding out which topics a forum has, from its lists and its sitemap."""

import hashlib
import heapq
import itertools
import json
import logging
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from rag.errors import RagError
from rag.sources import fields
from rag.sources.discourse.fetching.categories import all_categories
from rag.sources.discourse.fetching.client import ForumClient
from rag.sources.discourse.links import match_topic
from rag.sources.fetch import Selection
from rag.sources.fields import Json
from rag.sources.transport import UnavailableError
from rag.sources.urls import split_url

log = logging.getLogger(__name__)

_SIGNS_OF_CHANGE = (
    "bumped_at",
    "last_posted_at",
    "posts_count",
    "highest_post_number",
    "has_accepted_answer",
    "title",
    "category_id",
    "tags",
)
_PAGES_BETWEEN_NOTICES = 50
_SITEMAP_PAGE = re.compile(r"/sitemap_(?:[0-9]+|recent)\.xml(?=\s*</loc>)")
_SITEMAP_ENTRY = re.compile(r"<loc>([^<]*)</loc>\s*(?:<lastmod>([^<]*))?")


@dataclass(frozen=True, slots=True)
class ListedTopic:
    id: int
    # A fingerprint, which differs when the list shows that the topic has changed.
    stamp: str
    solved: bool = False
    created_at: str | None = None
    category: int | None = None


class Lists:
    def __init__(self, client: ForumClient, selection: Selection) -> None:
        self._client = client
        self._selection = selection
        self._pages = 0
        self.saw_solved = False
        self._chosen = [self._category_id(name) for name in selection.categories]
        self._family = set(self._chosen)
        # Categories nest at most three deep.
        for _ in range(2 if self._chosen else 0):
            self._family |= {
                id_
                for id_, category in self._categories.items()
                if fields.positive(category.get("parent_category_id")) in self._family
            }

    def covers(self, entry: ListedTopic) -> bool:
        in_category = not self._family or entry.category in (None, *self._family)
        return in_category and self._selection.covers_date(entry.created_at)

    def entries(self, *, solved: bool) -> Iterator[ListedTopic]:
        """Newest first, as far as the forum allows. A topic may come more than once."""
        query = "&solved=yes" if solved else ""
        found = self._of_categories(self._chosen, query) if self._chosen else self._of_forum(query)
        return (entry for entry in found if self.covers(entry) and (entry.solved or not solved))

    def _of_categories(self, ids: Sequence[int], query: str) -> Iterator[ListedTopic]:
        lists = [self._of_category(id_, query) for id_ in ids]
        return heapq.merge(*lists, key=lambda entry: entry.created_at or "", reverse=True)

    def _of_category(self, id_: int, query: str) -> Iterator[ListedTopic]:
        if not (yield from self._from_both_ends(f"{query}&category={id_}")):
            log.warning("Category %d is too long to list in full.", id_)

    def _of_forum(self, query: str) -> Iterator[ListedTopic]:
        complete = yield from self._from_both_ends(query)
        if query and complete:
            return
        # The main list leaves out muted categories. The sitemap has them, but without dates.
        dated = self._selection.since or self._selection.until
        mapped = [] if query or dated else self._sitemap()
        yield from mapped
        if not mapped or self._client.has_key:
            yield from self._of_categories(list(self._categories), query)

    def _from_both_ends(self, query: str) -> Generator[ListedTopic, None, bool]:
        """Returns whether the whole list was seen, in spite of the cap on page numbers."""
        seen: set[int] = set()
        for ascending in (False, True):
            from_other_end, seen = seen, set()
            for number in itertools.count():
                page = self._page(query, number, ascending)
                if page is None:
                    break
                items = fields.objects(page.get("topics"))
                entries = list(filter(None, map(_entry, items)))
                self.saw_solved |= any(entry.solved for entry in entries)
                yield from entries
                ids = {entry.id for entry in entries}
                if not page.get("more_topics_url") or not entries:
                    return True
                if "solved" in query and not any("has_accepted_answer" in item for item in items):
                    return True  # No solved plugin, so this is the list of all topics.
                # A pinned topic may stand anywhere, but not last.
                last = entries[-1]
                too_old = (last.created_at or "9999") < (self._selection.since or "")
                if last.id in from_other_end or (too_old and not ascending):
                    return True
                if ids <= seen and number > 1:
                    break  # The forum ignores the page number.
                seen |= ids
        return False

    def _page(self, query: str, number: int, ascending: bool) -> Json | None:
        order = f"order=created&ascending={str(ascending).lower()}"
        path = f"/latest.json?{order}&per_page=100&page={number}{query}"
        reply = self._client.get(path)
        if reply.status == 400 and number:
            return None
        page = self._client.expect_json(path, reply, "topic_list")["topic_list"]
        if not isinstance(page, dict):
            raise self._client.refusal(path, reply)
        self._pages += 1
        if self._pages % _PAGES_BETWEEN_NOTICES == 0:
            log.info("Listing topics: %d pages so far.", self._pages)
        return page

    def _sitemap(self) -> list[ListedTopic]:
        stamps: dict[int, str] = {}
        try:
            for path in dict.fromkeys(_SITEMAP_PAGE.findall(self._text("/sitemap.xml"))):
                for url, changed_at in _SITEMAP_ENTRY.findall(self._text(path)):
                    if (parts := split_url(url.strip())) and (link := match_topic(parts)):
                        id_ = int(link["id"])
                        stamps[id_] = max(stamps.get(id_, ""), f"sitemap {changed_at}")
        except UnavailableError:
            return []
        return [ListedTopic(id_, stamps[id_]) for id_ in sorted(stamps, reverse=True)]

    def _text(self, path: str) -> str:
        if self._client.allows(path) and (reply := self._client.get(path)).status == 200:
            return reply.body.decode(errors="replace")
        raise UnavailableError(f"The forum has no {path}.")

    @cached_property
    def _categories(self) -> dict[int, Json]:
        return all_categories(self._client)

    def _category_id(self, name: str) -> int:
        if (given := fields.positive(name)) and given in self._categories:
            return given
        slugs = {id_: unquote(str(item.get("slug"))) for id_, item in self._categories.items()}
        ids = [id_ for id_, slug in slugs.items() if slug.lower() == name.lower()]
        if len(ids) > 1:
            raise RagError(f"Several categories are called {name!r}. Give one of the ids {ids}.")
        if not ids:
            known = ", ".join(sorted(set(slugs.values())))
            raise RagError(f"The forum has no category {name!r}. Choose from: {known}.")
        return ids[0]


def _entry(item: Json) -> ListedTopic | None:
    if not (id_ := fields.positive(item.get("id"))):
        return None
    shown = {name: item.get(name) for name in _SIGNS_OF_CHANGE}
    shown["tags"] = sorted(fields.tags(shown["tags"]))
    return ListedTopic(
        id=id_,
        stamp=hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16],
        solved=fields.flag(item.get("has_accepted_answer")),
        created_at=fields.timestamp(item.get("created_at")),
        category=fields.positive(item.get("category_id")),
    )
