"""The built-in notes on a paste. They are the results when there is no index of threads."""

from collections.abc import Sequence
from functools import cache

from rag.core.cards import as_result
from rag.core.findings import Basis, Finding
from rag.results import Card, Result
from rag.retrieval.notes.similar_notes import SimilarNote, similar_notes
from rag.rules.builtin import builtin_note
from rag.rules.pages import note_card
from rag.tracebacks import Paste


def related_notes(paste: Paste, findings: Sequence[Finding], k: int) -> list[SimilarNote]:
    """Those that hold the message or the symptom, or else those that share most of its words."""
    bases = (Basis.NOTE, Basis.GENERIC_NOTE, Basis.SYMPTOM)
    worded = [each for each in findings if each.basis in bases]
    if not worded:
        return [] if findings and findings[0].is_sure else similar_notes(paste, k)
    # A generic note may be about another program's failure, unless it is proved.
    specific = [each for each in worded if each.basis is Basis.NOTE or each.is_sure]
    is_sure = bool(specific) or (paste.error is not None and paste.error.kind == "crash")
    ids = dict.fromkeys(str(each.cause.note) for each in specific or worded)
    return [
        SimilarNote(note_id, 1.0, "high" if is_sure and at == 0 else "low")
        for at, note_id in enumerate(list(ids)[:k])
    ]


def note_results(paste: Paste, findings: Sequence[Finding], k: int) -> list[Result]:
    return [
        as_result(
            _builtin_card(each.id),
            score=round(each.score, 4),
            confidence=each.confidence,
            explain={"same_error": round(each.score, 4)},
        )
        for each in related_notes(paste, findings, k)
        if each.confidence != "none"
    ]


@cache
def _builtin_card(note_id: str) -> Card:
    return note_card(builtin_note(note_id))
