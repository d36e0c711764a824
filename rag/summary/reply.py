"""Reads a model's streamed Markdown as sentences with citation marks, and blocks of code."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rag.analysis.sentences import split

# Inline code is matched too, so that an index inside it is not taken for a citation.
MARK = re.compile(r"`[^`]*`|(?:(?<![\w\])])|(?<=\[\d\]))\[(\d)\]")
_OTHER_MARKS = re.compile(
    r"`[^`]*`| ?((?<= )(?<!range )(?<!shape )(?<!size )\[[1-9](?:, ?[1-9])+\](?=[.,;:]|$)"
    r"|\[\^\d\]|【\d】|\(\[\d\](?:,? ?\[\d\])*\)"
    r"|[\[(]sources?:? \[?\d\]?(?:(?:,| and) (?:source )?\[?\d\]?)*[\])]|\bsource \d\b)",
    re.IGNORECASE,
)
# Not those that are the next sentence's subject, as in "[2] prefers a view."
_MARKS_AFTER_STOP = re.compile(
    r"([.!:])(?: Sources?:?(?=[ ,\[\]\d]+\.?$))?((?:,? ?\[\d\])++)(?!,? [a-z])\.?"
)
# A line's end, or a sentence's where that is plain, so that a long paragraph is shown as it comes.
_BREAK = re.compile(r"(?<=\n)|(?:(?<=[a-z]{3}\.)|(?<=[\]`]\.)|(?<=\. \[\d\])) (?=[A-Z])")
_SOURCE_LIST = re.compile(r"\s*(?:\[\d\]:? [A-Z`]|\W*(?:Sources?|References|Citations)(?::|\W*$))")
# The code that it announces may not be shown.
_LEAD_IN = re.compile(r",? (?:e\.g\.|for example|like this|like so|as follows)[,:]$")
# A heading, or a table's row.
_LAYOUT = re.compile(r"\s*(?:#+ .*|(?:\d\. |- )?\*\*[^*]+(?<!\.)\*\*:?|\|.*)\s*")


class Drafted(NamedTuple):
    text: str
    is_code: bool = False


def drafted(pieces: Iterable[str]) -> Iterator[Drafted]:
    block: list[str] | None = None
    first = ""
    for line in _lines(pieces):
        first = first or line.strip()
        # Small models go on to describe each source, the useless ones too.
        if block is None and _SOURCE_LIST.match(line) and not _SOURCE_LIST.match(first):
            return
        if line.lstrip().startswith("```"):
            if block:
                yield Drafted("".join(block), is_code=True)
            block = [] if block is None else None
        elif block is not None:
            block.append(line)
        elif not _LAYOUT.fullmatch(line):
            yield from map(Drafted, split(_punctuated(line)))


def unmarked(sentence: str) -> str:
    return MARK.sub(lambda found: "" if found[1] else found[0], sentence)


def _punctuated(line: str) -> str:
    """With marks as [1][2], before a full stop. Only a reply that was cut off ends without one."""

    def marks(found: re.Match[str]) -> str:
        numbers = re.findall(r"\d", found[1] or "")
        return " " + "".join(f"[{n}]" for n in numbers) if numbers else found[0]

    text = _OTHER_MARKS.sub(marks, _LEAD_IN.sub(":", line.rstrip()))
    text = _MARKS_AFTER_STOP.sub(lambda found: f" {found[2]}{found[1]}", text)
    is_whole = line.endswith("\n") or text.endswith(("]", "`", ":"))
    return f"{text.rstrip(':')}." if is_whole and text and text[-1] not in ".!?" else text


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        *lines, rest = _BREAK.split(rest + piece)
        yield from lines
    yield rest
