"""The words of an error that may be shown to a website."""

import builtins
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rag.core.cache import cached
from rag.core.patterns import lazy
from rag.core.redaction import PLACEHOLDER, without_secrets
from rag.environment.api_changes import LIBRARIES, libraries_defining, table
from rag.environment.repositories import BY_MODULE
from rag.rules.builtin import listings
from rag.rules.wordings import with_blanks

# The quotes around an address stay, or what is quoted after it would pass for plain words.
_UNQUOTED = r"(?:[^\s'\"]|(?<=\w)'(?=\w))*"
_ADDRESS = lazy(rf"{_UNQUOTED}[/\\@]{_UNQUOTED}")
_QUOTED_OR_WORD = lazy(r"(?<!\w)'([^']*)'|\"([^\"]*)\"|([A-Za-z]\w+(?:'t)?)")
# A name with an underscore or an inner capital. A plain word may be anybody's.
_API_NAME = lazy(r"\w*(?:[^\W_]_|[a-z0-9][A-Z]|[A-Z]{2}[a-z])\w*", re.ASCII)
_WORD = lazy(r"[A-Za-z]\w+(?:'t)?")
_CODE = lazy(r"```.*?```|`[^`\n]*`", re.DOTALL)
# A word such as `Encoder`, which is a class unless it opens a sentence.
_CAPITALISED = lazy(r"[A-Z][a-z]+")
_SENTENCE_END = lazy(r"(?:^|[.:!?] )\W*$")
_USED_AS_CODE = lazy(r"\.\w|\((?!s\))")
_MASKS = {"PATH", "KEY", "KEYS", "URL"}
_MOST_WORDS = 14


class _Vocabulary(NamedTuple):
    """The words of the notes."""

    messages: frozenset[str]
    # Adjacent in a message.
    pairs: frozenset[tuple[str, ...]]
    # In lower case, and with no underscore or digit.
    prose: frozenset[str]


def public_words(kind: str | None, signature: str, libraries: Sequence[str] = ()) -> list[str]:
    """Even a signature holds class names and model ids, so only words that we know get through.

    Those are the words of the notes' messages and prose, and in quotes only the names in a
    library's API. The attributes and arguments of `libraries` count too.
    """
    message = _ADDRESS.sub(" ", without_secrets(signature).replace(PLACEHOLDER, " "))
    text = f"{(kind or '').rpartition('.')[2]}: {message}"
    words = []
    for found in _QUOTED_OR_WORD.finditer(text):
        word = found[1] or found[2] or found[3] or ""
        if (found[3] and _is_known(found)) or _is_api_name(word, libraries):
            words.append(word)
    return [word for word in words if word not in _MASKS][:_MOST_WORDS]


def _is_known(found: re.Match[str]) -> bool:
    """The notes' code has classes such as `Net` and `MyDataset`, and so has the user's."""
    word, before = found[0], found.string[: found.start()]
    is_code = bool(_USED_AS_CODE.match(found.string, found.end()))
    if word in vars(builtins) or (word in _vocabulary().prose and not is_code):
        return True
    if _CAPITALISED.fullmatch(word) and (is_code or not _SENTENCE_END.search(before)):
        return (*_WORD.findall(before)[-1:], word) in _vocabulary().pairs
    return word in _vocabulary().messages


def _is_api_name(word: str, libraries: Sequence[str]) -> bool:
    if word in BY_MODULE:
        return True
    if not _API_NAME.fullmatch(word):
        return False
    tables = (table(each) for each in libraries if each in LIBRARIES)
    return bool(libraries_defining(word)) or any(each.has_word(word) for each in tables)


@cache
def _vocabulary() -> _Vocabulary:
    return _Vocabulary._make(cached("notes-vocabulary", lambda: tuple(_read_vocabulary())))


def _read_vocabulary() -> _Vocabulary:
    notes = listings().values()
    messages = [_WORD.findall(with_blanks(wording)) for each in notes for wording in each.errors]
    words = frozenset(word for message in messages for word in message)
    text = " ".join([*(_CODE.sub(" ", each.body) for each in notes), *words]).lower()
    return _Vocabulary(
        messages=words,
        pairs=frozenset(pair for message in messages for pair in pairwise(message)),
        prose=frozenset(re.findall(r"\b[a-z]{2,}(?:'t)?\b", text)),
    )
