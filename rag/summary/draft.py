"""A summary's parts in their order: what the model wrote, and the sources' words for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rag.analysis.extraction import (
    advises,
    completing_code,
    key_code,
    key_sentences,
)
from rag.analysis.quotable import QuotablePost, source_of
from rag.analysis.sentences import contains_code
from rag.core.attribution import attribution
from rag.core.document import Block
from rag.results import Citation, SummaryPart
from rag.summary.causes import heading
from rag.summary.checking import has_foreign_details, keeps_details, repeats
from rag.summary.diagnosed import Diagnosed
from rag.summary.proof import proof_of
from rag.summary.writer import Writer

_FIRST_SENTENCES, _OTHER_SENTENCES = 3, 2
_FIRST_CODE_LINES, _OTHER_CODE_LINES = 14, 3
# Above these shares of content words, the model has said what a post or a diagnosis says.
_POST_COVERED, _ADVICE_COVERED = 0.4, 0.7
# Above this one it is the same sentence. A looser rewording may mean something else.
_SAME = 0.9


@dataclass(slots=True)
class Draft:
    paste: str
    query_words: frozenset[str]
    writer: Writer
    citations: list[Citation] = field(default_factory=list)
    # The labels of the causes on which the model wrote nothing that could be shown.
    quoted: list[int] = field(default_factory=list)

    def explanation(self, cause: Diagnosed, posts: Sequence[QuotablePost]) -> Iterator[SummaryPart]:
        """The cause, the change and the evidence, then a post in which that change worked."""
        label = self._label(cause.url, cause.id)
        proof = proof_of(cause, posts)
        lead = "Cause" if cause.cause.confidence == "high" else "Likely cause"
        yield SummaryPart("heading", f"{lead}: {cause.title}", label)
        post = proof.post if proof else None
        advice, by_post = list(cause.advice), []
        written: list[str] = []
        for sentence, source in self.writer.sentences(cause, post, _FIRST_SENTENCES):
            if source is not cause:
                by_post.append(sentence)
            elif not repeats(sentence, [cause.title], _SAME):
                # What the model skipped comes first, since later advice builds on it.
                reworded = (repeats(sentence, [each.text], _ADVICE_COVERED) for each in advice)
                skipped = next((at for at, found in enumerate(reworded) if found), 0)
                yield from _unsaid(advice[:skipped], written, label)
                del advice[:skipped]
                written.append(sentence)
                yield SummaryPart("llm", sentence, label)
        if not written and not by_post:
            self.quoted.append(label)
        yield from _unsaid(advice, written, label)
        facts = (fact for fact in cause.facts if not _is_said(fact, written))
        yield from (SummaryPart("quote", fact, label) for fact in facts)
        if proof:
            label = self._cite(proof.post)
            yield SummaryPart("heading", "Solved threads with such a fix:", label)
            yield from (self._written(sentence, label) for sentence in by_post)
            if not by_post:
                yield from self._excerpt(proof.post, proof.sentences, proof.code, label)
            yield from self._correction(proof.post)

    def from_posts(self, posts: Sequence[QuotablePost]) -> Iterator[SummaryPart]:
        """Where no note knows the error, each post is a cause."""
        for post in posts:
            first = post is posts[0]
            code = key_code(post, _FIRST_CODE_LINES if first else _OTHER_CODE_LINES)
            most = _FIRST_SENTENCES if first else _OTHER_SENTENCES
            quotes = key_sentences(post, self.query_words, most)
            if not quotes and not code:
                continue
            label = self._cite(post)
            if opening := heading(post, posts, self.paste):
                yield SummaryPart("heading", opening, label)
            written = []
            for sentence, _ in self.writer.sentences(None, post, len(quotes)):
                written.append(sentence)
                yield self._written(sentence, label)
            if not written:
                self.quoted.append(label)
            yield from self._excerpt(post, _quotes_to_add(quotes, written), code, label)
            yield from self._correction(post)

    def _label(self, url: str | None, source_id: str, credit: str | None = None) -> int:
        self.citations.append(Citation(len(self.citations) + 1, url, source_id, credit))
        return len(self.citations)

    def _cite(self, post: QuotablePost) -> int:
        credit = attribution(post.result, post.post, is_excerpt=True)
        return self._label(post.post.url, post.result.id, credit)

    def _written(self, sentence: str, label: int) -> SummaryPart:
        return SummaryPart("llm", sentence, label, has_foreign_details(sentence, self.paste))

    def _excerpt(
        self, source: QuotablePost, sentences: list[str], code: str | None, label: int
    ) -> Iterator[SummaryPart]:
        """The sentences, each with the short block that it runs into, and the key code once."""
        for sentence in sentences:
            block = completing_code(source, sentence)
            shown = block is not None and (block == code or block.count("\n") < _OTHER_CODE_LINES)
            if block and code and not shown:
                continue  # It would seem to lead into the wrong block.
            yield SummaryPart("quote", sentence, label, has_foreign_details(sentence, self.paste))
            if block and shown:
                yield self._code(block, label)
                code = None if block == code else code
        if code:
            yield self._code(code, label)

    def _code(self, block: str, label: int) -> SummaryPart:
        return SummaryPart("code", block, label, not contains_code(self.paste, block))

    def _correction(self, source: QuotablePost) -> Iterator[SummaryPart]:
        if source.result.correction:
            correction = source_of(source.result, source.result.correction)
            if correction.sentences:
                label = self._cite(correction)
                yield SummaryPart("heading", "The asker corrected this:", label)
                opening = correction.sentences[:_OTHER_SENTENCES]
                yield from self._excerpt(correction, opening, None, label)


def _quotes_to_add(quotes: list[str], written: list[str]) -> list[str]:
    """The post's own words fill in for what the checks took away, and for advice left out."""
    if not written:
        return quotes
    unsaid = [quote for quote in quotes if not repeats(quote, written, _POST_COVERED)]
    kept = unsaid[: max(min(len(quotes), _OTHER_SENTENCES) - len(written), 0)]
    if not any(map(advises, [*written, *kept])):
        kept += list(filter(advises, unsaid))[:1]
    return kept


def _unsaid(advice: Sequence[Block], written: Sequence[str], label: int) -> Iterator[SummaryPart]:
    """So that no part of the fix is lost, whatever the model does."""
    for block in advice:
        text = block.text
        if block.kind == "code":
            yield SummaryPart("code", text, label)
        elif text.endswith(":") or not _is_said(text, written):
            yield SummaryPart("quote", text, label)


def _is_said(sentence: str, written: Sequence[str]) -> bool:
    return repeats(sentence, written, _SAME) and keeps_details(sentence, written)
