"""Reads what `--report` wrote. The file may have come from anyone."""

import json
import re

from rag.core.text import printable
from rag.errors import RagError
from rag.results import Answer

MOST_REPORT_BYTES = 20_000_000
# What a chat or an editor puts around it.
_WRAPPING = re.compile(r"\A\s*(?:```|//).*\n|```\s*\Z")
_OPENING = re.compile(r'\s*\{\s*"error"\s*:\s*(?:null\s*,\s*"confidence"|\{[^{}]*"signature")')
_COPY_AGAIN = "Copy it again, or write a new one with `rag run --report FILE -- COMMAND`."


def opens_as_report(text: str) -> bool:
    return _OPENING.match(text[:100_000]) is not None


def saved_answer(text: str) -> Answer | None:
    """None if the text does not claim to be a report."""
    from pydantic import TypeAdapter, ValidationError  # Only the extras bring it.

    text = _WRAPPING.sub("", text)
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        if opens_as_report(text):
            raise RagError(f"The report is cut short or damaged. {_COPY_AGAIN}") from None
        return None
    if not (isinstance(fields, dict) and {"error", "causes"} <= fields.keys()):
        return None
    try:
        return TypeAdapter(Answer).validate_python(_printable(fields))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))[:80]
        raise RagError(f"The report is damaged at `{printable(where)}`. {_COPY_AGAIN}") from None
    except RecursionError:
        return None


def _printable(value: object) -> object:
    if isinstance(value, dict):
        return {printable(name): _printable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_printable, value))
    return printable(value) if isinstance(value, str) else value
