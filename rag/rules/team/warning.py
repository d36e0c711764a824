"""One line for each mistake in a team's note, and only once however long a server runs."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from rag.core.patterns import lazy
from rag.core.text import decode, printable
from rag.rules.expressions import did_you_mean
from rag.rules.layout import CAUSE_FENCE
from rag.rules.notes import Mistake, Note

if TYPE_CHECKING:
    from rag.core.threads import Thread

log = logging.getLogger(__name__)

_MOST_WARNINGS = 10
_FRONT_MATTER = lazy(r"\s*---\s*\n(?:[\w-]+:.*\n|[ \t-].*\n)*(?:title|errors?):")


@lru_cache(maxsize=8192)
def warn_once(line: str) -> None:
    log.warning("%s", printable(line.replace("\n", " ")))


def warn_of_unreadable(thread: "Thread", mistake: Mistake, path: Path | None) -> None:
    warn_once(f"{_where(thread, mistake, path)}: The note is skipped: {mistake.message}")


def warn_of_mistakes(thread: "Thread", note: Note, path: Path | None) -> None:
    for mistake in islice(_mistakes(thread, note), _MOST_WARNINGS):
        warn_once(f"{_where(thread, mistake, path)}: {mistake.message}")


def _mistakes(thread: "Thread", note: Note) -> Iterator[Mistake]:
    """A note whose wordings were not read gets one warning, not another for each blank."""
    has_rules = not note.causes[0].is_plain
    misspelt = [key for key in thread.front_matter if did_you_mean(key, ["errors"], 0.7)]
    if not thread.front_matter and _FRONT_MATTER.match(thread.posts[0].body):
        yield Mistake("---", "The front matter is not read. End it with a line of `---`.")
    elif misspelt and "errors" not in misspelt:
        message = "is not a field, so no error finds this note. Did you mean `errors`?"
        yield Mistake(f"{misspelt[0]}:", f"`{misspelt[0]}` {message}")
    # Most notes are plain text, and need not wait for the checker to load.
    elif "{{" in "".join(note.errors) or CAUSE_FENCE in note.causes[0].advice or has_rules:
        from rag.rules.mistakes import mistakes_in

        yield from mistakes_in(note)


def _where(thread: "Thread", mistake: Mistake, path: Path | None) -> str:
    if path:
        with suppress(OSError):
            return f"{path}:{mistake.line_in(''.join(decode([path.read_bytes()])))}"
    # An index keeps the text alone.
    return f"{thread.id}, line {mistake.line_in(thread.posts[0].body)} of its indexed text"
