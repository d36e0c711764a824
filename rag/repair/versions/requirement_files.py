"""Where a project writes down a package's version, so that the next install keeps the fix."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from rag.core.text import decode

_FILES = ("requirements*.txt", "requirements/*.txt", "pyproject.toml", "environment.y*ml")


def what_to_write(project: Path, name: str, version: Version) -> str:
    """A sentence, or nothing if the project lists no requirements."""
    files = [file for pattern in _FILES for file in sorted(project.glob(pattern))]
    pin = f"`{name}=={version}`"
    for file in files:
        for number, written in _lines_with(file, name):
            return f"In {file.relative_to(project)}, line {number}, change `{written}` to {pin}."
    return f"Add {pin} to {files[0].relative_to(project)}." if files else ""


def _lines_with(file: Path, name: str) -> Iterator[tuple[int, str]]:
    spelt = "[-_.]+".join(map(re.escape, name.split("-")))
    limits = r"(?:\s*,?\s*[<>=!~]=?=?\s*[\d*][\w.*+]*)*"
    start = r"[\"']" if file.suffix == ".toml" else r"^\s*(?:- )?"
    requirement = re.compile(rf"(?i){start}({spelt}(?:\[[\w, -]*\])?{limits})\s*(?:[\"';#\\]|$)")
    with suppress(OSError):
        for number, line in enumerate("".join(decode([file.read_bytes()])).splitlines(), 1):
            if found := requirement.search(line):
                yield number, found[1]
