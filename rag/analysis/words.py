"""Text to the stemmed words that threads and queries are compared by."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tantivy import TextAnalyzer

# A word, or the consecutive words of a phrase.
Term = str | tuple[str, ...]


def words(text: str) -> list[str]:
    return analyzer().analyze(text)


@lru_cache(maxsize=2048)
def word_set(text: str) -> frozenset[str]:
    """For a text that one question after another is compared with."""
    return frozenset(words(text))


@cache
def analyzer() -> "TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(40))
        .filter(Filter.lowercase())
        .filter(Filter.stemmer("english"))
        .build()
    )
