"""The words of a post that make the same change as a diagnosed cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rag.analysis.extraction import advises, key_code, ranked_sentences
from rag.analysis.quotable import QuotablePost
from rag.analysis.sentences import code_in, contains_code
from rag.summary.checking import content_words
from rag.summary.diagnosed import Diagnosed

_CODE_LINES = 3
# The last part of a dotted name says what it is.
_NAME = re.compile(r"(?<![\w-])[A-Za-z_]\w{3,}(?![\w-]|\.\w)")
_ANY_FIX_HAS = {
    "torch",
    "model",
    "install",
    "import",
    "from",
    "with",
    "size",
    "True",
    "False",
    "None",
}
# Of the change's content words, for a sentence that has none of its names.
_SAME_CHANGE = 0.5


@dataclass(frozen=True, slots=True)
class Proof:
    post: QuotablePost
    sentences: list[str]
    code: str | None


def proof_of(cause: Diagnosed, posts: Sequence[QuotablePost]) -> Proof | None:
    """Threads are listed under a cause for shared words anywhere. A quotation needs more."""
    change = next((block.text for block in cause.advice if block.kind == "prose"), "")
    names = set(_NAME.findall(" ".join(code_in(change)))) - _ANY_FIX_HAS
    wanted = frozenset(content_words(change))

    def shared(text: str) -> float:
        return len(wanted.intersection(content_words(text))) / (len(wanted) or 1)

    def has_a_name(text: str) -> bool:
        return any(contains_code(text, name) for name in names)

    for post in posts:
        sentences = (post.sentences[at] for at in ranked_sentences(post, wanted))
        advice = filter(advises, sentences)
        if same := [each for each in advice if has_a_name(each) or shared(each) > _SAME_CHANGE]:
            return Proof(post, [max(same, key=shared)], None)
        code = key_code(post, _CODE_LINES)
        if code and has_a_name(code):
            return Proof(post, [], code)
    return None
