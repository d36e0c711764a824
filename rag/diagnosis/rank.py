"""The order of the causes, and which of them an answer shows. Nothing else decides either."""

from collections.abc import Sequence
from dataclasses import replace

from rag.core.findings import Basis, Finding
from rag.results import Cause, Origin

MOST_CAUSES = 3
_GENERAL_CHECK = "Make this change and run again: if nothing changes, undo it."

_SURE, _OPEN = True, False
# Best first. A sure finding has high confidence, and an open one has low.
# Within a row, findings keep the order of their diagnosers.
_ORDER = [
    {(Basis.TEAM_NOTE, _SURE), (Basis.SEARCHED_TEAM_NOTE, _SURE)},
    {(Basis.TEAM_NOTE, _OPEN)},
    {(Basis.RANKS, _SURE), (Basis.RANKS, _OPEN)},
    # A note would explain code that the user has changed since.
    {(Basis.CELLS, _SURE), (Basis.CELLS, _OPEN)},
    # A note knows what the value should be, and this knows why it is not.
    {(Basis.TRACE, _SURE)},
    {(Basis.NOTE, _SURE), (Basis.API_CHANGE, _SURE)},
    {(Basis.RULE, _SURE), (Basis.WATCH, _SURE)},
    {(Basis.CONFLICT, _OPEN)},
    {(Basis.EARLIER_MESSAGE, _OPEN)},
    {(Basis.NOTE, _OPEN), (Basis.API_CHANGE, _OPEN)},
    {(Basis.TRACE, _OPEN)},
    {(Basis.GENERIC_NOTE, _SURE)},
    {(Basis.RULE, _OPEN), (Basis.WATCH, _OPEN)},
    {(Basis.STATED, _OPEN)},
    {(Basis.THREAD, _SURE)},
    {(Basis.GENERIC_NOTE, _OPEN), (Basis.VERSION_GUESS, _OPEN), (Basis.GUESS, _OPEN)},
    {(Basis.SIMILAR_NOTE, _OPEN), (Basis.SYMPTOM, _OPEN)},
    {(Basis.SEARCHED_TEAM_NOTE, _OPEN), (Basis.THREAD, _OPEN)},
]
# A sure finding whose basis has no _SURE entry above is lowered to an open one.
_STANDING = {kind: standing for standing, row in enumerate(_ORDER) for kind in row}

# A last resort, and the findings that make it needless.
_REPLACED_BY = {
    Basis.STATED: {Basis.NOTE},
    Basis.VERSION_GUESS: set(Basis) - {Basis.TEAM_NOTE},
    Basis.GUESS: set(Basis) - {Basis.TEAM_NOTE},
    Basis.SYMPTOM: set(Basis) - {Basis.EARLIER_MESSAGE},
    Basis.SIMILAR_NOTE: {Basis.NOTE, Basis.GENERIC_NOTE, Basis.SYMPTOM},
}

_ORIGINS: dict[Basis, Origin] = {
    Basis.TEAM_NOTE: "team",
    Basis.SEARCHED_TEAM_NOTE: "team",
    Basis.NOTE: "note",
    Basis.GENERIC_NOTE: "note",
    Basis.EARLIER_MESSAGE: "note",
    Basis.SIMILAR_NOTE: "note",
    Basis.SYMPTOM: "note",
    Basis.API_CHANGE: "versions",
    Basis.VERSION_GUESS: "versions",
    Basis.CONFLICT: "versions",
    Basis.RULE: "rule",
    Basis.TRACE: "rule",
    Basis.GUESS: "rule",
    Basis.CELLS: "rule",
    Basis.RANKS: "rule",
    Basis.WATCH: "watch",
    Basis.STATED: "rule",
    Basis.THREAD: "thread",
}


def is_needed(last_resort: Basis, found: Sequence[Finding]) -> bool:
    is_settled = any(each.is_sure for each in shortlist(found))
    return not is_settled and not any(each.basis in _REPLACED_BY[last_resort] for each in found)


def outranks_threads(finding: Finding) -> bool:
    """Whether no thread that a search may find can come before it."""
    return _STANDING[finding.basis, finding.is_sure] < _STANDING[Basis.THREAD, _SURE]


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """Best first. The causes of one note stay together, the likeliest leading."""
    findings = [
        each if (each.basis, each.is_sure) in _STANDING else _doubted(each) for each in findings
    ]
    first_seen: dict[str, int] = {}

    def order(finding: Finding) -> tuple[int, int, bool, float]:
        source = first_seen.setdefault(finding.cause.note or finding.cause.key, len(first_seen))
        return _STANDING[finding.basis, finding.is_sure], source, not finding.proved, -finding.odds

    return sorted(findings, key=order)


def shortlist(findings: Sequence[Finding]) -> list[Finding]:
    """A sure cause stands alone. Otherwise each of the best comes with a way to check it."""
    best = ranked(findings)
    return best[:1] if best and best[0].is_sure else list(map(_doubted, best[:MOST_CAUSES]))


def shown_causes(findings: Sequence[Finding]) -> list[Cause]:
    return [replace(each.cause, origin=_ORIGINS[each.basis]) for each in shortlist(findings)]


def more_causes(findings: Sequence[Finding]) -> list[str]:
    """The keys of what else the first note among the shown causes leaves possible."""
    shown = shortlist(findings)
    possible = next((each.possible for each in shown if each.possible), ())
    return [key for key in possible if all(key != each.cause.key for each in shown)]


def _doubted(finding: Finding) -> Finding:
    check = finding.cause.check or _GENERAL_CHECK
    return replace(finding, cause=replace(finding.cause, confidence="low", check=check))
