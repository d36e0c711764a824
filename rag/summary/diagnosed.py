"""A diagnosed cause as sentences. A server gets only those with none of the user's words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PureWindowsPath

from rag.analysis.quotable import has_prompt_injection
from rag.analysis.sentences import split
from rag.core.cards import DIAGNOSIS
from rag.core.document import Block, backticks_around, parse_markdown
from rag.results import Answer, Cause, Location, Result
from rag.rules.builtin import builtin_note, listings

# A team's note can be a whole runbook.
_MOST_CHARACTERS = 1000
_LINE_MARKS = re.compile(r"^(?:> ?)+", re.MULTILINE)
_TABLE = re.compile(r"((?:^\|.*\n?){2,})", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} .*", re.MULTILINE)
_LINK_TO_A_FILE = re.compile(r"(?<![\w\])])\[([^\[\]\n]+)\]\([^\s:()]+\)")


@dataclass(frozen=True, slots=True)
class Diagnosed:
    cause: Cause
    # The team's note that it comes from, if that is among the results.
    note: Result | None
    # One sentence or one block of code each.
    advice: list[Block]

    @property
    def title(self) -> str:
        return _as_sentence(self.cause.title)

    @property
    def facts(self) -> list[str]:
        """Where it is, what shows it, and how to make sure."""
        cause, said = self.cause, []
        if cause.location:
            said.append(_place(cause.location))
        said += [f"Evidence: {_as_sentence(each)}" for each in cause.evidence]
        return said + ([f"To check: {_as_sentence(cause.check)}"] if cause.check else [])

    @property
    def sentences(self) -> list[str]:
        advice = (block.text for block in self.advice if block.kind == "prose")
        return [*map(_as_sentence, self.cause.evidence), self.title, *advice]

    @property
    def text(self) -> str:
        return "\n\n".join([self.title, *(block.text for block in self.advice), *self.facts])

    @property
    def id(self) -> str:
        return self.cause.note or DIAGNOSIS

    @property
    def url(self) -> str | None:
        return self.note.fix.url if self.note and self.note.fix else None

    def impersonal(self) -> list[str]:
        """Only sentences that stand in the note itself, so that none holds a word of the user's."""
        if self.cause.note in listings():
            note = builtin_note(self.cause.note)
            known = next(each for each in note.causes if note.key_of(each) == self.cause.key)
            advice = _pieces(known.advice_for({}))
            return [_as_sentence(known.heading), *(b.text for b in advice if b.kind == "prose")]
        stored = self.note.fix.text or "" if self.note and self.note.fix else ""
        written = set(_pieces(stored))
        return [block.text for block in self.advice if block.kind == "prose" and block in written]


def diagnosed(cause: Cause, answer: Answer) -> Diagnosed:
    pieces = _pieces(cause.advice)
    if cause.origin == "team":
        pieces = takewhile(lambda block: not has_prompt_injection(block.text), pieces)
    advice, length = [], 0
    for block in pieces:
        if length > _MOST_CHARACTERS and block.kind == "prose":
            break
        advice.append(block)
        length += len(block.text)
    if cause.change and cause.change.diff:
        advice.append(Block("code", _changed_lines(cause.change.diff), "diff"))
    note = next((each for each in answer.results if each.id == cause.note), None)
    return Diagnosed(cause, note, advice)


def _changed_lines(diff: str) -> str:
    return "\n".join(re.findall(r"(?m)^(?!--- a/|\+\+\+ b/)[-+][^\r\n]*", diff))


def _pieces(markdown: str) -> Iterator[Block]:
    for block in parse_markdown(markdown).blocks:
        if block.kind == "code":
            yield block
            continue
        # Every second piece is a table, which is kept whole, as code is.
        for at, piece in enumerate(_TABLE.split(_LINE_MARKS.sub("", block.text))):
            yield from [Block("code", piece.strip())] if at % 2 else _sentences(piece)


def _sentences(prose: str) -> Iterator[Block]:
    prose = _LINK_TO_A_FILE.sub(r"\1", _HEADING.sub("", prose))
    # A line break inside a paragraph ends no sentence.
    prose = re.sub(r"(?<=\S)\n(?=[a-z`(])", " ", prose)
    return (Block("prose", sentence) for sentence in split(prose))


def _place(location: Location) -> str:
    # A Windows path splits at either kind of slash.
    name, ticks = PureWindowsPath(location.file).name, backticks_around(location.code, 1)
    code = f" {location.code} " if len(ticks) > 1 else location.code
    return f"The place is line {location.line} of `{name}`: {ticks}{code}{ticks}."


def _as_sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if text.endswith((".", "!", "?")) else f"{text}."
