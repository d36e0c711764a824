"""rag run --report"""

import json
import logging
import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from rag.core.redaction import secrets_in, without_secrets
from rag.errors import RagError, first_line
from rag.results import Answer

log = logging.getLogger(__name__)

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Report:
    """Opened before the job starts, so a bad path costs no run and an old report cannot linger."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._answer = Answer()
        try:
            shared = _job_stream(path) if path else None
            self._file = shared or (_open_private(path) if path else None)
            self._is_own_file = bool(path and not shared and path.is_file())
        except OSError as error:
            raise self._cannot_write(error) from error

    def keep(self, answer: Answer) -> None:
        self._answer = answer

    def update(self, answer: Answer) -> None:
        """While the job runs, since SIGKILL may come next. A pipe gets only the last word."""
        self.keep(answer)
        if self._is_own_file:
            self.write()

    def write(self) -> None:
        if not self._file:
            return
        text = json.dumps(_redacted(self._answer), indent=2)
        try:
            if self._is_own_file:
                self._file.seek(0)
                self._file.truncate()
            print(text, file=self._file, flush=True)
        except OSError as error:
            raise self._cannot_write(error) from error

    def _cannot_write(self, error: OSError) -> RagError:
        return RagError(
            f"Cannot write {self._path}: {first_line(error)}. Give --report another path."
        )


def _job_stream(path: Path) -> TextIO | None:
    """The job's own log keeps its permissions and its content."""
    for stream in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream)):
                return os.fdopen(os.dup(stream), "w", encoding="utf-8")
    return None


def _open_private(path: Path) -> TextIO:
    """Pipes and devices keep their permissions."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        try:
            path.chmod(0o600)
        except OSError as error:
            # Some mounts have no permissions, and that must not cost the run.
            log.warning("Others may be able to read %s: %s.", path, first_line(error))
    return os.fdopen(descriptor, "w", encoding="utf-8")


def _redacted(answer: Answer) -> Any:
    """Home folders stay, so that paths and diffs can be used."""
    known = {secret for text in _strings(answer.to_dict()) for secret in secrets_in(text)}
    if (error := answer.error) and (message := without_secrets(error.message)) != error.message:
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
