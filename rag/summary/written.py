"""A model's reply, as far as its sources bear it out. The rest is quoted or dropped."""

import re
from collections.abc import Iterable, Sequence

from rag.summary.checking import (
    MARK,
    adds_nothing,
    drafted,
    is_supported,
    is_well_formed,
    reverses,
    support,
    unmarked,
)
from rag.summary.draft import Draft
from rag.summary.sources import CitedSource

_MOST_PARTS, _MOST_DRAFTED, _MOST_CODE_LINES = 7, 16, 25
_QUESTION_CHARACTERS = 300
# After a dropped sentence, these would point to the wrong one.
_REFERS_BACK = re.compile(r"(?:This|That|These|It|Then|Otherwise|For example)\b")
_GOES_ON = re.compile(r"^(?:Additionally|Alternatively|Also|However|Finally), (.)")
_GUESS = re.compile(r"^\W*guess\W*:[\s*]*", re.IGNORECASE)
# With the words that lead into them, as in ", as shown in [1] and [2]".
_LAST_MARKS = re.compile(
    r"(?:,? (?:as (?:\w+ )?(?:in|by)|according to|as per|in|from))?"
    r"(?:[ ,(]*(?:and )?(?:[Ss]ources?:? )?(?<![\w)])(?:\[\d\])+\)?)+(?=[.!]$)"
)
_FIRST_MARK = re.compile(r"^\[\d\] (?=[A-Z])|^Answer: ")
# Above this share of content words, a sentence only says an earlier one again.
_REPEATED = 0.85


def add_reply(draft: Draft, pieces: Iterable[str], sources: Sequence[CitedSource]) -> None:
    """`sources` are in the order of their numbers in the prompt."""
    was_shown = True
    for count, (text, is_code) in enumerate(drafted(pieces), 1):
        before = len(draft.parts)
        if is_code:
            _add_code(draft, text, sources)
        elif draft.parts and _GUESS.match(text):  # Beside an answer, a guess is only filler.
            return
        elif is_well_formed(text) and (was_shown or not _REFERS_BACK.match(text)):
            text = text if draft.parts else _GOES_ON.sub(lambda found: found[1].upper(), text)
            _add_sentence(draft, text, sources)
        was_shown = len(draft.parts) > before
        if len(draft.parts) >= _MOST_PARTS or count >= _MOST_DRAFTED:
            return


def _add_code(draft: Draft, code: str, sources: Sequence[CitedSource]) -> None:
    """The model only points to a block. What is shown is the source's own."""
    blocks = [
        (block, source)
        for source in sources
        for block in source.code
        if block.count("\n") < _MOST_CODE_LINES and is_supported(code, block)
    ]
    if blocks:
        draft.add("code", *max(blocks, key=lambda b: support(code, b[0]) + support(b[0], code)))


def _add_sentence(draft: Draft, sentence: str, sources: Sequence[CitedSource]) -> None:
    numbered = {str(number): each for number, each in enumerate(sources, 1)}
    cited = [numbered[mark] for mark in MARK.findall(sentence) if mark in numbered]
    text = _FIRST_MARK.sub("", _LAST_MARKS.sub("", sentence))
    claim, paste = unmarked(text), draft.paste.text
    if any(support(claim, each.text) > _REPEATED for each in draft.parts if each.kind != "code"):
        return
    if _GUESS.match(claim):
        guess = _GUESS.sub("", claim)
        if adds_nothing(guess, "\n".join(each.text for each in sources), paste):
            draft.add("llm", f"The model's own guess, which no source backs: {guess}", None)
        return
    # Small models cite nothing, or the wrong source, so each of the others is tried too.
    others = [[each] for each in sorted(sources, key=lambda each: -support(claim, each.text))]
    inline = [numbered.get(mark) for mark in MARK.findall(text) if mark]
    question = "" if draft.paste.error else paste[:_QUESTION_CHARACTERS]
    backing = [
        group
        for group in filter(None, [cited, *others])
        if is_supported(claim, " ".join(f"{each.heading} {each.text}" for each in group), question)
    ]
    for group in backing:
        if (
            all(each in group for each in inline)
            and adds_nothing(claim, "\n".join(f"{s.heading} {s.text}" for s in group), paste)
            and not reverses(claim, [each for source in group for each in source.sentences])
        ):
            main = max(group, key=lambda each: support(claim, each.text))
            draft.label(main)
            text = MARK.sub(lambda m: f"[{draft.label(numbered[m[1]])}]" if m[1] else m[0], text)
            draft.add("llm", text, main)
            return
    # It is about a source, but gets a detail wrong. That source's own words stand in.
    quotes = [(each, s) for group in backing for s in group for each in s.sentences]
    quotes = [each for each in quotes if each[0].endswith(".") and is_supported(claim, each[0])]
    if quotes:
        draft.add("quote", *max(quotes, key=lambda each: support(claim, each[0])))
