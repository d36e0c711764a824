"""Which packages an environment has, from the names of its folders, and which have moved."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rag.core.patterns import lazy

_METADATA = lazy(r"(\w[\w.]*)-(\d[\w.+!]*)(?:-py[\d.]+)?\.(?:dist|egg)-info")
_SITES = ("lib*/python*/site-packages", "Lib/site-packages", "local/lib/python*/dist-packages")


class Move(NamedTuple):
    """A version is None while the package is not installed."""

    name: str
    before: str | None
    now: str | None

    def __str__(self) -> str:
        if self.before and self.now:
            return f"{self.name} went from {self.before} to {self.now}"
        return f"{self.name} {self.now or self.before} was {'added' if self.now else 'removed'}"


def moves(before: Mapping[str, str], now: Mapping[str, str]) -> list[Move]:
    names = sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
    return [Move(name, before.get(name), now.get(name)) for name in names]


def listed_versions(python: Path) -> dict[str, str]:
    """Starts no Python and reads no metadata, since every run waits for this."""
    versions: dict[str, str] = {}
    for folder in _folders(python):
        with suppress(OSError):
            for found in filter(None, map(_METADATA.fullmatch, sorted(os.listdir(folder)))):  # noqa: PTH208
                versions.setdefault(re.sub(r"[_.]+", "-", found[1]).lower(), found[2])
    return versions


def _folders(python: Path) -> Iterator[Path]:
    """In the order of `sys.path`."""
    yield from map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    prefix = python.parent.parent if python.parent.name in ("bin", "Scripts") else python.parent
    config = prefix / "pyvenv.cfg"
    venv = config.read_text("utf-8", "replace") if config.is_file() else ""
    yield from _sites(prefix) if venv else ()
    if not venv or re.search(r"include-system-site-packages *= *true", venv):
        base = python.resolve()
        yield Path.home() / ".local/lib" / base.name / "site-packages"
        yield from _sites(base.parent.parent if venv else prefix)


def _sites(prefix: Path) -> Iterator[Path]:
    for site in dict.fromkeys(at.resolve() for each in _SITES for at in sorted(prefix.glob(each))):
        yield site
        for file in sorted(site.glob("*.pth")):
            lines = file.read_text("utf-8", "replace").splitlines()
            yield from (site / each for each in lines if each and not each.startswith("import"))
