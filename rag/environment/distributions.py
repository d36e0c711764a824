"""Any installed package, from its metadata and its source. Nothing is imported."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from itertools import islice
from pathlib import Path

from packaging.utils import canonicalize_name

from rag.environment.requirements import declared

_MOST_FILES = 4000
_TRACKER = re.compile(r"(?i)[^,]*(?:issue|bug|tracker)[^,]*, *(https://[\w./#?=%~-]+)$")
_GITHUB = re.compile(r"https?://github\.com/([\w.-]+/[\w-]+(?:\.(?!git\b)[\w-]+)*)")


@dataclass(frozen=True, slots=True)
class Provider:
    """The package behind an import name. What is unknown is empty."""

    module: str
    distribution: str = ""
    version: str = ""
    tracker: str = ""
    # The versions that it asks of each distribution.
    requires: dict[str, str] = field(default_factory=dict)
    # Whether it is known to come from an index, so that its name is safe in a command.
    is_published: bool = False
    # The versions that its extras ask for. An installer does not enforce them afterwards.
    optional: dict[str, str] = field(default_factory=dict)

    def asks_of(self, other: "Provider") -> str:
        return self.requires.get(other.distribution) or self.optional.get(other.distribution, "")

    @property
    def name(self) -> str:
        return self.distribution or f"`{self.module}`"

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()


def installed_provider(module: str, sites: Sequence[Path]) -> Provider | None:
    """The first part of a dotted name decides, or in a namespace such as `google` the first two."""
    parts = module.split(".")
    if not all(map(str.isidentifier, parts)):
        return None
    path = f"(?:{parts[0]}|{'/'.join(parts[:2])})"
    entry = re.compile(rf"(?m)^{path}(?:/__init__\.py|\.py|\.[\w.-]*(?:so|pyd)),")
    for site in (site for site in sites if any(site.glob(f"{parts[0]}*"))):
        for record in sorted(site.glob("*.dist-info"), key=lambda one: parts[0] not in one.name):
            with suppress(OSError, UnicodeError, KeyError, TypeError):
                if entry.search((record / "RECORD").read_text(encoding="utf-8")):
                    return _described(parts[0], Distribution.at(record))
    return None


def _described(module: str, found: Distribution) -> Provider:
    metadata = found.metadata
    links = [*metadata.get_all("Project-URL", []), *metadata.get_all("Home-page", [])]
    trackers = [named[1] for link in links if (named := _TRACKER.match(link))]
    trackers += [f"https://github.com/{at[1]}/issues" for at in map(_GITHUB.search, links) if at]
    requires, optional = declared(found.requires or ())
    name, is_published = canonicalize_name(metadata["Name"]), not found.read_text("direct_url.json")
    tracker = next(iter(trackers), "")
    return Provider(module, name, found.version, tracker, requires, is_published, optional)


def homes(package: str, name: str, sites: Sequence[Path]) -> list[str]:
    """The public modules of an installed package that define or export `name`, shortest first."""
    site = next((site for site in sites if (site / package).is_dir()), None)
    if site is None or not package.isidentifier():
        return []
    word = re.escape(name).encode()
    defined = re.compile(
        rb"(?m)^(?:(?:class|def|async def) %s\b|%s *(?::[^=\n]+)?= )" % (word, word)
    )
    exported = re.compile(
        rb"(?m)^from \S+ import (?:\([^)]*|.*)\b%s\b(?! as (?!%s\b))" % (word, word)
    )
    found = [
        ".".join(file.relative_to(site).with_suffix("").parts).removesuffix(".__init__")
        for file, text in _sources(site / package)
        if word in text
        if defined.search(text) or (file.stem == "__init__" and exported.search(text))
    ]
    found += [module.rpartition(".")[0] for module in found if _is_starred(site, module)]
    public = [module for module in found if not re.search(r"\.(?:_|tests?\b)", module)]
    return sorted(set(public), key=lambda module: (module.count("."), module))


def _is_starred(site: Path, module: str) -> bool:
    """Whether its package hands on all its names."""
    *package, name = module.split(".")
    with suppress(OSError):
        return (
            f"from .{name} import *".encode() in site.joinpath(*package, "__init__.py").read_bytes()
        )
    return False


def _sources(folder: Path) -> Iterator[tuple[Path, bytes]]:
    for file in islice(folder.rglob("*.py"), _MOST_FILES):
        with suppress(OSError):
            yield file, file.read_bytes()
