"""What one of the asker's posts says about the problem."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from rag.analysis.resolution import phrases
from rag.core.document import Block, Document

# Only the ends of a long post are read: that is where people state the outcome.
_HEAD_CHARS, _TAIL_CHARS = 500, 300
_QUOTATION = re.compile(r'^>.*|\[quote[^\]]{0,80}\][^\[]*|["“][^"“”\n]{1,200}["”]', re.MULTILINE)
_INLINE_CODE = re.compile(r"`[^`\n]{1,200}`")
_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won'?t|im|its|thats)\b|n't\b|'(?:ll|ve|m|re|d)\b"
    r"|(?<=\bit)'s|(?<=that|here|hing)'s|(?:(?<=does)|(?<=did)|(?<=\bdo)|(?<=\bis))nt\b"
)
_EXPANDED = {
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    **{"im": "i am", "its": "it is", "thats": "that is", "n't": " not", "nt": " not"},
    **{"'ll": " will", "'ve": " have", "'m": " am", "'re": " are", "'d": " would", "'s": " is"},
}
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|\n+")
# A "not" inside a matched phrase negates it, except in the likes of "I did not know".
_NEGATED_OUTCOME = re.compile(r" not (?!know|reali|notice|aware|familiar)")
# A negation or a restriction does not reach past one of these.
_SCOPE_BOUNDARY = re.compile(r"[,;:(]| - | – | and | so ")


class EvidenceStrength(IntEnum):
    """How strongly a post says that the problem is solved."""

    NONE = 0
    THANKS = 1
    SUGGESTIVE = 2
    EXPLICIT = 3


@dataclass(frozen=True, slots=True)
class ReportedOutcome:
    """The outcome as of the end of the post: a reported failure cancels earlier evidence."""

    evidence: EvidenceStrength
    own_fix: bool  # The asker found the fix themselves.
    thanks: bool
    fails: bool  # The problem remains, or there is a new one.
    open_ended: bool  # The asker asks something, objects, or has yet to try the advice.


def normalised_prose(document: Document) -> str:
    """Lower-case prose without quotations or contractions, with CODE for inline code."""
    prose = "\n".join(block.text for block in document.blocks if block.kind == "prose")
    text = Document((Block("prose", _QUOTATION.sub("", prose)),)).prose()
    if len(text) > _HEAD_CHARS + _TAIL_CHARS:
        # Drop the two sentences that the cuts split, since either may have lost a negation.
        head = _SENTENCE_END.split(text[:_HEAD_CHARS])[:-1]
        text = "\n".join(head + _SENTENCE_END.split(text[-_TAIL_CHARS:])[1:])
    text = _INLINE_CODE.sub("CODE", text.lower().replace("’", "'").replace("´", "'"))
    return _CONTRACTION.sub(lambda short: _EXPANDED[short[0]], text)


def read_report(document: Document) -> ReportedOutcome:
    text = normalised_prose(document)
    thanks = bool(phrases.THANKS.search(text))
    evidence = EvidenceStrength.NONE
    own_fix = explained = fails = open_ended = has_contrast = False
    for clause, follows_contrast in clauses_of(text):
        if clause is None:
            open_ended = True
            continue
        has_contrast = has_contrast or follows_contrast
        failure = phrases.FAILURE.search(clause)
        if failure and phrases.FOR_READERS.search(clause):
            failure = None
        persists = bool(failure and failure[0].startswith(("still", "unfortunately", "same")))
        found_fix = asserts(phrases.OWN_FIX, clause)
        if not persists and (found_fix or asserts(phrases.SUCCESS, clause)):
            evidence = EvidenceStrength.EXPLICIT
            own_fix, explained = own_fix or found_fix, explained or found_fix
            fails = open_ended = False
        elif failure:
            # In "I found the cause. It fails when...", the failure is the one already solved.
            if persists or follows_contrast or not explained:
                evidence, fails, explained = EvidenceStrength.NONE, True, False
        elif phrases.PENDING.search(clause):
            open_ended = True
        elif evidence is EvidenceStrength.EXPLICIT or fails:
            continue
        elif asserts(phrases.WORKS, clause):
            evidence = EvidenceStrength.EXPLICIT if thanks else EvidenceStrength.SUGGESTIVE
            open_ended = False
        elif asserts(phrases.PROGRESS, clause):
            evidence, explained = EvidenceStrength.SUGGESTIVE, True
        elif asserts(phrases.UNDERSTOOD, clause):
            evidence = EvidenceStrength.SUGGESTIVE
        elif follows_contrast and not (explained or thanks):
            # "That makes sense, but..." opens an objection.
            open_ended = True
    if thanks and not (evidence or fails or has_contrast or phrases.COURTESY.search(text)):
        evidence = EvidenceStrength.THANKS
    return ReportedOutcome(evidence, own_fix, thanks, fails, open_ended)


def is_correction(document: Document) -> bool:
    text = normalised_prose(document)
    amendment = phrases.CORRECTION.search(text)
    if not amendment or read_report(document).fails:
        return False
    if amendment[0].endswith(":") and all(block.kind != "code" for block in document.blocks):
        return False
    return any(clause and phrases.CORRECTION.search(clause) for clause, _ in clauses_of(text))


def clauses_of(text: str) -> Iterator[tuple[str | None, bool]]:
    """Each clause (None for a question), and whether it follows a word like "but"."""
    for sentence in filter(None, _SENTENCE_END.split(text)):
        clauses = phrases.CONTRAST.split(sentence)
        # Only the last clause of a question asks: "that worked, but why?" still reports success.
        asks = "?" in sentence[-3:]
        for position, clause in enumerate(clauses[:-1] if asks else clauses):
            yield clause.strip(), position > 0
        if asks:
            yield None, False


def asserts(pattern: re.Pattern[str], clause: str) -> bool:
    """Whether the clause has a match that is not negated, hedged or restricted."""
    for match in pattern.finditer(clause):
        before = _SCOPE_BOUNDARY.split(clause[: match.start()])[-1].replace("thank you", "")
        after = _SCOPE_BOUNDARY.split(clause[match.end() :], maxsplit=1)[0][:30]
        negated = _NEGATED_OUTCOME.search(match[0]) or phrases.NEGATION_OR_HEDGE.search(before)
        if not (negated or phrases.RESTRICTION.search(after)):
            return True
    return False
