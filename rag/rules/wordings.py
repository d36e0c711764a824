"""Whether a message is one of a note's wordings, and what stands in the wording's blanks."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from rag.core import redaction
from rag.core.patterns import lazy
from rag.rules.functions import typed
from rag.rules.templates import PLACEHOLDER
from rag.tracebacks import mask
from rag.tracebacks.signatures import signature_of

# After a module's name, any class counts, as in `torch._inductor.exc.TritonMissing`.
_TYPE = lazy(
    r"(?:\w+\.)*(\w*(?:Error|Exception|Warning|Interrupt|Iteration|Unsupported)"
    r"|(?<=\.)[A-Z][a-z]\w*(?=: ))(?:: |$)"
)
_WORD = lazy(r"[a-z]{3,}")
_QUOTES = lazy("['\"`“”„‘’]")
# A blank at the very end takes one shape or one word.
_LAST_BLANK = r"(?:torch\.Size)?[\[(][^\])]{0,200}[\])]{1,2}|\S{0,200}[^\s.,:;)]"
# With fewer words than this, the exception's type is part of what identifies a message.
_FEWEST_WORDS = 3
_SHORTEST_START = 16
# Stands for any secret. Saved notes hold this word or the placeholder, which `mask` would break up.
ANY_SECRET = "REDACTED"


class Message(NamedTuple):
    type: str | None
    # On one line and without quotes, which releases and forums change freely.
    text: str
    words: frozenset[str]
    # Typed in or taken from a title, so it may stop early.
    may_be_cut: bool = False
    # With its quotes, which show where a name ends.
    original: str = ""

    @classmethod
    def of(cls, kind: str | None, text: str, *, may_be_cut: bool = False) -> "Message":
        if kind is None and (named := _TYPE.match(text)):
            kind, text = named[1], text[named.end() :]
        plain = " ".join(_QUOTES.sub("", text).split())
        words = frozenset(_WORD.findall(plain.lower()))
        return cls(kind and kind.rpartition(".")[2], plain, words, may_be_cut, text)


class Match(NamedTuple):
    # How many characters of the wording were found. The more, the more specific the note.
    length: int
    values: dict[str, Any]


def match_wording(wording: str, message: Message) -> Match | None:
    """Every word must be there, in order: a differing name or code is another error."""
    kind, body, words = _split(wording)
    if not message.words.issuperset(words[:2] if message.may_be_cut else words):
        return None
    is_short = len(words) < _FEWEST_WORDS
    if is_short and kind and kind != message.type:
        return None
    if message.words.issuperset(words):
        whole = _pattern(body, may_be_cut=False)
        if found := whole.match(message.text) if is_short else whole.search(message.text):
            return Match(len(PLACEHOLDER.sub("", body)), _values(found))
    start = message.text.rstrip(" .,:")
    says_enough = len(start) >= _SHORTEST_START and len(message.words) >= _FEWEST_WORDS
    if message.may_be_cut and says_enough and _opens_alike(body, start):
        return (found := _pattern(body, may_be_cut=True).fullmatch(start)) and Match(
            len(start) - sum(len(blank or "") for blank in found.groups()), _values(found)
        )
    return None


def needed_word(wording: str) -> str:
    """One that every match has, even of a message that is cut short. Empty if there is none."""
    return max(_split(wording)[2][:2], key=len, default="")


def match_example(example: str, message: Message) -> Match | None:
    """For a wording that was pasted whole, with the sizes and paths of the day."""
    kind, body, words = _split(example)
    if len(words) < _FEWEST_WORDS and kind and kind != message.type:
        return None
    masked = signature_of(body.replace(redaction.PLACEHOLDER, ANY_SECRET))
    pattern = ".{1,2000}?".join(map(re.escape, masked.split(ANY_SECRET, maxsplit=2)))
    text = mask(message.text.replace(redaction.PLACEHOLDER, ANY_SECRET))
    found = masked and re.search(rf"(?<!\w){pattern}(?!\w)", text)
    return Match(len(masked), {}) if found else None


def as_example(wording: str) -> str:
    """With a number in each blank, which is what a signature masks."""
    return PLACEHOLDER.sub("0", wording)


def as_signature(wording: str) -> str:
    """As the parser would give it for a message in this wording."""
    named = _TYPE.match(wording)
    return signature_of(as_example(wording[named.end() if named else 0 :])) or wording


def without_blanks(wording: str) -> str:
    """The message's own words. The type is kept only where there is little else."""
    named, text = _TYPE.match(wording), PLACEHOLDER.sub(" ", wording)
    return text[named.end() :] if named and len(text.split()) > _FEWEST_WORDS else text


def with_blanks(wording: str) -> str:
    return PLACEHOLDER.sub("…", wording)


def _opens_alike(body: str, text: str) -> bool:
    """A quick no, since compiling a wording's pattern takes a millisecond or more."""
    ours, theirs = ("".join(each.lower().split()) for each in (body.partition("{{")[0], text))
    return theirs.startswith(ours) or ours.startswith(theirs)


@lru_cache(maxsize=8192)
def _split(wording: str) -> tuple[str | None, str, list[str]]:
    named = _TYPE.match(wording)
    body = _QUOTES.sub("", wording[named.end() if named else 0 :]).strip().rstrip(".")
    return named and named[1], body, _WORD.findall(PLACEHOLDER.sub(" ", body).lower())


@lru_cache(maxsize=1024)
def _pattern(body: str, *, may_be_cut: bool) -> re.Pattern[str]:
    def literal(text: str) -> str:
        tokens = (rf" ?{re.escape(token)}" for token in re.findall(r"\w+|\S", text))
        return "".join(f"(?:{token}|$)" if may_be_cut else token for token in tokens)

    def up_to_text(blank: str) -> str:
        # A blank that took the whole rest of a message would hide that the rest differs.
        return f"(?:{blank}(?!$)| ?(?:{_LAST_BLANK})?$)" if may_be_cut else blank

    first, *rest = PLACEHOLDER.split(body)
    pattern = r"(?<![A-Za-z0-9])" + literal(first).replace(" ?", "", 1)
    for at, (name, text) in enumerate(zip(map(str.strip, rest[::2]), rest[1::2], strict=True)):
        is_last = 2 * at + 2 == len(rest)
        if name == "_":
            blank = f"({up_to_text('.{0,2000}?')})"
        else:
            shape = r"\S{1,200}?" if at == 0 and not first else up_to_text(".{1,400}?")
            shape = _LAST_BLANK if is_last and not text.strip() else shape
            group = f"(?P<{name}>" if name.isidentifier() and f"<{name}>" not in pattern else "(?:"
            blank = f" ?{group}{shape})"
            blank = f"(?:$|{blank})" if may_be_cut else blank
        # Atomic, so that a long message cannot make the blanks backtrack against each other.
        pattern += f"(?>{blank}{literal(text)})"
    ends_in_word = body[-1:].isalnum()
    return re.compile(pattern + (r"(?!\w)" if ends_in_word else "" if body else "$"), re.IGNORECASE)


def _values(found: re.Match[str]) -> dict[str, Any]:
    return {name: typed(text) for name, text in found.groupdict().items() if text}
