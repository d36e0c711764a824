"""Decides by code whether a model's sentence may be shown. Its own citation proves nothing."""

import re
from collections.abc import Sequence

from rag.analysis.quotable import has_prompt_injection
from rag.analysis.sentences import code_in
from rag.analysis.words import words
from rag.core.guards import risks
from rag.summary.names import api_names, has_code, spelt_as_in
from rag.summary.reply import unmarked

_STOP_WORDS = frozenset(
    words(
        "a an the this that these those it its is are was were be been being to of in on for with "
        "by as at from and or but so then which when if you your we i they their there here has "
        "have had do does can could should would will may might need must also just user answer "
        "error cause because due fix solution issue problem use make sure suggests says s t not "
        "source thread post while whereas however instead disagree agree recommend outdated like "
        "function method example following pytorch ensure alternatively additionally another "
        "approach way option call shown mention best answer achieve allow help provide specific "
        "correct properly directly simply such both either other e g only most more common than "
        "rather own one two through whether otherwise don doesn isn exactly remember check "
        "probably note each all any into where what how why them keep found often usually "
        "typically want include instance particularly consider utilize ll"
    )
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|neither|nor|avoid)\b|n[’']t\b", re.I)
_CONTRAST = re.compile(r"\b(?:instead of|rather than)\b", re.I)
_BESIDE_THE_POINT = re.compile(
    r"(?:not|n[’']t) (?:directly )?(?:relevant|related|address|applicable)"
    r"|\b(?:more|further) (?:details|information)|^(?:Let me know|I hope|Hope|Feel free)"
)
_ADDRESS = re.compile(r"://|\bwww\.|\w\.(?:com|org|net|io|ai|dev)\b|\]\(")
_NUMBER = re.compile(r"(?<![A-Za-wyz_\d.])\d+(?:\.\d+)*")
_WORD = re.compile(r"^\w{4,}$")
_ARGUMENT = re.compile(r"[(,] ?([a-z_]\w*)(?=[,)])")
_LEAST_WORDS = 2
# The share of a sentence's content words that its sources must have. Less will do where both
# name the same function, since the rest then only says in other words what that does.
_SUPPORTED, _SUPPORTED_BY_NAME = 0.55, 0.33


def is_well_formed(sentence: str) -> bool:
    """Whole, with something to say, and with no address and no order to a model."""
    whole = sentence.endswith((".", "!")) and sentence.count("`") % 2 == 0
    unsafe = _ADDRESS.search(sentence) or has_prompt_injection(sentence)
    says_enough = len(content_words(unmarked(sentence))) >= _LEAST_WORDS
    return whole and says_enough and not unsafe and not _BESIDE_THE_POINT.search(sentence)


def support(claim: str, text: str) -> float:
    """The share of the claim's content words that the text has."""
    claimed = content_words(claim)
    return len(claimed & content_words(text)) / (len(claimed) or 1)


def is_supported(claim: str, text: str, question: str = "") -> bool:
    """An answer often begins by saying the question again, in words that no source has."""
    new = content_words(claim) - content_words(" ".join([question, *_variables(claim)]))
    share = len(new & content_words(text)) / (len(new) or 1)
    names = [name for name in names_in(claim) if not has_code(question, name)]
    is_named = names and all(has_code(text, name) for name in names)
    return max(share, support(claim, text)) >= (_SUPPORTED_BY_NAME if is_named else _SUPPORTED)


def names_in(sentence: str) -> list[str]:
    variables = _variables(sentence)
    codes = (code for code in code_in(sentence) if code not in variables)
    return [name for code in codes for name in api_names(code) or _WORD.findall(code)]


def adds_nothing(claim: str, source: str, paste: str) -> bool:
    """Whether its code and numbers are the source's or the user's, and so is any risky step."""
    known = f"{source}\n{paste}"
    codes = set(code_in(spelt_as_in(known, claim))) - _variables(claim)
    return (
        all(has_code(known, code) for code in codes)
        and set(_NUMBER.findall(claim)) <= set(_NUMBER.findall(known))
        and set(risks(claim)) <= set(risks(source))
    )


def reverses(claim: str, sentences: Sequence[str]) -> bool:
    """Whether it denies what the nearest sentence says, or says what that denies."""
    nearest = max(sentences, key=lambda each: support(claim, each), default="")
    shared = content_words(claim) & content_words(nearest)
    is_one_sided = bool(_NEGATION.search(claim)) != bool(_NEGATION.search(nearest))
    # "A instead of B" says what "A, not B" does.
    spared = _denied(nearest if _NEGATION.search(claim) else claim, _CONTRAST)
    return is_one_sided and bool(shared & (_denied(claim) | _denied(nearest)) - spared)


def has_other_numbers(text: str, paste: str) -> bool:
    return not {"0", "1", *_NUMBER.findall(paste)}.issuperset(_NUMBER.findall(text))


def content_words(text: str) -> frozenset[str]:
    return frozenset(words(text)) - _STOP_WORDS


def _variables(sentence: str) -> set[str]:
    """Those of its calls, which it may name as it likes and go on to explain."""
    return {name for code in code_in(sentence) for name in _ARGUMENT.findall(code)}


def _denied(text: str, negation: re.Pattern[str] = _NEGATION) -> set[str]:
    """The first content word after each negation."""
    rests = (words(text[found.end() :]) for found in negation.finditer(text))
    return {next((word for word in rest if word not in _STOP_WORDS), "") for rest in rests}
