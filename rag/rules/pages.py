"""A built-in note in the shapes that threads have, to be listed, shown and indexed."""

from rag.core.cards import as_thread
from rag.core.document import Block, Document
from rag.results import Card, Reply, ShownThread
from rag.rules.builtin import listings
from rag.rules.notes import KnownCause, Note
from rag.rules.templates import fill_text
from rag.rules.wordings import with_blanks


def note_text(note: Note) -> str:
    """Every cause, with no user's numbers in it."""
    if len(note.causes) == 1:
        parts = [fill_text(note.introduction, {}), note.causes[0].advice_for({})]
    else:
        parts = [fill_text(note.introduction, {}), *map(_cause_text, note.causes)]
    return "\n\n".join(filter(None, parts))


def note_card(note: Note) -> Card:
    return Card(
        id=note.id,
        title=note.title,
        url=None,
        kind="builtin",
        status="accepted",
        created_at=None,
        license=None,
        fix=Reply(None, None, note_text(note)),
    )


def note_page(note: Note) -> ShownThread:
    texts = [as_code_blocks([with_blanks(each) for each in note.errors]), note_text(note)]
    texts += filter(None, (_details(note, cause) for cause in note.causes))
    return as_thread(note_card(note), [Reply(None, None, text) for text in texts])


def as_code_blocks(wordings: list[str]) -> str:
    return Document(tuple(Block("code", wording, "text") for wording in wordings)).markdown()


def _cause_text(cause: KnownCause) -> str:
    return f"{cause.heading}. {cause.advice_for({})}"


def _details(note: Note, cause: KnownCause) -> str:
    checks = [f"To check: {fill_text(check, {})}" for check in cause.rules.texts["check"][-1:]]
    references = [f"See {url}" for url in [*cause.rules.texts["see"], *note.rules.texts["see"]]]
    source = listings()[note.id].source
    untested = "Not reproduced." + (f" Source of the message: {source}." if source else "")
    tested = [] if "Fails:" in cause.examples else [untested]
    return "\n\n".join(
        filter(None, [f"{cause.heading}.", *checks, cause.examples, *tested, *references])
    )
