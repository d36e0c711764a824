"""An error and its fix, saved as a note."""

import json
import os
import re
from contextlib import suppress
from datetime import date
from itertools import count
from pathlib import Path

from rag.core.redaction import PLACEHOLDER, without_secrets_or_homes
from rag.core.text import printable
from rag.errors import RagError, first_line
from rag.results import UnderstoodError
from rag.rules.team.last_error import forget_last, last_file
from rag.rules.team.team_notes import add_folder, own_folder
from rag.tracebacks import Error

_LONGEST_WORDING, _LONGEST_TITLE, _NAME_WORDS = 300, 100, 8


def wording_of(error: Error | UnderstoodError) -> str:
    """The first line, and the next if the first only announces it."""
    first, *rest = without_secrets_or_homes(error.message).splitlines() or [""]
    message = " ".join([first, *rest[: first.endswith(":")]])
    if len(message) > _LONGEST_WORDING:
        message = message[:_LONGEST_WORDING].rpartition(" ")[0] or message[:_LONGEST_WORDING]
    return printable(": ".join(filter(None, (error.type, message))))


def keep_last(error: UnderstoodError | None) -> None:
    """For `rag remember`. A home that cannot be written must not cost an answer."""
    forget_last()
    if error:
        with suppress(OSError):
            last_file().parent.mkdir(parents=True, exist_ok=True)
            _create(last_file(), wording_of(error), 0o600)


def last_wording() -> str:
    with suppress(FileNotFoundError):
        if wording := last_file().read_text(encoding="utf-8", errors="replace").strip():
            return wording
    raise RagError(
        "There is no error to remember: the last `rag ask` or `rag run` showed none. "
        "Give it as text, through a pipe or with --file."
    )


def save_note(wording: str, fix: str, folder: Path | None) -> Path:
    """Never replaces a file. `wording` and `fix` must hold no secret."""
    title = wording if len(wording) <= _LONGEST_TITLE else f"{wording[:_LONGEST_TITLE]}…"
    # JSON's strings are YAML's too.
    quoted = [
        json.dumps(text, ensure_ascii=False) for text in (title, wording.replace("{{", "{ {"))
    ]
    text = (
        f"---\ntitle: {quoted[0]}\ndate: {date.today()}\nerrors:\n  - {quoted[1]}\n---\n"
        f"{printable(fix).strip()}\n"
    )
    # Only whole words, so that no part of an id or of an unrecognised key names the file.
    words = re.findall(r"\b[a-z]{2,}\b", wording.replace(PLACEHOLDER, " ").lower())
    stem = "-".join(words[:_NAME_WORDS])[:80] or "error"
    place = Path(os.path.abspath(os.path.expanduser(folder))) if folder else own_folder()  # noqa: PTH100, PTH111
    try:
        place.mkdir(parents=True, exist_ok=True)
        if folder:
            add_folder(place)
        for number in count(1):
            path = place / (f"{stem}.md" if number == 1 else f"{stem}-{number}.md")
            with suppress(FileExistsError):
                _create(path, text, 0o666)
                break
    except OSError as error:
        raise RagError(
            f"Cannot write to {error.filename or place}: {first_line(error)}. "
            "Check its free space and permissions, or choose another with --to or RAG_HOME."
        ) from error
    return path


def _create(path: Path, text: str, mode: int) -> None:
    """A new file with all of the text, or no file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
    except BaseException:
        path.unlink()
        raise
