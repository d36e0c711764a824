"""Causes of a missing module, name, attribute or keyword, from what each release changed."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rag.diagnosis.api.attributes import attribute_cause
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import find_caller, read_missing
from rag.diagnosis.api.keywords import keyword_cause
from rag.diagnosis.api.names import name_cause
from rag.diagnosis.api.shadows import shadowing
from rag.environment.setup import Setup
from rag.results import Cause, Environment
from rag.tracebacks import Error

_FINDERS = {
    "module": name_cause,
    "name": name_cause,
    "attribute": attribute_cause,
    "keyword": keyword_cause,
}


def api_causes(
    error: Error,
    environment: Environment | None,
    files: Sequence[Path] = (),
    setup: Callable[[], Setup] | None = None,
) -> list[Cause]:
    """`files` are the user's source files, which may be read and whose folders may be listed."""
    missing = read_missing(error)
    cause = shadowing(error, missing, files)
    if missing and not cause:
        setup = setup or (lambda: Setup.pasted(environment))
        context = Context(error, find_caller(error, missing), environment, files, setup)
        cause = _FINDERS[missing.kind](missing, context)
    return [cause] if cause else []
