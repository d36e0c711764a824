"""Which sources give different causes, and what tells those apart."""

import re
from collections.abc import Sequence

from rag.analysis.extraction import explains, key_sentences
from rag.analysis.quotable import QuotablePost, has_prompt_injection
from rag.analysis.sentences import code_in, contains_code
from rag.embedding.base import Embedder

_MAX_CAUSES = 3
_SAME_CAUSE_COSINE = 0.55
# A library's class or function, as opposed to one asker's variable.
_API = re.compile(r"\b(?:torch|nn|F|np|transforms)(?:\.[A-Za-z_]\w*)+|\b(?:[A-Z][a-z]+){2,}\b")
_TOO_COMMON = re.compile(
    r"Tensor$|tensor$|Error$|PyTorch|Module$|Backward$|^torch\.(?:nn|Size|rand\w*|zeros|ones)$"
)


def distinct_causes(
    sources: Sequence[QuotablePost], query_words: frozenset[str], embedder: Embedder | None
) -> list[QuotablePost]:
    """The best source for each cause."""
    if len(sources) < 2 or embedder is None:
        return list(sources[:1])
    gists = [" ".join(key_sentences(source, query_words, 2)) for source in sources]
    vectors, kept = embedder.embed(gists, "passage"), [0]
    for at in range(1, len(sources)):
        if (
            explains(sources[at], query_words)
            and (vectors[kept] @ vectors[at]).max() < _SAME_CAUSE_COSINE
        ):
            kept.append(at)
    return [sources[at] for at in kept[:_MAX_CAUSES]]


def heading(source: QuotablePost, causes: Sequence[QuotablePost], paste: str) -> str | None:
    """The line above a cause: a warning if the match is weak, or how to tell it from the rest."""
    if source.result.confidence != "high":
        return "From a related thread, whose cause may not be yours:"
    if len(causes) == 1:
        return None
    lead = "The likeliest cause" if source is causes[0] else "Another cause"
    others = " ".join(other.text for other in causes if other is not source)
    names = [
        name
        for sentence in source.sentences
        for name in _API.findall(" ".join(code_in(sentence)))
        if not _TOO_COMMON.search(name) and not contains_code(others, name.rpartition(".")[2])
    ]
    for name in names:
        if contains_code(paste, name.rpartition(".")[2]):
            return f"{lead}, which involves `{name}`, as your paste does:"
    if names:
        return f"{lead}, to check if your code involves `{names[0]}`:"
    title = source.result.title
    if has_prompt_injection(title) or code_in(title) or "://" in title:
        return f"{lead}, to check against your code:"
    return f"{lead}, if your case is like “{title}”:"
