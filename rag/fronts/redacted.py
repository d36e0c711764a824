"""An answer as JSON without its secrets, for whatever is stored or handed on."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from rag.core.redaction import secrets_in, without_secrets
from rag.results import Answer

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


def redacted(answer: Answer, known: Collection[str] = ()) -> Any:
    """Home folders stay, so that paths and diffs can be used."""
    known = {*known, *(each for text in _strings(answer.to_dict()) for each in secrets_in(text))}
    if (error := answer.error) and (
        message := without_secrets(error.message, known)
    ) != error.message:
        from rag.tracebacks.signatures import signature_of

        # Masking and cutting may have left a part of the secret, which nothing would recognise.
        answer = replace(answer, error=replace(error, signature=signature_of(message)))
    return _cleaned(answer.to_dict(), known)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _cleaned(value: Any, known: Collection[str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(each, known, name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(each, known) for each in value]
    if not isinstance(value, str):
        return value
    cleaned = without_secrets(value, known)
    if key != "diff" or cleaned == value:
        return cleaned
    # A diff with a placeholder would not apply, or would write the placeholder into the source.
    bare = "".join(_without_context(value))
    return bare if without_secrets(bare, known) == bare else None


def _without_context(diff: str) -> Iterator[str]:
    for part in re.split(r"(?m)^(?=@@ |--- .*\n\+\+\+ )", diff):
        if not (hunk := _HUNK.match(part)):
            yield part
            continue
        old, new = map(int, hunk.groups())
        runs = re.findall(r"(?m)^ .*\n(?:\\.*\n)?|(?:^[-+\\].*\n)+", part)
        for run in runs:
            removed, added = (len(re.findall(rf"(?m)^[ {sign}]", run)) for sign in "-+")
            if not run.startswith(" "):
                # An empty range is numbered by the line before it.
                yield f"@@ -{old - (not removed)},{removed} +{new - (not added)},{added} @@\n{run}"
            old, new = old + removed, new + added
