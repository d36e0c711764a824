"""One thread to everything that is derived from it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rag.analysis.chunking import TokenCounter, chunks
from rag.analysis.dtypes import named_dtypes
from rag.analysis.issue_text import without_template
from rag.analysis.passages import error_text, error_words, opening
from rag.analysis.records import Analysis, ErrorStatement, OutgoingLink, Part, Passage
from rag.analysis.resolution import ThreadVerdict, duplicated_issue, is_automated, resolve
from rag.core.document import Document
from rag.core.settings import Coverage
from rag.core.threads import Post, Thread
from rag.results import Card, Reply
from rag.sources.cleaning import clean
from rag.sources.links import link_key
from rag.tracebacks import Error, Paste, mask, parse
from rag.tracebacks.error_lines import hints_at_error

_QUESTION_ERRORS = 3
_REPLY_ERRORS = 3
_QUESTION_TOKENS = 96
_FIX_TOKENS = 64
# Room for the special tokens and a model's prefix.
_RESERVED_TOKENS = 16
_POINTER_WORDS = 25
_REPORT_CHARACTERS = 20_000


def analyse(thread: Thread, counter: TokenCounter, coverage: Coverage) -> Analysis:
    shown = [clean(post) for post in thread.posts]
    resolution = resolve(thread, shown)
    documents = list(map(_searched, thread.posts, shown)) if thread.is_issue else shown
    texts = [document.plain() for document in documents]
    question = parse(texts[0])
    errors = _stated_errors(thread, documents[0], question)
    replies = filter(hints_at_error, texts[1:])
    quoted = _distinct(parse(text).error for text in replies)[:_REPLY_ERRORS]
    fix = resolution.fix
    title = mask(thread.title)
    prose = question.prose if thread.kind != "builtin" else documents[-1].prose()

    passages = [Passage(Part.TITLE, title)]
    passages += [Passage(Part.ERROR, error) for error in errors]
    passages += [Passage(Part.REPLY_ERROR, error) for error in quoted if error not in errors]
    if start := opening(prose, _QUESTION_TOKENS, counter):
        passages.append(Passage(Part.QUESTION, f"{title}. {start}"))
    answer = _first_answer(thread) if fix is None else fix
    if answer and (start := opening(documents[answer].prose(), _FIX_TOKENS, counter)):
        passages.append(Passage(Part.FIX, start))
    if coverage == "all":
        passages += every_chunk(documents, counter)

    return Analysis(
        card=_card(thread, shown, resolution),
        posts=1 + sum(bool(each.blocks) for each in documents[1:]),
        statements=[
            ErrorStatement(error_words(text), named_dtypes(text), at < len(errors), text)
            for at, text in enumerate([*errors, title])
        ],
        passages=list(dict.fromkeys(passages)),
        text="\n".join([thread.title, *thread.tags, *texts]),
        report=texts[0][:_REPORT_CHARACTERS] if errors else "",
        addresses=_addresses([thread.url, *(post.url for post in thread.posts)]) | {thread.id},
        links={
            OutgoingLink(address, in_reply=position > 0)
            for position, document in enumerate(documents)
            for address in _addresses(document.links)
        },
        pointer=_pointer(thread, shown[fix]) if fix else duplicated_issue(thread, shown),
    )


def reply(post: Post, document: Document) -> Reply:
    text = document.markdown()
    return Reply(post.url, post.author, text, post.created_at, post.author_url, post.license)


def _searched(post: Post, document: Document) -> Document:
    """A bot may open an issue, but its comments are the same under every one."""
    is_noise = post.number > 1 and is_automated(post, document)
    return Document(()) if is_noise else without_template(document)


def _first_answer(thread: Thread) -> int | None:
    """With no known fix, the first reply by someone else is the likeliest to name the remedy."""
    asker = thread.posts[0].author
    people = ((at, post) for at, post in enumerate(thread.posts) if post.role != "bot")
    others = (at for at, post in people if not asker or post.author != asker)
    return next(filter(None, others), None)


def _card(thread: Thread, documents: Sequence[Document], resolution: ThreadVerdict) -> Card:
    def at(position: int | None) -> Reply | None:
        return None if position is None else reply(thread.posts[position], documents[position])

    missing = Reply(thread.missing_fix_url, None, None) if thread.missing_fix_url else None
    return Card(
        id=thread.id,
        title=thread.title,
        url=thread.url,
        kind=thread.kind,
        status=resolution.status,
        created_at=thread.created_at or thread.posts[0].created_at,
        license=thread.license,
        fix=at(resolution.fix) or missing,
        correction=at(resolution.correction),
    )


def _stated_errors(thread: Thread, first: Document, question: Paste) -> list[str]:
    if thread.kind == "thread":
        return _distinct([*question.errors[:_QUESTION_ERRORS], parse(thread.title).error])
    # A note lists the errors that it is about, each of which counts.
    blocks = [block.text for block in first.blocks if block.kind == "code"]
    listed = [parse(text).error for text in (*_listed_errors(thread), *blocks, thread.title)]
    return _distinct([*listed, *question.errors])


def _listed_errors(note: Thread) -> list[str]:
    listed = note.front_matter.get("errors") or []
    return [re.sub(r"\{\{.*?\}\}", "0", each) for each in listed]


def _distinct(errors: Iterable[Error | None]) -> list[str]:
    texts = (error_text(error) for error in errors if error)
    return list(dict.fromkeys(filter(None, texts)))


def every_chunk(documents: Sequence[Document], counter: TokenCounter) -> Iterator[Passage]:
    budget = counter.spec.max_tokens - _RESERVED_TOKENS
    for document in documents:
        own = (block for block in document.blocks if block.kind != "quote")
        yield from (Passage(Part.OTHER, text) for text in chunks(own, budget, counter.count_tokens))


def _addresses(urls: Sequence[str | None]) -> set[str]:
    return {key for url in set(urls) if url and (key := link_key(url))}


def _pointer(thread: Thread, fix: Document) -> str | None:
    if any(block.kind == "code" for block in fix.blocks):
        return None
    own = link_key(thread.url or "")
    elsewhere = [link for link in fix.links if link_key(link) != own]
    is_brief = len(fix.prose().split()) <= _POINTER_WORDS
    return elsewhere[0] if is_brief and len(_addresses(elsewhere)) == 1 else None
