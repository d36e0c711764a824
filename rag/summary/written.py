"""A model's reply, as far as its sources bear it out. The rest is quoted or dropped."""

import re
from collections.abc import Iterable, Sequence

from rag.analysis.extraction import key_code
from rag.analysis.sentences import code_in
from rag.summary.checking import (
    adds_nothing,
    content_words,
    is_supported,
    is_well_formed,
    names_in,
    reverses,
    support,
)
from rag.summary.draft import Draft
from rag.summary.names import has_code, spelt_as_in
from rag.summary.reply import MARK, drafted, unmarked
from rag.summary.sources import CitedSource

_MOST_PARTS, _MOST_DRAFTED, _MOST_CODE_LINES, _EXAMPLE_LINES = 8, 20, 25, 10
_QUESTION_CHARACTERS = 300
# After a dropped sentence, these would point to the wrong one.
_REFERS_BACK = re.compile(r"(?:This|That|These|It|They|Then|Otherwise|For example)\b")
_GOES_ON = re.compile(r"^(?:Additionally|Alternatively|Also|However|Finally), (.)")
_GUESS = re.compile(r"^\W*guess\W*:[\s*]*", re.IGNORECASE)
_NO_ANSWER = re.compile(
    r"(?:\w+, )?(?:no(?:ne of the(?:se)?)? (?:\w+ )?(?:source|post|thread)"
    r"|the (?:\w+ )?(?:source|post|thread)s (?:\w+ )?(?:do not|don.t))",
    re.IGNORECASE,
)
_CITING = r"(?:as (?:\w+ )?(?:in|by)|according to|as per|see)"
_MARKS = r"(?:[ ,(]*(?:and )?(?:sources?:? )?(?<![\w)])(?:\[\d\])+\)?)+"
# Marks that the sentence can do without, with the words that lead into them.
_LOOSE_MARKS = re.compile(
    rf"(`[^`]*`)|(?:,? (?:{_CITING}|in|from))?{_MARKS}(?=[.!]$)|^{_CITING}{_MARKS},? "
    rf"|,? {_CITING}{_MARKS}|(?<=`){_MARKS}|^\[\d\]:? (?=(?-i:[A-Z`])|\w+[.(])|^(?:\w+ )?answer: "
    rf"|(?<!\bin)(?<!\bby)(?<!\bof)(?<!\bto)(?<!from)(?<!\]) (?:\[\d\])+(?=[,;]| or | but )",
    re.IGNORECASE,
)
_OWN_EXAMPLE = re.compile(
    r"(?::|,? (?:e\.g\.|for example|like this|like so|as in)[,:]?) `[^`]+`(?=\.$)"
    r"| \((?:e\.g\.|for example|like),? `[^`]+`\)"
)
# Above this share of content words, a sentence with no new name only says an earlier one again.
_REPEATED = 0.7


def add_reply(draft: Draft, pieces: Iterable[str], sources: Sequence[CitedSource]) -> str | None:
    """Returns why nothing of it is shown. `sources` are in the order of their numbers."""
    was_shown, found_none = True, False
    for count, (text, is_code) in enumerate(drafted(pieces), 1):
        before = len(draft.parts)
        if is_code:
            _add_code(draft, text, sources)
        elif _NO_ANSWER.match(text):
            found_none = True
        elif draft.parts and _GUESS.match(text):  # Beside an answer, a guess is only filler.
            break
        elif is_well_formed(text) and (was_shown or not _REFERS_BACK.match(text)):
            found_none = found_none or bool(_GUESS.match(text))
            text = text if draft.parts else _GOES_ON.sub(lambda found: found[1].upper(), text)
            _add_sentence(draft, text, sources)
        was_shown = len(draft.parts) > before
        if len(draft.parts) >= _MOST_PARTS or count >= _MOST_DRAFTED:
            break
    if draft.is_by_model:
        return None
    if found_none:
        return "The model found no answer in these sources."
    return "The model wrote nothing that passed the checks."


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


def add_example(draft: Draft, sources: Sequence[CitedSource]) -> None:
    """A cited post's own code for the first function that was named, unless code is shown."""
    if any(part.kind == "code" for part in draft.parts):
        return
    cited = [(each.url, each.id) for each in draft.citations]
    posts = [(s.post, s) for s in sources if s.post and (s.url, s.id) in cited]
    blocks = [(code, s) for post, s in posts if (code := key_code(post, _EXAMPLE_LINES))]
    said = " ".join(part.text for part in draft.parts if part.kind == "llm")
    for name in names_in(said)[:1]:
        for code, source in blocks:
            if has_code(code, name) and not has_code(said, code):
                draft.add("code", code, source)
                return


