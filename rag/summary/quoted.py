"""A summary with no model. It adds what the answer's first screen leaves out."""

import re
from collections import Counter
from collections.abc import Sequence

from rag.analysis.extraction import completing_code, key_code, key_sentences
from rag.analysis.sentences import code_in, contains_code
from rag.results import Answer
from rag.summary.draft import Draft
from rag.summary.sources import CitedSource, builtin_cause, cause_source

_SENTENCES, _CODE_LINES, _MOST_NAMES = 2, 6, 3
_MOST_POSTS, _EXAMPLE_LINES = 4, 12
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
    for source in sources[:_MOST_POSTS]:
        post = source.post
        assert post
        if draft.paste.error:
            code = key_code(post, _CODE_LINES)
            sentences = key_sentences(post, asked, _SENTENCES) or source.sentences[:1]
        else:
            best = [source.pieces[at] for at in source.best]
            short = (each for each in best if each.count("\n") < _EXAMPLE_LINES)
            code = next((each for each in short if each in source.code), None)
            sentences = [each for each in best if each not in source.code]
        # A sentence that runs into another block would seem to lead into this one.
        sentences = [s for s in sentences if completing_code(post, s) in (None, code)]
        # Where a question is answered in code, one sentence is enough to lead into it.
        most = 1 if code and not draft.paste.error else _SENTENCES
        sentences = sorted(sentences[:most], key=source.pieces.index)
        if sentences or code:
            draft.add("heading", f"{source.heading}:", source)
        for sentence in sentences:
            draft.add("quote", sentence, source)
        if code:
            draft.add("code", code, source)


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
