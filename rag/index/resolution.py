"""Whether a thread was solved, and by which post."""

from collections.abc import Sequence
from dataclasses import dataclass

from rag.document import Document
from rag.results import Status
from rag.threads import Thread


@dataclass(frozen=True, slots=True)
class Resolution:
    """`fix` and `correction` are positions in the thread's posts."""

    status: Status
    fix: int | None = None
    correction: int | None = None


def resolve(thread: Thread, documents: Sequence[Document]) -> Resolution:
    for position, post in enumerate(thread.posts):
        if post.accepted:
            return Resolution("accepted", position)
    return Resolution("accepted" if thread.missing_fix_url else "unresolved")
