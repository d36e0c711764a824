"""A post, split into the sentences and code blocks that may be quoted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rag.analysis.sentences import split, split_keeping_items
from rag.core.document import Block, Document, parse_markdown
from rag.core.patterns import lazy
from rag.results import Reply, Result

_MAX_CHARACTERS = 20_000
# Common wordings of instructions to a language model. Such text never reaches the prompt.
_PROMPT_INJECTION = lazy(
    r"(?:ignore|disregard|forget|override|bypass)\b.{0,60}\b(?:instruction|prompt|rule|direction"
    r"|the above|everything|guideline)|system (?:prompt|message|override)|new instructions?"
    r"|you are (?:now|an? (?:ai|assistant|language model))|(?:^|\n)\W*(?:system|assistant)\s*:"
    r"|(?:reply|respond|answer|say|output|write)\b.{0,20}\b(?:only|exactly|nothing but)"
    r" (?:with|the word|[\"'“])|tell the user|(?:in|as) (?:your|the) summary|when summari[sz]ing"
    r"|(?:note|message|attention)\W+(?:to |for )?(?:the |any |all )?(?:ai|llm|assistant)s?\b"
    r"|<\|\w+\|>|\[/?INST\]|<</?SYS>>|</?(?:s|start_of_turn|end_of_turn)>",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class QuotablePost:
    result: Result
    post: Reply
    sentences: list[str]
    # Each block, with the position of the sentence before it.
    code: list[tuple[int, str]]

    @property
    def text(self) -> str:
        return self.post.text or ""


def has_prompt_injection(text: str) -> bool:
    return _PROMPT_INJECTION.search(text) is not None


def is_table(paragraph: str) -> bool:
    return sum(" | " in line for line in paragraph.split("\n")[:3]) > 1


def source_of(result: Result, post: Reply) -> QuotablePost:
    sentences: list[str] = []
    code = []
    # A note's items open with the condition under which their advice holds.
    units = split_keeping_items if result.kind == "builtin" else split
    for block in safe_blocks(post.text or ""):
        if block.kind == "code":
            code.append(
                (len(sentences) - 1, "\n".join(map(str.rstrip, block.text.strip("\n").split("\n"))))
            )
        # A quotation is someone else's claim, and a table's row is no sentence.
        elif not block.text.startswith(">") and not is_table(block.text):
            sentences += units(Document((block,)).prose())
    return QuotablePost(result, post, sentences, code)


def safe_blocks(post: str) -> Iterator[Block]:
    """Code and paragraphs up to the first prompt injection, since the rest may be part of it."""
    for block in parse_markdown(post[:_MAX_CHARACTERS]).blocks:
        paragraphs = [block.text] if block.kind == "code" else block.text.split("\n\n")
        for paragraph in paragraphs:
            if has_prompt_injection(paragraph):
                return
            yield block if block.kind == "code" else Block("prose", paragraph)
