"""The keyword index. Queries are built from terms, never parsed, so a paste has no syntax."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import tantivy
from tantivy import Filter, Occur, Query

KEYWORDS_FOLDER = "keywords"
FIELDS = ("title", "errors", "question", "thread", "referrals")
# The fields that phrases are looked for in.
_WITH_POSITIONS = {"thread"}
_ANALYZER_NAME = "rag"
_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(40))
    .filter(Filter.lowercase())
    .filter(Filter.stemmer("english"))
    .build()
)
_WRITER_BYTES = 256_000_000
ENGINE = "tantivy index format " + re.sub(r".*index_format ", "", getattr(tantivy, "__version__"))  # noqa: B009

# A word, or the consecutive words of a phrase.
Term = str | tuple[str, ...]


def words(text: str) -> list[str]:
    return _ANALYZER.analyze(text)


def write_keywords(folder: Path, documents: Iterable[tuple[int, int, dict[str, str]]]) -> None:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("row", indexed=True, fast=True)
    builder.add_unsigned_field("level", indexed=True)
    for field in FIELDS:
        option = "position" if field in _WITH_POSITIONS else "freq"
        builder.add_text_field(field, tokenizer_name=_ANALYZER_NAME, index_option=option)
    folder.mkdir()
    try:
        index = tantivy.Index(builder.build(), str(folder))
        index.config_reader("manual")
        index.register_tokenizer(_ANALYZER_NAME, _ANALYZER)
        writer = index.writer(_WRITER_BYTES, num_threads=1)
        for row, level, fields in documents:
            document = tantivy.Document()
            document.add_unsigned("row", row)
            document.add_unsigned("level", level)
            for field, text in fields.items():
                document.add_text(field, text)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
    except ValueError as error:  # How tantivy reports a full disk.
        raise OSError(str(error)) from error


class Keywords:
    def __init__(self, folder: Path) -> None:
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")
        self._schema = index.schema
        self._searcher = index.searcher()

    def frequency(self, word: str, field: str = "thread") -> int:
        return self._searcher.doc_freq(field, word)

    def rarity(self, word: str, field: str = "thread") -> float:
        """BM25's inverse document frequency."""
        having = self.frequency(word, field)
        return math.log(1 + (self._searcher.num_docs - having + 0.5) / (having + 0.5))

    def query(self, field: str, terms: Iterable[Term]) -> Query:
        return Query.boolean_query([(Occur.Should, self._term(field, term)) for term in terms])

    def with_level(self, least: int) -> Query | None:
        return Query.term_set_query(self._schema, "level", range(least, 3)) if least else None

    def among(self, rows: Sequence[int]) -> Query:
        return Query.term_set_query(self._schema, "row", rows)

    def search(self, query: Query, limit: int, within: Query | None = None) -> dict[int, float]:
        """The best rows with their BM25 scores, best first."""
        if within is not None:
            unscored = Query.const_score_query(within, 0.0)
            query = Query.boolean_query([(Occur.Must, unscored), (Occur.Must, query)])
        hits = self._searcher.search(query, limit, count=False).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        return {int(row or 0): score for row, (score, _) in zip(rows, hits, strict=True)}

    def _term(self, field: str, term: Term) -> Query:
        if isinstance(term, str):
            return Query.term_query(self._schema, field, term, "freq")
        return Query.phrase_query(self._schema, field, list(term))
