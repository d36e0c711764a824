"""The keyword index. Queries are built from terms, never parsed, so a paste has no syntax."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from rag.analysis.words import Term, analyzer

KEYWORDS_FOLDER = "keywords"
_TEXT = "text"
_ANALYZER_NAME = "rag"
_MOST_REPEATS = 4
_CACHED_WORDS = 20_000
_WRITER_BYTES = 128_000_000
ENGINE = "tantivy index format " + re.sub(r".*index_format ", "", getattr(tantivy, "__version__"))  # noqa: B009


def write_keywords(folder: Path, documents: Iterable[tuple[int, int, str]]) -> None:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("row", indexed=True, fast=True)
    builder.add_unsigned_field("status", indexed=True)
    builder.add_text_field(_TEXT, tokenizer_name=_ANALYZER_NAME, index_option="position")
    folder.mkdir()
    try:
        index = tantivy.Index(builder.build(), str(folder))
        index.config_reader("manual")
        index.register_tokenizer(_ANALYZER_NAME, analyzer())
        writer = index.writer(_WRITER_BYTES, num_threads=1)
        for row, status, text in documents:
            document = tantivy.Document()
            document.add_unsigned("row", row)
            document.add_unsigned("status", status)
            document.add_text(_TEXT, text)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
    except ValueError as error:  # How tantivy reports a full disk.
        raise OSError(str(error)) from error


@contextmanager
def _lockable(folder: Path) -> Iterator[Path]:
    """tantivy writes a lock file even to read, so a read-only index is opened through links."""
    lock = folder / ".tantivy-meta.lock"
    if os.access(lock if lock.exists() else folder, os.W_OK):
        yield folder
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="rag-", ignore_cleanup_errors=True) as name:
        for path in folder.iterdir():
            if path.suffix != ".lock":
                Path(name, path.name).symlink_to(path.absolute())
        yield Path(name)


class _ByWord(dict[str, float]):
    """A question weighs ten thousand words, and this takes half the time of `lru_cache`."""

    def __init__(self, measure: Callable[[str], float]) -> None:
        self._measure = measure

    def __missing__(self, word: str) -> float:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        value = self[word] = self._measure(word)
        return value


class Keywords:
    def __init__(self, folder: Path) -> None:
        with _lockable(folder) as place:
            index = tantivy.Index.open(str(place))
            index.config_reader("manual")
            self._schema = index.schema
            self._searcher = index.searcher()
        self._frequency = _ByWord(partial(self._searcher.doc_freq, _TEXT)).__getitem__
        self.rarity = _ByWord(self._rarity).__getitem__

    def __len__(self) -> int:
        return self._searcher.num_docs

    def top_terms(self, text_words: Iterable[str], limit: int) -> dict[str, float]:
        """A text's words with the highest TF-IDF, each with its capped term frequency."""
        counts = Counter(filter(self._frequency, text_words))
        weights = {word: float(min(count, _MOST_REPEATS)) for word, count in counts.items()}
        best = sorted(weights, key=lambda word: -weights[word] * self.rarity(word))[:limit]
        return {word: weights[word] for word in best}

    def query(self, terms: Iterable[Term]) -> Query:
        return Query.boolean_query([(Occur.Should, self._term(term)) for term in terms])

    def weighted_query(self, weights: Mapping[str, float]) -> Query:
        boosted = (Query.boost_query(self._term(word), weight) for word, weight in weights.items())
        return Query.boolean_query([(Occur.Should, query) for query in boosted])

    def with_status(self, least: int) -> Query | None:
        return self._any_of("status", range(least, 3)) if least else None

    def among(self, rows: Sequence[int]) -> Query:
        return self._any_of("row", rows)

    def search(self, query: Query, limit: int, within: Query | None = None) -> dict[int, float]:
        """The best rows with their BM25 scores, best first."""
        if within is not None:
            unscored = Query.const_score_query(within, 0.0)
            query = Query.boolean_query([(Occur.Must, unscored), (Occur.Must, query)])
        hits = self._searcher.search(query, limit, count=False).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        return {int(row or 0): score for row, (score, _) in zip(rows, hits, strict=True)}

    def _any_of(self, field: str, values: Iterable[int]) -> Query:
        # Quicker than a term set, which compiles an automaton at each use.
        terms = (Query.term_query(self._schema, field, value, "basic") for value in values)
        return Query.boolean_query([(Occur.Should, term) for term in terms])

    def _rarity(self, word: str) -> float:
        """BM25's inverse document frequency."""
        having = self._frequency(word)
        return math.log(1 + (self._searcher.num_docs - having + 0.5) / (having + 0.5))

    def _term(self, term: Term) -> Query:
        if isinstance(term, str):
            return Query.term_query(self._schema, _TEXT, term, "freq")
        return Query.phrase_query(self._schema, _TEXT, list(term))
