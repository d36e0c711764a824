"""Whether a team's note is about this very failure, or only about one that reads alike."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rag.core import redaction
from rag.core.findings import Finding
from rag.core.patterns import lazy
from rag.rules.notes import Note
from rag.rules.templates import PLACEHOLDER
from rag.rules.wordings import (
    ANY_SECRET,
    Match,
    Message,
    match_example,
    match_wording,
)

_LONGEST_MESSAGE, _MOST_SHOWN, _LONGEST_SHOWN = 8000, 3, 120
_CHECK = "See whether the note's fix also applies to this one, before you follow it."
_TYPE = lazy(r"^[\w.]+(?:Error|Exception|Warning): ")
# Its dates and signature differ each time.
_SIGNED_QUERY = lazy(rf"\?\S{{0,2000}}{ANY_SECRET}[^\s'\"]*")
_SOURCE_FILE = lazy(r".*\.(?:cpp|cuh?|cc?|hp{0,2}|mm)")
_PIECE = lazy(
    r"(?<!\w)(?P<quote>['\"`])(?P<quoted>[^'\"`]*[^\W_][^'\"`]*)(?P=quote)(?!\w)"
    r"|(?P<machine>\b(?i:rank|node|host)[ =:#]{1,2}\d+\b(?!\.\d))"
    r"|[^\s'\"`,;:=?&()\[\]{}<>]+"
)
_SIZE = lazy(
    r"0x[\da-fA-F]+|[su]\d+|torch\.Size"
    r"|[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?:[x×/]\d+)*(?:[KMGT]i?B|L|m?s|%)?|[\d\s,x×*()\[\]-]+"
)
_NAME = lazy(r".*(?:[/\\_\d]|\w\.\w).*")
_ANY_HOME = r"(?:~|/(?:home|Users)/[^\s/]+)"


class TeamMatch(NamedTuple):
    match: Match
    # Why the note may be about another failure. None if its names and paths all agree.
    doubt: str | None


def match_team_note(note: Note, message: Message) -> TeamMatch | None:
    found = filter(None, (_match(note, wording, message) for wording in note.errors))
    return max(found, key=lambda each: (not each.doubt, each.match.length), default=None)


def in_doubt(finding: Finding, doubt: str) -> Finding:
    evidence = [doubt, *finding.cause.evidence]
    cause = replace(finding.cause, confidence="low", evidence=evidence, check=_CHECK)
    return replace(finding, cause=cause, proved=False)


def _match(note: Note, wording: str, message: Message) -> TeamMatch | None:
    match = match_wording(wording, message) or match_example(wording, message)
    if not match and "~" in wording and match_example(wording.replace("~", "/home/a"), message):
        match = Match(len(wording), {})  # A home folder on its own is not masked as a path.
    if not match:
        return None
    if PLACEHOLDER.search(wording):
        return TeamMatch(match, None)
    # `rag remember` makes the error the title. Any other wording may be a part, chosen by hand.
    is_remembered = wording.startswith(note.title.removesuffix("…").replace("{{", "{ {"))
    is_core = not is_remembered and match_wording(wording, message._replace(may_be_cut=False))
    ours, theirs = (_comparable(each, wording) for each in (wording, message.original))
    is_key = message.type == "KeyError"
    names = [each for each in _names(ours, is_key) if each[1] or not is_core]
    missing = list(_missing(names, theirs, re.IGNORECASE if is_core else 0))
    if not missing:
        return TeamMatch(match, None)
    instead = list(_missing(list(_names(theirs, is_key)), ours, 0))
    written = f" of {note.date[:10]}" if note.date else ""
    this = f"is about {_listed(instead)}" if instead else "does not name that"
    return TeamMatch(match, f"Your team's note{written} is about {_listed(missing)}. This {this}.")


def _comparable(text: str, wording: str) -> str:
    redact = redaction.without_secrets_or_homes if "~" in wording else redaction.without_secrets
    text = redact(text[:_LONGEST_MESSAGE]).replace(redaction.PLACEHOLDER, ANY_SECRET)
    return _SIGNED_QUERY.sub("", _TYPE.sub("", " ".join(text.split())))


def _names(text: str, is_key: bool) -> Iterator[tuple[str, bool]]:
    """Paths, keys, hosts, ranks and versions, each with whether it is in quotes."""
    for piece in _PIECE.finditer(text):
        name = piece["quoted"] or piece[0].rstrip(".!")
        is_incidental = _SIZE.fullmatch(name) or (
            _SOURCE_FILE.fullmatch(name) and re.match(r":\d", text[piece.end() :])
        )
        is_name = piece["quoted"] or piece["machine"] or _NAME.fullmatch(name)
        # A missing key is a name even if it is a number.
        if is_name and (is_key or not is_incidental):
            yield name, bool(piece["quoted"])


def _missing(names: list[tuple[str, bool]], text: str, flags: int) -> Iterator[str]:
    """Those that the text does not hold whole and in this order."""
    position = 0
    for name, is_quoted in names:
        body = re.escape(name).replace(ANY_SECRET, r"\S+?", 2).replace(r"\~", _ANY_HOME)
        whole = rf"(?<![\w./\\-]){body}(?![\w/\\-]|\.\w)"
        if is_quoted:
            # Quotes may be left out, but 'shard' is not 'shard id'.
            whole = rf"['\"`]{body}['\"`]|(?<!['\"`]){whole}(?!['\"`])"
        if found := re.compile(whole, flags).search(text, position):
            position = found.end()
        else:
            yield name


def _listed(names: list[str]) -> str:
    shown = [
        name if len(name) <= _LONGEST_SHOWN else f"…{name[-_LONGEST_SHOWN:]}" for name in names
    ]
    more = ", …" if len(names) > _MOST_SHOWN else ""
    return ", ".join(f"`{name}`" for name in shown[:_MOST_SHOWN]) + more
