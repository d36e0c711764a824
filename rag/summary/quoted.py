"""A summary with no model. It adds what the answer's first screen leaves out."""

import re
from collections import Counter
from collections.abc import Sequence

from rag.analysis.answers import answering_part
from rag.analysis.extraction import completing_code, key_code, key_sentences
from rag.analysis.quotable import QuotablePost
from rag.analysis.sentences import code_in, contains_code, split
from rag.core.document import Block, Document, parse_markdown
from rag.results import Answer
from rag.summary.draft import Draft
from rag.summary.sources import CitedSource, builtin_cause, cause_source

_SENTENCES, _CODE_LINES, _MOST_NAMES = 2, 6, 3
_MOST_POSTS, _MOST_CODE_LINES = 4, 25
# In characters: the part of a post that answers, and how much of its start is quoted.
_PART, _FIRST_PASSAGE, _OTHER_PASSAGE = 1200, 550, 120
_EXAMPLE = re.compile(r"^```diff\n(.*?)\n```", re.MULTILINE | re.DOTALL)
_CALLED = re.compile(r"(?<=\.)[a-z_]\w{2,}(?!\.?\w)")


def add_cause(draft: Draft, answer: Answer) -> None:
    """The first cause and its first step, and its note's example if there is no exact change."""
    cause = answer.causes[0]
    source = cause_source(cause, answer, cause.advice)
    lead = "Cause" if cause.confidence == "high" else "Likely cause"
    draft.add("heading", f"{lead}: {cause.title}", source)
    for piece in source.pieces[: 2 if source.text.partition("\n")[0].endswith(":") else 1]:
        draft.add("code" if piece in source.code else "quote", piece, source)
    known = None if cause.change else builtin_cause(cause)
    if known and (example := _EXAMPLE.search(known.examples)):
        draft.add("heading", "The change, in a small example of that cause:", source)
        draft.add("code", example[1], source)


def add_threads(draft: Draft, sources: Sequence[CitedSource], asked: frozenset[str]) -> None:
    """What the threads agree on, and then the gist of each, side by side."""
    _add_agreement(draft, sources)
    question = draft.paste.prose.partition("\n")[0]
    for at, source in enumerate(sources[:_MOST_POSTS]):
        assert source.post
        if draft.paste.error:
            pieces = _gist_of_fix(source.post, asked)
        else:
            pieces = _passage(source.post, question, _OTHER_PASSAGE if at else _FIRST_PASSAGE)
        if pieces:
            draft.add("heading", f"{source.heading}:", source)
        for piece in pieces:
            draft.add("code" if piece.kind == "code" else "quote", piece.text, source)


def _gist_of_fix(post: QuotablePost, asked: frozenset[str]) -> list[Block]:
    code = key_code(post, _CODE_LINES)
    sentences = key_sentences(post, asked, _SENTENCES) or post.sentences[:1]
    # A sentence that runs into another block would seem to lead into this one.
    sentences = [each for each in sentences if completing_code(post, each) in (None, code)]
    return [Block("prose", each) for each in sentences] + ([Block("code", code)] if code else [])


def _passage(post: QuotablePost, question: str, characters: int) -> list[Block]:
    """Sentences picked from all over an explanation make no sense, so these run on."""
    kept: list[Block] = []
    for block in parse_markdown(answering_part(post.text, question, _PART)).blocks:
        if block.kind == "code":
            if block.text.count("\n") < _MOST_CODE_LINES:
                kept.append(block)
            elif kept and kept[-1].kind == "prose" and kept[-1].text.endswith(":"):
                kept[-1] = Block("prose", f"{kept[-1].text[:-1]} (the code is in the thread).")
            continue
        for paragraph in Document((block,)).prose().split("\n\n"):
            room, said = characters - sum(len(each.text) for each in kept), ""
            for sentence in split(paragraph):
                if len(said) < room and sentence != "…":
                    said = f"{said} {sentence}".lstrip()
            if room <= 0:
                return kept
            kept += [Block("prose", said)] * bool(said)
    return kept


def _add_agreement(draft: Draft, sources: Sequence[CitedSource]) -> None:
    """Only names in prose count: example code is full of calls that are beside the point."""
    current = {s.id: s for s in sources if s.post and not s.post.result.outdated}.values()
    named = {s: _CALLED.findall(" ".join(code_in(" ".join(s.sentences)))) for s in current}
    counts = Counter(name for names in named.values() for name in dict.fromkeys(names))
    shared = [
        name
        for name, count in counts.most_common()
        if count > max(len(named) / 2, 1) and not contains_code(draft.paste.text, name)
    ]
    for name in shared[:_MOST_NAMES]:
        first = next(source for source, names in named.items() if name in names)
        draft.add("heading", f"{counts[name]} of {len(named)} threads mention `{name}`.", first)
