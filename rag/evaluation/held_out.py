"""A query set from an index's own links: a reply that links to an older thread is a label."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from rag.core.document import Document
from rag.core.threads import Thread
from rag.errors import RagError
from rag.evaluation.query_set import LabelledQuery, QuerySet, trec_id
from rag.sources.cleaning import clean
from rag.sources.links import link_key
from rag.store.snapshot import Snapshot

FEWEST_QUERIES = 20
# More would narrow the intervals little, and an earlier split leaves less of the index.
_ENOUGH_QUERIES = 200
_LINK_TEXT = re.compile(r"\[(?:[^\[\]\\\n]|\\.){0,500}\](?=\((?:https?://|\.{0,2}/))")


@dataclass(frozen=True, slots=True)
class _Question:
    id: str
    text: str
    day: date
    # The threads that it was sent to, each with its day.
    targets: dict[str, date]


def held_out_set(index: Snapshot) -> QuerySet:
    questions = list(_questions(index))
    split, count = _split(questions)
    if count < FEWEST_QUERIES:
        raise RagError(
            f"The index has too few links to make a query set: the best date split leaves {count} "
            f"questions with a reply that links to an older thread, and it takes {FEWEST_QUERIES}. "
            "Index more of the forum, or name a labelled set: `rag eval SET`."
        )
    queries, grades = [], {}
    for question in questions:
        older = {trec_id(target): 1 for target, day in question.targets.items() if day < split}
        if older and question.day >= split:
            queries.append(
                LabelledQuery(trec_id(question.id), question.text, "any", split.isoformat())
            )
            grades[queries[-1].id] = older
    return QuerySet("held-out links", "held-out", queries, grades)


def day_of(thread: Thread | None) -> date | None:
    timestamp = thread and (thread.created_at or thread.posts[0].created_at)
    return date.fromisoformat(timestamp[:10]) if timestamp else None


def _questions(index: Snapshot) -> Iterator[_Question]:
    links = index.entries.reply_links()
    days = {target: day_of(index.thread(target)) for target in {target for _, target in links}}
    for source, pairs in groupby(links, key=lambda pair: pair[0]):
        thread = index.thread(source)
        if thread is None or (asked := day_of(thread)) is None:
            continue
        document = clean(thread.posts[0])
        # A thread that the asker already cites was not found for them.
        cited = {index.entries.row_at(link_key(link) or "") for link in document.links}
        targets = {
            target: day
            for _, target in pairs
            if (day := days[target]) and day < asked and index.entries.row_at(target) not in cited
        }
        if targets:
            yield _Question(source, f"{thread.title}\n{_without_links(document)}", asked, targets)


def _without_links(document: Document) -> str:
    """A link's text is often the title of its target."""
    blocks = (
        replace(block, text=_LINK_TEXT.sub("[]", block.text)) if block.kind == "prose" else block
        for block in document.blocks
    )
    return Document(tuple(blocks)).plain()


def _split(questions: Sequence[_Question]) -> tuple[date, int]:
    """The latest day that leaves enough queries, or else the most; and how many it leaves."""
    changes: Counter[date] = Counter()
    for question in questions:
        # Going back in time, a question counts from its own day until its oldest target's.
        changes[question.day] += 1
        changes[min(question.targets.values())] -= 1
    best, count = (date.min, 0), 0
    for day in sorted(changes, reverse=True):
        count += changes[day]
        if count > best[1]:
            best = day, count
        if count >= _ENOUGH_QUERIES:
            break
    return best
