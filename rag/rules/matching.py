"""The notes whose message a paste holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from rag.core.cache import cached
from rag.core.patterns import lazy
from rag.rules.builtin import builtin_note, listings
from rag.rules.notes import Note
from rag.rules.team.agreement import match_team_note
from rag.rules.wordings import Match, Message, match_wording, needed_word
from rag.tracebacks import Error, Paste

_LONGEST_PLAIN_TEXT = 4000
_ENDS_IN_A_NAME = lazy(r"'[\w.]+'$")
_CHAINED = lazy(r"above exception|[Ss]ee (?:root cause|the logs?) above|[Ll]ook up to see")


class NoteMatch(NamedTuple):
    note: Note
    length: int
    # What stands in the wording's blanks.
    values: dict[str, Any]
    # False for a message that was printed on the way to the failure.
    is_failure: bool = True
    # For a team's note on other names or paths: its date, and what differs.
    doubt: str | None = None


def matching_notes(paste: Paste, team: Sequence[Note] = ()) -> list[NoteMatch]:
    """Those on the root error first, the most specific leading."""
    root, *others = paste.errors or (None,)
    if root:
        messages = [_message(root)]
    else:
        messages = [Message.of(None, paste.text[:_LONGEST_PLAIN_TEXT], may_be_cut=True)]
    if _CHAINED.search(paste.text):
        messages += [_message(each) for each in others if each and each.kind == "exception"]
    found = [
        match
        for message in messages
        for match in sorted(_matches(message, team), key=lambda each: -each.length)
    ]
    log = Message.of(None, paste.text)
    for listed in listings().values():
        if listed.anywhere and (match := _best(listed.errors, log)):
            found.append(NoteMatch(builtin_note(listed.id), match.length, match.values, False))
    first: dict[str, NoteMatch] = {}
    return [each for each in found if first.setdefault(each.note.id, each) is each]


def _message(error: Error) -> Message:
    # Its closing quote shows that a last name is whole: 'pkg' is not the start of 'pkg.part'.
    is_whole = bool(error.frames or _ENDS_IN_A_NAME.search(error.message[-200:]))
    return Message.of(error.type, error.message, may_be_cut=not is_whole)


def _matches(message: Message, team: Sequence[Note]) -> Iterator[NoteMatch]:
    ours = [
        NoteMatch(note, found.match.length, found.match.values, doubt=found.doubt)
        for note in team
        if (found := match_team_note(note, message))
    ]
    # One note in doubt is enough: more would crowd out the built-in cause.
    yield from [each for each in ours if not each.doubt] or ours[:1]
    filed = notes_by_word()
    near = {at for word in ("", *message.words) for at in filed.get(word, ())}
    for _, note_id in sorted(near):
        if match := _best(listings()[note_id].errors, message):
            yield NoteMatch(builtin_note(note_id), match.length, match.values)


@cache
def notes_by_word() -> dict[str, list[tuple[int, str]]]:
    """The built-in notes with their positions, under a word that a message must have to match."""
    return cached("notes-by-word", _filed)


def _filed() -> dict[str, list[tuple[int, str]]]:
    filed = defaultdict(list)
    for at, listed in enumerate(listings().values()):
        for wording in listed.errors:
            filed[needed_word(wording)].append((at, listed.id))
    return dict(filed)


def _best(listed: Iterable[str], message: Message) -> Match | None:
    matches = filter(None, (match_wording(wording, message) for wording in listed))
    return max(matches, key=lambda each: each.length, default=None)
