"""Extractive summary: a post's key sentences and code, chosen without a language model."""

import re

from rag.analysis.quotable import QuotablePost
from rag.analysis.sentences import code_in
from rag.analysis.words import words
from rag.core.patterns import lazy

_CAUSE = lazy(
    r"\b(?:because|problem|issue|reason|caused?|means|due to|happens|occurs|raised|thrown|since"
    r"|expects?|requires?|mismatch|does not|doesn.t|is not|you(?: are|.re)|seems|looks like)\b",
    re.IGNORECASE,
)
_FIX = lazy(
    r"\b(?:use|using|change|replace|set|add|remove|convert|cast|call|pass|move|wrap|try|install"
    r"|upgrade|update|reduce|reshape|make sure|need to|have to|should|must|instead|fix|solution"
    r"|solved?|you can|you could)\b",
    re.IGNORECASE,
)
_CHATTER = lazy(
    r"^(?:hi|hello|hey|thanks?|welcome|good luck|cheers|best|edit|tl;dr|not reproduced)\b"
    r"|hope (?:this|it|that)|similar (?:thread|question|post)|let me know|\?$"
    r"|\bhere:$|\bas an answer\b|^I (?:found|figured out) (?:it|the \w+)\W*$"
    r"|\b(?:see|read|check out) (?:also |more )?(?:here|this)",
    re.IGNORECASE,
)
_SAYS_NOTHING = lazy(
    r"(?:(?:hi|hello|hey)\b[^.,!]{0,25}|thank(?:s| you)\b[^.,!]{0,40}|good luck|cheers"
    r"|(?:I )?hope (?:this|it|that) help\w*[^.,!]{0,15}|edit|update"
    r"|(?:I(?:.m| am) )?(?:posting|copying|answering)\b.{0,40}\b(?:comments?|answer|question)"
    r"|(?:in addition to|to add to|adding to|building on) .{0,40}\[@?[^\]]+\]\(\S+\))\W*",
    re.IGNORECASE,
)
_LEADS_TO_THE_FIX = lazy(r"\b(?:to|with|fixed|instead|this|like|try|use|follows?)\W*$", re.I)
_SHOWS_THE_FAULT = lazy(
    r"\b(?:fails|wrong|error|cause|problem|output|prints?|results?|gives|replac(?:ed?|ing)"
    r"|chang(?:ed?|ing)|instead of|you have|your code)\b[^.]{0,25}$",
    re.IGNORECASE,
)
_OUTPUT = lazy(r"^(?:Traceback|\w*(?:Error|Warning):|tensor\(|torch\.Size)", re.MULTILINE)
_OFFERS_MORE = lazy(
    r"\b(?:or|and|also|then|not|instead of|rather than|from|outputs?|gives|prints|results?)\b", re.I
)
_REWRITE_OVERLAP = 0.6
_MIN_WORDS, _MAX_CHARACTERS = 4, 400
_STRONG_SCORE, _WEAK_SCORE = 1.7, 0.6


def ranked_sentences(source: QuotablePost, query_words: frozenset[str]) -> dict[int, float]:
    """The positions of the sentences that could be kept, with their scores, best first."""
    scores = {
        position: _score(sentence, position, query_words)
        for position, sentence in enumerate(source.sentences)
        if len(sentence.split()) >= _MIN_WORDS
        and len(sentence) <= _MAX_CHARACTERS
        and not (_CHATTER.search(sentence) or is_chatter(sentence))
    }
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def key_sentences(source: QuotablePost, query_words: frozenset[str], limit: int) -> list[str]:
    """In the post's order. One of them says what to change, if any does."""
    ranked = ranked_sentences(source, query_words)
    # A post that fits in the summary whole loses only its weakest sentences.
    threshold = _STRONG_SCORE if len(source.sentences) > limit else _WEAK_SCORE
    strong = [position for position, score in ranked.items() if score >= threshold]
    chosen = strong[:limit] or list(ranked)[:1]
    fixes = [position for position in strong if advises(source.sentences[position])]
    if fixes and not set(fixes).intersection(chosen):
        chosen[-1] = fixes[0]
    return [source.sentences[position] for position in sorted(chosen)]


def is_chatter(text: str) -> bool:
    """Whether all of it is a greeting, thanks, or a remark on the post itself."""
    return _SAYS_NOTHING.fullmatch(text.strip("*# ")) is not None


def advises(sentence: str) -> bool:
    return _FIX.search(sentence) is not None


def explains(source: QuotablePost, query_words: frozenset[str]) -> bool:
    """Whether some sentence explains the fix even without the post's code."""
    return any(
        score > _STRONG_SCORE + 1 for score in ranked_sentences(source, query_words).values()
    )


def _score(sentence: str, position: int, query_words: frozenset[str]) -> float:
    sentence_words = words(sentence)
    # A sentence that starts or ends at a code block depends on code that may not be shown.
    dependent = _is_unfinished(sentence) + sentence[0].islower() / 2
    return (
        bool(_CAUSE.search(sentence))
        + 1.2 * advises(sentence)
        + 0.5 * bool(code_in(sentence))
        + min(len(query_words.intersection(sentence_words)), 6) / 6
        + 2 / (1 + position)
        - dependent * (0.8 + 1.5 * (len(sentence_words) < 9))
        - sentence.startswith(("(", "Note", "Please", "Also", "P.S", "PS", "By the way"))
    )


def _is_unfinished(sentence: str) -> bool:
    return sentence[-1] not in ".!)"


def completing_code(source: QuotablePost, sentence: str) -> str | None:
    """The block that a sentence such as "The fault is here:" runs into."""
    following = (code for at, code in source.code if at >= 0 and source.sentences[at] == sentence)
    return next(following, None) if _is_unfinished(sentence) else None


def key_code(source: QuotablePost, max_lines: int) -> str | None:
    """The block that holds the fix. Answers also quote the faulty line, and what it printed."""
    scores: list[float] = []
    for number, (position, code) in enumerate(source.code):
        lead = source.sentences[position] if position >= 0 else ""
        scores.append(
            advises(lead)
            + bool(_LEADS_TO_THE_FIX.search(lead))
            - 2.5 * bool(_SHOWS_THE_FAULT.search(lead))
            - 4 * bool(_OUTPUT.search(code))
            + (not source.sentences)
        )
        if number and _rewrites(source.code[number - 1], (position, code), lead):
            scores[-2:] = 0, max(*scores[-2:], 1)
    short = [at for at, (_, code) in enumerate(source.code) if code.count("\n") < max_lines]
    best = max(short, key=scores.__getitem__, default=None)
    return source.code[best][1] if best is not None and scores[best] > 0 else None


def _rewrites(before: tuple[int, str], after: tuple[int, str], lead: str) -> bool:
    """Whether `after` corrects `before`: similar code, with only a "should be" between them."""
    if after[0] != before[0] + 1 or len(lead.split()) >= _MIN_WORDS or _OFFERS_MORE.search(lead):
        return False
    old = set(words(before[1]))
    return len(old.intersection(words(after[1]))) > _REWRITE_OVERLAP * len(old)
