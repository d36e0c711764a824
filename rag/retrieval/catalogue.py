"""Every note that is known, to be listed or searched by its words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rag.analysis.words import words
from rag.core.settings import Settings
from rag.rules.builtin import listings
from rag.rules.team.team_notes import folder_notes, team_notes

if TYPE_CHECKING:
    from rag.store.snapshot import Snapshot


def find_notes(settings: Settings, index: "Snapshot | None", query: str) -> list[tuple[str, str]]:
    """Ids and titles. A word in a title or a message counts for more than one in the advice."""
    wanted = set(words(query))
    found: dict[str, tuple[int, str]] = {}
    for note_id, title, headline, body in _all_notes(settings, index):
        elsewhere = wanted.difference(words(f"{note_id} {title} {headline}"))
        if not elsewhere or elsewhere.issubset(words(body)):
            found.setdefault(note_id, (len(elsewhere), title))
    order = sorted(found, key=lambda each: (each.startswith("builtin/"), found[each][0]))
    return [(note_id, found[note_id][1]) for note_id in order]


def _all_notes(settings: Settings, index: "Snapshot | None") -> Iterator[tuple[str, str, str, str]]:
    for each in folder_notes(settings):
        advice = " ".join(cause.advice for cause in each.note.causes)
        yield each.note.id, each.note.title, " ".join(each.note.errors), advice
    if index:
        from rag.analysis.sections import sections

        for whole in index.store.notes():
            list(team_notes([whole]))  # Warns of its mistakes.
            for note in sections(whole):
                errors = str(note.front_matter.get("errors") or "")
                yield note.id, note.title, errors, note.posts[0].body
    for listed in listings().values():
        yield (
            listed.id,
            listed.title,
            " ".join([listed.path.parent.name, *listed.errors]),
            listed.body,
        )
