"""Whether a text complains of a note's symptom. docs/notes.md has the format."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from rag.analysis.words import words
from rag.core.patterns import lazy

_SENTENCE_END = lazy(r"[.?!]\s|\n")
_NOT = lazy(
    r"\b(?:(?:does|do|is|are|was|has|wo|did|ca)n['’]?t|never|no|cannot|barely|hardly|without)\b",
    re.IGNORECASE,
)
# It asks how to do something or what something is, and reports no trouble.
_ASKS_HOW = lazy(
    r"\bhow (?:to|do|does|can|could|should|would|much|many)\b|\b(?:way|want|need|like) to\b"
    r"|\bdifferences? between\b|^\W*(?:what|which|when) (?:is|are|does|do|should)\b"
    r"|^\W*(?:can|should|is it|is there|does|will)\b",
    re.IGNORECASE,
)
_ASKS_FOR_A_CURE = lazy(
    r"\b(?:fix|solve|resolve|debug|avoid|prevent|cause[sd]?|causing|why|wrong|deal with)\b",
    re.IGNORECASE,
)
_FILLERS = {"a", "an", "the", "my", "our", "is", "are", "be", "it", "i", "at", "of", "to"}
# The words of a symptom stand within so many words of each other.
_SPAN = 9
# How many words a "not" denies: two reach the verb in "does not seem to fall".
_DENIED = 2
_LONGEST_TEXT = 4000


def complaints(text: str) -> list[set[str]]:
    """The words and pairs of words in each stretch of a sentence that may report trouble."""
    runs = []
    for sentence in _SENTENCE_END.split(text[:_LONGEST_TEXT]):
        if _ASKS_FOR_A_CURE.search(sentence) or not _ASKS_HOW.search(sentence):
            said = _words(sentence)
            marked = [
                f"not {word}" if "not" in said[max(at - _DENIED, 0) : at] else word
                for at, word in enumerate(said)
            ]
            for at in range(max(len(said) - _SPAN, 0) + 1):
                run = marked[at : at + _SPAN]
                runs.append({*run, *map(" ".join, pairwise(run))})
    return runs


def words_shown(symptoms: Iterable[str], runs: list[set[str]]) -> int:
    """How many words the fullest of these symptoms has that a run shows. 0 if none is shown."""
    shown = (
        len(needed)
        for needed, barred in map(_read, symptoms)
        if needed and any(all(run & each for each in needed) and not run & barred for run in runs)
    )
    return max(shown, default=0)


@cache
def _read(symptom: str) -> tuple[list[set[str]], set[str]]:
    """The choices of words that must be there, and the words that must not."""
    wanted, _, barred = symptom.partition(" unless ")
    needed, mark = [], ""
    for part in wanted.split():
        choice = {" ".join(_words(each)) for each in part.split("|")} - {""}
        if choice == {"not"}:
            mark = "not "
        elif choice:
            needed.append({mark + each for each in choice})
            mark = ""
    return needed, {mark + word for word in _words(barred) for mark in ("", "not ")}


def _words(text: str) -> list[str]:
    return [word for word in words(_NOT.sub("not", text)) if word not in _FILLERS]
