"""The notes that ship with rag. A question reads their wordings, and parses only what matches."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rag.rules.notes import Note, read_note

_FOLDER = Path(__file__).parents[1] / "notes"
# Our front matter is one plain or JSON-quoted value a line, so starting needs no YAML parser.
_FIELD = re.compile(r"^(\w+): (.+)$", re.MULTILINE)
_WORDING = re.compile(r'^  - (".*")$', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Listing:
    id: str
    path: Path
    title: str
    errors: tuple[str, ...]
    symptoms: tuple[str, ...]
    # Its message, such as a warning, explains a failure that comes later in the log.
    anywhere: bool
    generic: bool
    # Where its message was found in the library's own code.
    source: str | None
    body: str


def note_files() -> list[Path]:
    return sorted(_FOLDER.glob("*/*.md"), key=str)


@cache
def listings() -> dict[str, Listing]:
    return {each.id: each for each in map(_listing, note_files())}


@cache
def builtin_note(note_id: str) -> Note:
    listed = listings()[note_id]
    fields = {"title": listed.title, "errors": listed.errors, "generic": listed.generic}
    return read_note(note_id, fields, listed.body)


def _listing(path: Path) -> Listing:
    _, header, body = path.read_text(encoding="utf-8").split("---\n", 2)
    fields = {
        key: json.loads(text) if text[0] == '"' else text for key, text in _FIELD.findall(header)
    }
    # `symptoms` is the last field.
    errors, _, symptoms = (
        tuple(json.loads(f"[{','.join(_WORDING.findall(part))}]"))
        for part in header.partition("\nsymptoms:")
    )
    flags = "anywhere" in fields, "generic" in fields
    name, title = f"builtin/{path.stem}", fields["title"]
    return Listing(name, path, title, errors, symptoms, *flags, fields.get("source"), body)
