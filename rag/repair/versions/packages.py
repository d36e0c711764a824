"""Every package of an environment, and what each asks of the others."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from rag.environment.requirements import Declared, declared

_TORCH_AND_CUDA = re.compile(r"torch(?:vision|audio)?|(?:pytorch-)?triton.*|(?:nvidia|cuda)-.*")


@dataclass(frozen=True, slots=True)
class InstalledPackage:
    version: Version
    asks: Declared
    # One from a folder or a URL may have the name of a stranger's package on the index.
    is_published: bool


Packages = Mapping[str, InstalledPackage]


def is_heavy(name: str) -> bool:
    """Whether it is torch or belongs to its build, which means gigabytes."""
    return _TORCH_AND_CUDA.fullmatch(name) is not None


def read_packages(folders: Sequence[Path], markers: Mapping[str, str]) -> Packages:
    """As on `sys.path`, the first folder that has a package wins."""
    found: dict[str, InstalledPackage] = {}
    for each in distributions(path=list(map(str, folders))):
        # An interrupted install leaves broken metadata beside the real one.
        with suppress(OSError, KeyError, TypeError, ValueError, AttributeError):
            metadata = each.metadata
            asks = declared(metadata.get_all("Requires-Dist", []), markers)
            is_published = not each.read_text("direct_url.json")
            package = InstalledPackage(Version(metadata["Version"]), asks, is_published)
            found.setdefault(canonicalize_name(metadata["Name"]), package)
    return found


def broken_by(moved: Mapping[str, Version], packages: Packages) -> dict[str, str]:
    """The packages that stay, each with a requirement that held and now would not."""
    return {
        name: other + need
        for name, package in packages.items()
        for other, need in package.asks.needs.items()
        if name not in moved and other in moved and other in packages
        if holds(need, packages[other].version) and not holds(need, moved[other])
    }


def holds(specifier: str, version: Version) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)
