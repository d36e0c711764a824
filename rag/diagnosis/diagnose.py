"""Asks every diagnoser about a failure. A diagnoser is a function from a `Failure` to findings."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from rag.core.findings import Basis, Finding
from rag.diagnosis.cells import cell_causes, unset_name
from rag.diagnosis.guard import guard_or_message
from rag.diagnosis.moved import moved_package
from rag.diagnosis.nan_loss import nan_loss
from rag.diagnosis.notes import noted_causes, similar_note
from rag.diagnosis.rank import is_needed, ranked
from rag.diagnosis.ranks import rank_causes
from rag.diagnosis.remedies import with_command
from rag.diagnosis.stalls import stall_causes
from rag.diagnosis.symptoms import symptom_causes
from rag.diagnosis.versions import api_change, related_conflicts, unknown_api_change
from rag.errors import first_line
from rag.evidence.failure import Failure
from rag.rules.notes import Note

log = logging.getLogger(__name__)

Diagnoser = Callable[[Failure], Iterable[Finding]]


def _watched_causes(failure: Failure) -> Iterable[Finding]:
    if not failure.inspection.get("watched"):
        return []
    from rag.diagnosis.watched import watched_causes

    return watched_causes(failure)


_DIAGNOSERS: list[Diagnoser] = [
    api_change,
    related_conflicts,
    rank_causes,
    cell_causes,
    _watched_causes,
    moved_package,
    stall_causes,
    nan_loss,
]


def diagnose(failure: Failure, team: Sequence[Note] = ()) -> list[Finding]:
    """The findings that take no search of threads, best first."""
    found = consult(partial(noted_causes, team=team), failure)
    for diagnoser in _DIAGNOSERS:
        found += consult(diagnoser, failure)
    if failure.sources:
        from rag.diagnosis.origin.causes import traced_causes, with_origins

        found = with_origins(failure, found, consult(traced_causes, failure))
    last_resorts: dict[Basis, Diagnoser] = {
        Basis.STATED: guard_or_message,
        Basis.VERSION_GUESS: unknown_api_change,
        Basis.GUESS: unset_name,
        Basis.SYMPTOM: partial(symptom_causes, team=team),
        Basis.SIMILAR_NOTE: similar_note,
    }
    for basis, diagnoser in last_resorts.items():
        if is_needed(basis, found):
            found += consult(diagnoser, failure)
    if failure.sources and not found:
        from rag.diagnosis.origin.causes import where_made

        found = consult(where_made, failure)
    return ranked(found)


def consult(diagnoser: Diagnoser, failure: Failure) -> list[Finding]:
    """A bug in one diagnoser must not cost the user what the others know."""
    try:
        found = diagnoser(failure)
        return [replace(each, cause=with_command(each.cause, failure.setup)) for each in found]
    except Exception as error:
        log.warning(
            "A bug in rag stopped one of its checks, so a cause may be missing (%s: %s: %s).",
            getattr(diagnoser, "func", diagnoser).__name__,
            type(error).__name__,
            first_line(error),
        )
        log.debug("Where it failed:", exc_info=True)
        return []
