"""Messages that look alike and are different errors."""

from rag.core.patterns import lazy

_TOKEN = lazy(r"'[^'\s]+'|\w+(?:\.\w+)*")
_IDENTIFIER = lazy(r"'.*|.*_.*|.*[a-z][A-Z].*|\d+|0x\w+")
# The user's own class, which says nothing about the error.
_OWN_NAME = lazy(r"'\w+'(?= object)|(?<=state_dict for )\w+|\w+\.(?=\w+\(\))")
# What a name was looked for in.
_SUBJECT = lazy(r"(?:has no attribute|import name|module named|keyword argument) '?([\w.]+)")
_MOSTLY_THE_SAME = 0.5
# In a message of so few words, each one matters.
_SHORT = 6


def is_near_miss(ours: str, theirs: str) -> bool:
    """Whether one signature has another identifier or error code in the place of the other's."""
    from difflib import SequenceMatcher

    if (one := _SUBJECT.search(ours)) and (other := _SUBJECT.search(theirs)):
        return one[1].rstrip(".") != other[1].rstrip(".")
    first, second = (_TOKEN.findall(_OWN_NAME.sub("", text)) for text in (ours, theirs))
    plain = [[token.strip("'").lower() for token in tokens] for tokens in (first, second)]
    aligned = SequenceMatcher(None, plain[0], plain[1], autojunk=False)
    if aligned.ratio() < _MOSTLY_THE_SAME:
        return False
    return any(
        (len(first) <= _SHORT and len(second) <= _SHORT and i2 - i1 == j2 - j1 and i1 > 0)
        or (_names_something(first[i1:i2]) and _names_something(second[j1:j2]))
        for change, i1, i2, j1, j2 in aligned.get_opcodes()
        if change == "replace"
    )


def _names_something(tokens: list[str]) -> bool:
    return len(tokens) <= 2 and any(map(_IDENTIFIER.fullmatch, tokens))
