"""The notes that ship with rag. A question reads their wordings, and parses only what matches."""

import json
import os
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rag.core.cache import cached
from rag.core.patterns import lazy
from rag.core.version import __version__
from rag.rules.notes import Note, read_note

# ruff: noqa: PTH123 (Every note is read at once, and `Path` would double the time.)
_FOLDER = str(Path(__file__).parents[1] / "notes")
# Our front matter is one plain or JSON-quoted value a line, so starting needs no YAML parser.
_FIELD = lazy(r"\n(\w+): (.+)")
_WORDING = lazy(r'\n  - (".*")')


class Listing(NamedTuple):
    id: str
    file: str
    title: str
    errors: tuple[str, ...]
    symptoms: tuple[str, ...]
    # Its message, such as a warning, explains a failure that comes later in the log.
    anywhere: bool
    generic: bool
    # Where its message was found in the library's own code.
    source: str | None
    body: str

    @property
    def path(self) -> Path:
        return Path(self.file)


def note_files() -> list[Path]:
    return list(map(Path, _files()))


@cache
def listings() -> dict[str, Listing]:
    rows = cached("notes", lambda: [tuple(_listing(file)) for file in _files()])
    return {each.id: each for each in map(Listing._make, rows)}


@cache
def edition() -> int:
    """Changes with a note or with the version, and is the same on every machine."""

    def checksum() -> int:
        notes = [each._replace(file="") for each in listings().values()]
        return zlib.crc32(ascii((__version__, notes)).encode())

    return cached("notes-edition", checksum)


@cache
def builtin_note(note_id: str) -> Note:
    listed = listings()[note_id]
    fields = {"title": listed.title, "errors": listed.errors, "generic": listed.generic}
    return read_note(note_id, fields, listed.body)


def _files() -> list[str]:
    return sorted(
        f"{folder}{os.sep}{name}"
        for folder, _, names in os.walk(_FOLDER)
        for name in names
        if name.endswith(".md") and folder != _FOLDER
    )


def _listing(file: str) -> Listing:
    with open(file, "rb", buffering=0) as opened:
        _, header, body = opened.read().replace(b"\r\n", b"\n").decode().split("---\n", 2)
    fields = {key: _value(text) for key, text in _FIELD.findall(f"\n{header}")}
    # `symptoms` is the last field.
    errors, _, symptoms = header.partition("\nsymptoms:")
    lists = [tuple(map(_value, _WORDING.findall(part))) for part in (errors, symptoms)]
    name = f"builtin/{file.rpartition(os.sep)[2].removesuffix('.md')}"
    flags = "anywhere" in fields, "generic" in fields
    title, source = fields["title"], fields.get("source")
    return Listing(name, file, title, lists[0], lists[1], *flags, source, body)


def _value(text: str) -> str:
    if text[0] != '"':
        return text
    return str(json.loads(text)) if "\\" in text else text[1:-1]
