"""Causes of a missing name or a refused call.

The table of what each release changed is asked first, then the live object or function. If nothing
else explains the error, a guess says whose line it is.
"""

from rag.core.findings import Basis, Fault, Finding
from rag.diagnosis.api.attributes import attribute_cause
from rag.diagnosis.api.blame import Side
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import CALL_KINDS, Missing, read_missing
from rag.diagnosis.api.guesses import lookup_guess
from rag.diagnosis.api.keywords import keyword_cause
from rag.diagnosis.api.lookups import lookup_cause
from rag.diagnosis.api.modules import called_module
from rag.diagnosis.api.names import name_cause
from rag.diagnosis.api.overloads import overload_cause, overload_guess
from rag.diagnosis.api.shadows import shadowing
from rag.diagnosis.api.signatures import call_cause, call_guess
from rag.evidence.failure import Failure
from rag.results import Cause
from rag.tracebacks import Error

_TABLES = {
    "module": name_cause,
    "name": name_cause,
    "attribute": attribute_cause,
    "keyword": keyword_cause,
}
# What explains each kind of error without the table, and what guesses if that cannot.
_GENERAL = dict.fromkeys(CALL_KINDS, (call_cause, call_guess))
_GENERAL["overload"] = overload_cause, overload_guess
_GENERAL["uncallable"] = called_module, called_module
_LOOKUP = lookup_cause, lookup_guess
# The causes that a release explains, and what each makes of the package that lacks the name.
SIDES: dict[str, Side] = {
    "versions/api-removed": "too new",
    "versions/override-lacks-argument": "too old",
    "versions/api-added": "too old",
}
# The tables find these too, but no release mends them.
_SLIPS = {
    *("versions/misspelt-name", "versions/misspelt-argument", "versions/module-for-class"),
    *("versions/shadowed-package", "versions/package-hides-project"),
}


def api_findings(failure: Failure, error: Error) -> list[Finding]:
    known, seen = api_cause(failure, error), None
    if (missing := read_missing(error)) and not (known and known.confidence == "high"):
        explain, _ = _GENERAL.get(missing.kind, _LOOKUP)
        seen = explain(Context(failure, error, missing))
    # The table's spelling hints come from a release's source, and the probe's from the real thing.
    if seen and (
        not known or seen.confidence == "high" or ("misspelt" in known.key and not known.change)
    ):
        return [_finding(seen, Basis.API_CHANGE if _is_about_versions(seen) else Basis.RULE)]
    return [_finding(known, Basis.API_CHANGE)] if known else []


def api_cause(failure: Failure, error: Error) -> Cause | None:
    """From the table, unless a file of the user's hides the library."""
    missing = read_missing(error)
    cause = shadowing(error, missing, failure.files)
    return cause or (table_cause(Context(failure, error, missing)) if missing else None)


def table_cause(context: Context) -> Cause | None:
    find = _TABLES.get(context.missing.kind)
    return find(context.missing, context) if find else None


def guesses(failure: Failure, error: Error, missing: Missing) -> list[Finding]:
    _, guess = _GENERAL.get(missing.kind, _LOOKUP)
    if cause := guess(Context(failure, error, missing)):
        return [Finding(cause, Basis.VERSION_GUESS if _is_about_versions(cause) else Basis.GUESS)]
    return []


def _finding(cause: Cause, basis: Basis) -> Finding:
    """Any other name that is not there may be misspelt, or from another release."""
    if cause.key in _SLIPS and cause.confidence == "high":
        return Finding(cause, basis, fault=Fault.CODE)
    return Finding(cause, basis, fault=Fault.PACKAGES if cause.key in SIDES else None)


def _is_about_versions(cause: Cause) -> bool:
    return cause.key.startswith("versions/")
