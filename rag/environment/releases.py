"""What each release of the main libraries needs of the others, and arithmetic on version ranges.

`eval/api_changes/needs.py` writes the table, from the last patch of each minor release.
"""

import gzip
import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rag.environment import compatibility as facts
from rag.environment.stack import series

TABLE = Path(__file__).with_name("api_changes_data") / "needs.json.gz"


@dataclass(frozen=True, slots=True)
class Release:
    version: str
    python: str = ""
    # What it declares, which an installer sees.
    requires: dict[str, str] = field(default_factory=dict)
    # What it needs but does not declare: releases with the names it imports, and its least torch.
    limits: dict[str, str] = field(default_factory=dict)
    # The names that it imports and that their library has since removed, each with its module.
    doomed: list[str] = field(default_factory=list)

    def need(self, name: str) -> str:
        return both(self.requires.get(name, ""), self.limits.get(name, ""))


def releases(name: str) -> list[Release]:
    """Oldest first. Empty for a library that is not in the table."""
    return _table().get(name, [])


def release_of(name: str, version: str) -> Release | None:
    return next((each for each in releases(name) if series(each.version) == series(version)), None)


def both(*specifiers: str) -> str:
    return ",".join(filter(None, specifiers))


def next_minor(version: str) -> str:
    major, minor = series(version)
    return f"{major}.{minor + 1}"


def next_major(version: str) -> str:
    return str(series(version)[0] + 1)


def floor_of(specifier: str) -> str | None:
    floors = [b.version for b in SpecifierSet(specifier) if b.operator in (">=", ">", "==", "~=")]
    return max((floor.removesuffix(".*") for floor in floors), key=Version, default=None)


def has_ceiling(specifier: str) -> bool:
    return any(bound.operator in ("<", "<=", "==", "~=") for bound in SpecifierSet(specifier))


def tightest(specifier: str) -> str:
    """Without the bounds that others imply."""
    bounds = sorted(SpecifierSet(specifier), key=str)
    if exact := [b for b in bounds if b.operator == "==" and "*" not in b.version]:
        return str(exact[0])
    lower = [b for b in bounds if b.operator in (">=", ">")]
    upper = [b for b in bounds if b.operator in ("<=", "<")]
    lower.sort(key=lambda bound: (Version(bound.version), bound.operator == ">"))
    upper.sort(key=lambda bound: (Version(bound.version), bound.operator == "<="))
    ends = [*map(str, lower[-1:] + upper[:1])]
    others = [b for b in bounds if b not in lower + upper]
    return both(
        *ends,
        *(
            str(b)
            for b in others
            if b.operator != "!=" or satisfiable(both(*ends, f"=={b.version}"))
        ),
    )


def satisfiable(specifier: str) -> bool:
    """If any version fits, then one at or just above a bound does, or the lowest of all."""
    wanted, candidates = SpecifierSet(specifier), ["0"]
    for bound in wanted:
        with suppress(InvalidVersion):
            version = Version(bound.version.removesuffix(".*"))
            *most, last = version.release
            above = ".".join(map(str, (*most, last + 1)))
            candidates += [str(version), f"{version.base_version}.0.0.1", above]
    return any(wanted.contains(candidate, prereleases=True) for candidate in candidates)


@cache
def _table() -> dict[str, list[Release]]:
    stored = json.loads(gzip.decompress(TABLE.read_bytes()))
    numpy = [Release(version, python) for version, python in facts.numpy_releases().items()]
    return {name: [Release(**row) for row in rows] for name, rows in stored.items()} | {
        "numpy": numpy
    }