def _add_sentence(draft: Draft, sentence: str, sources: Sequence[CitedSource]) -> None:
    numbered = {str(number): each for number, each in enumerate(sources, 1)}
    cited = [numbered[mark] for mark in MARK.findall(sentence) if mark in numbered]
    everything = "\n".join([*(each.whole for each in sources), draft.paste.text])
    text = spelt_as_in(everything, _LOOSE_MARKS.sub(lambda found: found[1] or "", sentence))
    claim = unmarked(text)
    if _is_repeated(claim, draft):
        return
    if _GUESS.match(claim):
        guess = _GUESS.sub("", claim)
        if adds_nothing(guess, "\n".join(each.text for each in sources), draft.paste.text):
            draft.add("llm", f"The model's own guess, which no source backs: {guess}", None)
        return
    backing = _backing(claim, draft, cited, sources)
    # A sound sentence may end in an example that the model made up.
    for said in dict.fromkeys([text, _OWN_EXAMPLE.sub("", text)]):
        for group in backing if said == text else _backing(unmarked(said), draft, cited, sources):
            if _bears_out(group, said, draft, numbered):
                known = "\n".join([*(each.whole for each in group), draft.paste.text])
                _show(draft, spelt_as_in(known, said), group, numbered)
                return
    # It is about a source, but gets a detail wrong. That source's own words stand in.
    quotes = [(each, s) for group in backing for s in group for each in s.sentences]
    quotes = [each for each in quotes if each[0].endswith(".") and is_supported(claim, each[0])]
    if quotes:
        draft.add("quote", *max(quotes, key=lambda each: support(claim, each[0])))


def _is_repeated(claim: str, draft: Draft) -> bool:
    said = [each.text for each in draft.parts if each.kind in ("llm", "quote")]
    is_new = not all(has_code(" ".join(said), code) for code in code_in(claim))
    return not is_new and any(support(claim, each) > _REPEATED for each in said)


def _backing(
    claim: str, draft: Draft, cited: list[CitedSource], sources: Sequence[CitedSource]
) -> list[list[CitedSource]]:
    """The sources that may be cited, alone or together. Small models cite none, or a wrong one."""
    ranked = sorted(sources, key=lambda each: (each not in cited, -support(claim, each.whole)))
    naming = (
        next((each for each in ranked if has_code(each.whole, code)), None)
        for code in code_in(claim)
    )
    # Of those that the model cites, each that has a part of the claim which the others lack.
    has = {each: content_words(claim) & content_words(each.whole) for each in cited}
    needed = [s for s in has if has[s].difference(*(has[t] for t in has if t is not s))]
    groups = [needed[1:] and needed, *([s] for s in ranked), cited, list(filter(None, naming))]
    question = "" if draft.paste.error else draft.paste.text[:_QUESTION_CHARACTERS]
    return [
        list(dict.fromkeys(group))
        for group in groups
        if group and is_supported(claim, " ".join(each.whole for each in group), question)
    ]


def _bears_out(
    group: list[CitedSource], text: str, draft: Draft, numbered: dict[str, CitedSource]
) -> bool:
    claim = unmarked(text)
    return (
        all(numbered.get(mark) in group for mark in MARK.findall(text) if mark)
        and adds_nothing(claim, "\n".join(each.whole for each in group), draft.paste.text)
        and not reverses(claim, [each for source in group for each in source.sentences])
    )


def _show(
    draft: Draft, text: str, group: list[CitedSource], numbered: dict[str, CitedSource]
) -> None:
    """A part has one label, so the others stand in its text."""
    for each in group:
        draft.warn_if_outdated(each)
    named = [numbered[mark] for mark in MARK.findall(text) if mark]
    text = MARK.sub(lambda m: f"[{draft.label(numbered[m[1]])}]" if m[1] else m[0], text)
    others = "".join(f" [{draft.label(each)}]" for each in group[:-1] if each not in named)
    opening = text[0].upper() if re.match(r"[a-z]+[ ,]", text) else text[0]
    draft.add("llm", opening + text[1:] + others, group[-1])
