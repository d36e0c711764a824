"""Causes of a missing module, name, attribute or keyword, from what each release changed."""

from rag.diagnosis.api.attributes import attribute_cause
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import read_missing
from rag.diagnosis.api.keywords import keyword_cause
from rag.diagnosis.api.names import name_cause
from rag.diagnosis.api.shadows import shadowing
from rag.evidence.failure import Failure
from rag.results import Cause
from rag.tracebacks import Error

_FINDERS = {
    "module": name_cause,
    "name": name_cause,
    "attribute": attribute_cause,
    "keyword": keyword_cause,
}


def api_cause(failure: Failure, error: Error) -> Cause | None:
    missing = read_missing(error)
    cause = shadowing(error, missing, failure.files)
    if cause or not missing:
        return cause
    return _FINDERS[missing.kind](missing, Context(failure, error, missing))
