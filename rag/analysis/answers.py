"""The part of a post that answers a plain question."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from rag.analysis.extraction import is_chatter
from rag.analysis.quotable import is_table, safe_blocks
from rag.analysis.words import words
from rag.core.document import IMAGE, Block, Document
from rag.core.patterns import lazy

_HEADING = lazy(r"#{1,6} [^\n]*")
_ENDED = lazy(r"[.!?]\W{0,3}\Z")
_IMPORT = lazy(r"^(?:from [\w.]+ )?import .*\n", re.MULTILINE)
# A link is worth its address only where its text says nothing, as "here" does.
_NAMED_LINK = lazy(
    r"(?<!!)\[(?![^\]]{0,40}\b(?:here|this|link|see)\b)([^\[\]\n]{1,200})\]"
    r"\(https?://(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}\)",
    re.IGNORECASE,
)
_LINKED_CODE = lazy(r"\[(`[^`\n]{1,200}`)\]\(https?://[^\s()]{1,2000}\)")
# It leans on what came before, so an excerpt cannot start with it.
_CONTINUES = lazy(
    r"(?-i:[a-z]+ )|(?:\d+[.)]|[-*]) |(?:and|but|so|then|now|also|or|this|that|these|which|it"
    r"|here|however|instead|otherwise|alternatively|finally|note|outputs?|results?)\b",
    re.IGNORECASE,
)
# With fewer words than this, a post's links are its answer.
_FEWEST_WORDS = 40
_FIRST_PASSAGE_LEAD = 2.0
_OMITTED = Block("prose", "…")


def answering_part(post: str, question: str, characters: int) -> str:
    """Passages of about this length, from the one nearest the question. Code is never cut."""
    passages = _passages(post)
    if not passages:
        return ""
    sizes = [sum(len(block.text) for block in each) for each in passages]
    start = _best(passages, question) if sum(sizes) > characters / 2 else 0
    end = start + 1
    # A short opening is no answer without what follows, however long that is.
    while end < len(passages) and (
        sum(sizes[start:end]) < characters / 4 or sum(sizes[start : end + 1]) <= characters
    ):
        end += 1
    blocks = [block for each in passages[start:end] for block in each]
    before, after = [_OMITTED] * (start > 0), [_OMITTED] * (end < len(passages))
    return Document((*before, *blocks, *after)).markdown()


def opening_of(post: str, characters: int) -> str:
    """The start of a post, for a glance. Its code may be cut, and loses its imports."""
    blocks = (
        replace(block, text=_IMPORT.sub("", block.text)) if block.kind == "code" else block
        for passage in _passages(post)
        for block in passage
    )
    text = Document(tuple(blocks)).markdown()
    return text if len(text) <= characters else f"{text[:characters].rpartition(' ')[0]} …"


def _passages(post: str) -> list[list[Block]]:
    """A paragraph stays with its heading, and with the code, list or quotation that it leads to."""
    passages: list[list[Block]] = []
    for block in _tidied(post):
        last = passages[-1][-1] if passages else None
        if last and (block.kind == "code" or (last.kind == "prose" and _leads_on(last, block))):
            passages[-1].append(block)
        elif not block.text.startswith(">"):  # On its own, a quotation repeats the question.
            passages.append([block])
    return passages


def _leads_on(paragraph: Block, following: Block) -> bool:
    text = paragraph.text.rstrip("* ")
    if following.text.startswith(">") and (text.startswith(">") or not _ENDED.search(text)):
        return True
    return text.endswith(":") or bool(_HEADING.fullmatch(text))


def _tidied(post: str) -> Iterator[Block]:
    keeps_links = len(post.split()) < _FEWEST_WORDS
    for block in safe_blocks(post):
        text = block.text.replace(IMAGE, "").strip()
        if block.kind == "code":
            yield block
        elif is_table(text):  # As prose, its rows would be wrapped or run together.
            yield Block("code", _NAMED_LINK.sub(r"\1", text), "text")
        elif re.search(r"\w", text) and not is_chatter(text):
            text = _LINKED_CODE.sub(r"\1", text)
            yield Block("prose", text if keeps_links else _NAMED_LINK.sub(r"\1", text))


def _best(passages: list[list[Block]], question: str) -> int:
    """A word counts for less the more passages have it. Most posts open with their point."""
    asked = set(words(question))
    shared = [asked.intersection(words(" ".join(b.text for b in each))) for each in passages]
    having = Counter(word for each in shared for word in each)
    scores = {
        at: sum(1 / having[word] for word in sorted(each) if len(word) > 3)
        + _FIRST_PASSAGE_LEAD * (at == 0)
        for at, each in enumerate(shared)
        if at == 0 or not _CONTINUES.match(passages[at][0].text)
    }
    return max(scores, key=scores.__getitem__)
