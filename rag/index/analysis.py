"""One thread to everything that is derived from it."""

from collections.abc import Iterator, Sequence

from rag.config import Coverage
from rag.document import Document
from rag.embedding.base import Embedder
from rag.index.chunking import chunks
from rag.index.passages import calls, opening
from rag.index.records import Analysis, Evidence, Link, Part, Passage, StatedError
from rag.index.resolution import Resolution, resolve
from rag.results import Card, Reply
from rag.sources.cleaning import clean
from rag.sources.links import link_key
from rag.threads import Post, Thread
from rag.tracebacks import Paste, mask, parse

_QUESTION_ERRORS = 3
_REPLY_ERRORS = 3
_QUESTION_TOKENS = 96
_FIX_TOKENS = 64
# Room for the special tokens and a model's prefix.
_RESERVED_TOKENS = 16
_MESSAGE_CHARACTERS = 400
_GIST_CHARACTERS = 600
_POINTER_WORDS = 25


def analyse(thread: Thread, embedder: Embedder, coverage: Coverage) -> Analysis:
    documents = [clean(post) for post in thread.posts]
    texts = [document.plain() for document in documents]
    resolution = resolve(thread, documents)
    question = parse(texts[0])
    errors = _stated_errors(thread, documents[0], question, texts[1:])
    fix = resolution.fix
    title = mask(thread.title)
    prose = question.prose if thread.kind != "builtin" else documents[-1].prose()

    passages = [Passage(Part.TITLE, title)]
    passages += [
        Passage(Part.ERROR if error.in_question else Part.REPLY_ERROR, error.signature)
        for error in errors
    ]
    if start := opening(prose, _QUESTION_TOKENS, embedder):
        passages.append(Passage(Part.QUESTION, f"{title}. {start}"))
    if fix and (start := opening(documents[fix].prose(), _FIX_TOKENS, embedder)):
        passages.append(Passage(Part.FIX, start))
    if coverage == "all":
        passages += every_chunk(documents, embedder)

    return Analysis(
        card=_card(thread, documents, resolution),
        evidence=Evidence(
            title=title,
            errors=errors,
            calls=calls(question.error),
            question_likes=thread.posts[0].likes,
            fix_likes=thread.posts[fix].likes if fix is not None else 0,
            replies=len(thread.posts) - 1,
        ),
        passages=list(dict.fromkeys(passages)),
        keywords={
            "title": thread.title,
            "errors": "\n".join([title, *(error.signature for error in errors)]),
            "question": f"{thread.title}\n{prose}",
            "thread": "\n".join([thread.title, *thread.tags, *texts]),
        },
        addresses=_addresses([thread.url, *(post.url for post in thread.posts)]) | {thread.id},
        links={
            Link(address, in_reply=position > 0)
            for position, document in enumerate(documents)
            for address in _addresses(document.links)
        },
        gist=f"{thread.title}\n{prose[:_GIST_CHARACTERS]}",
        pointer=_pointer(thread, documents[fix]) if fix else None,
    )


def reply(post: Post, document: Document) -> Reply:
    return Reply(post.url, post.author, document.markdown(), post.created_at)


def _card(thread: Thread, documents: Sequence[Document], resolution: Resolution) -> Card:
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


def _stated_errors(
    thread: Thread, first: Document, question: Paste, replies: Sequence[str]
) -> list[StatedError]:
    if thread.kind == "thread":
        asked = [*question.errors[:_QUESTION_ERRORS], *parse(thread.title).errors[:1]]
    else:
        # A note lists the errors that it is about, each of which counts.
        blocks = [block.text for block in first.blocks if block.kind == "code"]
        asked = [error for text in (*blocks, thread.title) if (error := parse(text).error)]
        asked += question.errors
    quoted = [error for text in replies if (error := parse(text).error)][:_REPLY_ERRORS]
    distinct: dict[str, StatedError] = {}
    for in_question, errors in ((True, asked), (False, quoted)):
        for error in errors:
            message = error.message[:_MESSAGE_CHARACTERS]
            stated = StatedError(error.type, error.signature, message, in_question)
            distinct.setdefault(error.signature, stated)
    return [error for error in distinct.values() if error.signature]


def every_chunk(documents: Sequence[Document], embedder: Embedder) -> Iterator[Passage]:
    budget = embedder.spec.max_tokens - _RESERVED_TOKENS
    for document in documents:
        own = (block for block in document.blocks if block.kind != "quote")
        yield from (
            Passage(Part.OTHER, text) for text in chunks(own, budget, embedder.count_tokens)
        )


def _addresses(urls: Sequence[str | None]) -> set[str]:
    return {key for url in urls if url and (key := link_key(url))}


def _pointer(thread: Thread, fix: Document) -> str | None:
    if any(block.kind == "code" for block in fix.blocks):
        return None
    own = link_key(thread.url or "")
    elsewhere = [link for link in fix.links if link_key(link) != own]
    is_brief = len(fix.prose().split()) <= _POINTER_WORDS
    return elsewhere[0] if is_brief and len(_addresses(elsewhere)) == 1 else None
