"""A team's own notes: those in its index, and those in folders that are read at each question."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rag.core.settings import Settings, home
from rag.results import Card, Reply
from rag.rules.notes import Note, UnreadableNoteError, read_note
from rag.rules.pages import note_text
from rag.rules.team.warning import warn_of_mistakes, warn_of_unreadable, warn_once

if TYPE_CHECKING:
    from rag.core.threads import Thread


class TeamNote(NamedTuple):
    note: Note
    card: Card


def own_folder() -> Path:
    return home() / "notes"


def note_folders(settings: Settings) -> list[Path]:
    """The user's own, the config's, and those that `rag remember --to` has written to."""
    remedies = dict.fromkeys(map(Path, settings.notes), "Correct `notes` in the config.")
    for entry in sorted((own_folder() / ".shared").glob("*")):
        # A full disk leaves an empty entry, which must not stand for the working folder.
        if name := entry.read_text(encoding="utf-8", errors="surrogateescape"):
            remedies.setdefault(Path(name), f"If it is gone for good, delete {entry}.")
    for folder, remedy in remedies.items():
        if folder != own_folder() and not os.path.isdir(folder):  # noqa: PTH112
            warn_once(f"There is no notes folder {folder}, so its notes are not used. {remedy}")
    return list(dict.fromkeys([own_folder(), *remedies]))


def add_folder(folder: Path) -> None:
    """A file for each, so that two commands at once cannot lose one."""
    from hashlib import sha256

    entry = own_folder() / ".shared" / sha256(bytes(folder)).hexdigest()[:16]
    entry.parent.mkdir(parents=True, exist_ok=True)
    # Writing it again would first empty it.
    if not (entry.exists() and entry.stat().st_size):
        entry.write_text(str(folder), "utf-8", "surrogateescape")


def folder_notes(settings: Settings) -> Iterator[TeamNote]:
    """The newest first, so that a later fix for an error replaces an earlier one."""
    files = [
        (path.stat().st_mtime_ns, path, folder)
        for folder in note_folders(settings)
        for path in folder.rglob("[!.]*")
        if path.suffix.lower() in (".md", ".markdown") and path.is_file()
    ]
    seen: Counter[str] = Counter()
    for file in sorted(files, reverse=True):
        for each in _read(*file):
            seen[each.note.id] += 1
            yield _numbered(each, seen[each.note.id])


def _numbered(each: TeamNote, number: int) -> TeamNote:
    """Files in two folders may have one name, and neither may hide the other."""
    name = each.note.id if number == 1 else f"{each.note.id}~{number}"
    return TeamNote(replace(each.note, id=name), replace(each.card, id=name))


def team_notes(threads: Iterable["Thread"], path: Path | None = None) -> Iterator[TeamNote]:
    """Warns of their mistakes. `path` is the file that they were just read from."""
    for thread in threads:
        (post,) = thread.posts
        fields = {key: thread.front_matter.get(key) for key in ("errors", "symptoms")}
        fields["title"] = thread.title
        try:
            note = read_note(thread.id, fields, post.body, thread.url)
        except UnreadableNoteError as error:
            warn_of_unreadable(thread, error.mistake, path)
            continue
        warn_of_mistakes(thread, note, path)
        card = Card(
            id=thread.id,
            title=thread.title,
            url=thread.url,
            kind="note",
            status="accepted",
            created_at=thread.created_at,
            license=None,
            fix=Reply(post.url, post.author, note_text(note), post.created_at),
        )
        yield TeamNote(replace(note, date=thread.created_at), card)


@lru_cache(maxsize=4096)
def _read(modified: int, path: Path, folder: Path) -> list[TeamNote]:
    from rag.sources.markdown.note import read_note_file
    from rag.sources.skipped import Unreadable

    try:
        return list(team_notes([read_note_file(path, folder)], path))
    except Unreadable as error:
        warn_once(f"Skipped {path}: {error.detail}")
        return []
