"""The name that was meant, among those that exist."""

import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher, get_close_matches

_MOST_LISTED = 14
# One of these more makes a name mean something else: `can_generate` is not `generate`.
_TURNING = {"can", "is", "has", "no", "not", "num", "n", "get", "set", "reset", "max", "min"}
_SYNONYMS = {"dim": "size", "dims": "size", "n": "num", "nb": "num"}


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_LISTED]) + more or "nothing"


def nearest(name: str, candidates: list[str], cutoff: float = 0.8) -> str | None:
    """The real name that `name` is most likely a misspelling of."""
    public = [one for one in candidates if one != name and not one.startswith("_")]
    # Of `dataloader` and `DataLoader`, prefer the one whose first letter has the case of `name`.
    public.sort(key=lambda one: one[0].isupper() == name[0].isupper())
    folded = {_fold(one): one for one in public}
    close = get_close_matches(_fold(name), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def longer_form(name: str, candidates: list[str]) -> str | None:
    """The one candidate that ends as `name` does and has all its words: `lora_alpha`."""
    words = name.split("_")
    public = [one for one in candidates if not one.startswith("_")]
    longer = {one for one in public if {*words} < {*one.split("_")} and one.endswith(words[-1])}
    return longer.pop() if len(longer) == 1 else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "") + "_" * name.endswith("_")


def likely_rename(name: str, candidates: Iterable[str]) -> str | None:
    """The one name that is a respelling of `name`, or else a longer or shorter form of it."""
    # `conv3` is another layer than `conv2`.
    digits = re.findall(r"\d+", name)
    public = {one for one in candidates if one != name and _words(one) and one[0] != "_"}
    public = {one for one in public if re.findall(r"\d+", one) == digits and _words(name)}
    tests: list[Callable[[str, str], bool]] = [
        lambda one, other: _fold(one) == _fold(other),
        is_misspelling,
        _is_abbreviated,
        _is_synonym,
        _shares_words,
    ]
    for test in tests:
        if found := [one for one in public if test(name, one) or test(one, name)]:
            return found[0] if len(found) == 1 else None
    return None


def is_misspelling(name: str, real: str) -> bool:
    """Word by word, since `encoder_layers` is nearly `decoder_layers` as a whole."""
    ours, theirs = _words(name), _words(real)
    return _fold(name) == _fold(real) or (
        len(ours) == len(theirs) and all(map(_is_slip, ours, theirs))
    )


def _is_slip(word: str, other: str) -> bool:
    is_close = SequenceMatcher(None, word, other).ratio() >= 0.8 or sorted(word) == sorted(other)
    return word[0] == other[0] and is_close


def _is_abbreviated(short: str, long: str) -> bool:
    """`lr` for `learning_rate`, or `n_img` for `num_images`."""
    ours, theirs = _words(short), _words(long)
    if len(theirs) > 1 and short == "".join(word[0] for word in theirs):
        return True
    pairs = zip(ours, theirs, strict=False)
    is_inside = all(re.match(".*".join(word), full) for word, full in pairs)
    return len(ours) == len(theirs) and is_inside and len(short) > 2


def _is_synonym(name: str, other: str) -> bool:
    ours, theirs = ([_SYNONYMS.get(word, word) for word in _words(each)] for each in (name, other))
    return len(ours) > 1 and ours == theirs


def _shares_words(short: str, long: str) -> bool:
    """`mask` for `attention_mask`, or a name of four words with another last word."""
    ours, theirs = _words(short), _words(long)
    if len(ours) == len(theirs):
        return len(ours) > 3 and ours[:-1] == theirs[:-1]
    is_longer = len(theirs) == len(ours) + 1 and {*ours} < {*theirs}
    return len(short) > 3 and is_longer and not ({*theirs} - {*ours}) & _TURNING


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name[:100])]
