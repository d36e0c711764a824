"""The causes that notes know: the team's and the built-in ones."""

import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rag.core.findings import Basis, Fault, Finding
from rag.diagnosis.rank import shortlist
from rag.errors import first_line
from rag.evidence.failure import Failure
from rag.results import Edit
from rag.retrieval.notes.similar_notes import similar_notes
from rag.rules.builtin import builtin_note
from rag.rules.edits import Wrapping
from rag.rules.judging import judge
from rag.rules.matching import matching_notes
from rag.rules.notes import Note
from rag.rules.team.agreement import in_doubt

log = logging.getLogger(__name__)


def noted_causes(failure: Failure, team: Sequence[Note] = ()) -> Iterator[Finding]:
    """From the notes that hold the failure's message, or a warning that came before it."""
    is_answered = False
    for match in matching_notes(failure.paste, team):
        try:
            facts = {**failure.facts, **match.values}
            findings = judge(match.note, facts, failure.sources, partial(_wrapped, failure))
        except Exception as error:
            log.warning(
                "The note %s failed, so its causes are missing (%s: %s).",
                match.note.id,
                type(error).__name__,
                first_line(error),
            )
            log.debug("Where it failed:", exc_info=True)
            continue
        if match.doubt:
            findings = [in_doubt(each, match.doubt) for each in shortlist(findings)[:1]]
        elif not match.is_failure:
            findings = [replace(each, basis=Basis.EARLIER_MESSAGE) for each in findings]
        elif match.note.is_builtin:
            # Notes that match more of the message come first. A later one counts only if proved.
            findings = [each for each in findings if each.proved or not is_answered]
            is_answered = is_answered or bool(findings)
            findings = [_for_its_owner(each, failure) for each in findings]
        yield from (_at_its_source(each, failure) for each in findings)


def _for_its_owner(finding: Finding, failure: Failure) -> Finding:
    """Advice on code, where none of the code is the user's."""
    error, cause = failure.paste.error, finding.cause
    if not error or any(frame.is_editable for frame in error.frames) or failure.sources:
        return finding
    neutral = {"", "torch", *sys.stdlib_module_names}
    owners = [frame.package for frame in error.frames if frame.package not in neutral]
    if not owners or finding.fault is not Fault.CODE:
        return finding
    aside = (
        f"No line of this traceback is yours. If this code is in {owners[-1]}, do not edit it: "
        "check the input and settings that you gave it, then look for a release that mends it."
    )
    return replace(finding, cause=replace(cause, advice=f"{cause.advice}\n\n{aside}"))


def _at_its_source(finding: Finding, failure: Failure) -> Finding:
    if not finding.cause.change:
        return finding
    from rag.diagnosis.origin.lifting import lifted

    return replace(finding, cause=lifted(finding.cause, failure))


def _wrapped(failure: Failure, wrapping: Wrapping) -> list[Edit | None]:
    from rag.diagnosis.origin.wrapping import wrapped

    return wrapped(failure, wrapping)


def similar_note(failure: Failure) -> Iterator[Finding]:
    """From a note whose wording is nearly the failure's message."""
    for similar in similar_notes(failure.paste, 1, only_high=True):
        for finding in judge(builtin_note(similar.id), failure.facts):
            yield replace(finding, basis=Basis.SIMILAR_NOTE)
