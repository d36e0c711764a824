"""Reads what `--report` wrote. The file may have come from anyone."""

import json
from dataclasses import replace

from rag.core.patterns import lazy
from rag.core.records import from_json, misfits
from rag.core.text import printable
from rag.errors import RagError
from rag.results import Answer

MOST_REPORT_BYTES = 20_000_000
# What a chat or an editor puts around it.
_WRAPPING = lazy(r"\A\s*(?:```|//).*\n|```\s*\Z")
_OPENING = lazy(
    r'\s*\{\s*"error"\s*:\s*'
    # The error's message comes before its signature, and may hold braces.
    r'(?:null\s*,\s*"confidence"|\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*?"signature")'
)
_COPY_AGAIN = "Copy it again, or write a new one with `rag run --report FILE -- COMMAND`."


def opens_as_report(text: str) -> bool:
    return _OPENING.match(text[:100_000]) is not None


def saved_answer(text: str) -> Answer | None:
    """None if the text does not claim to be a report."""
    text = _WRAPPING.sub("", text)
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        if opens_as_report(text):
            raise RagError(f"The report is cut short or damaged. {_COPY_AGAIN}") from None
        return None
    if not (isinstance(fields, dict) and {"error", "causes"} <= fields.keys()):
        return None
    if where := next(misfits(Answer, fields), None):
        raise RagError(f"The report is damaged at `{printable(where[1:80])}`. {_COPY_AGAIN}")
    try:
        answer = from_json(Answer, _printable(fields))
    except RecursionError:
        return None
    known = {each.id for each in answer.results}
    causes = [
        replace(cause, threads=[name for name in cause.threads if name in known])
        for cause in answer.causes
    ]
    return replace(answer, causes=causes)


def saved_failure(text: str) -> Answer | None:
    answer = saved_answer(text)
    if answer and not (answer.error or answer.causes or answer.observed or answer.ranks):
        raise RagError("The report holds no failure: rag found nothing wrong with that job.")
    return answer


def _printable(value: object) -> object:
    if isinstance(value, dict):
        return {printable(name): _printable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_printable, value))
    return printable(value) if isinstance(value, str) else value
