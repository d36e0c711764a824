"""Every package of an environment, and what each asks of the others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

_TORCH_AND_CUDA = re.compile(r"torch(?:vision|audio)?|(?:pytorch-)?triton.*|(?:nvidia|cuda)-.*")


@dataclass(frozen=True, slots=True)
class InstalledPackage:
    version: Version
    needs: dict[str, Requirement]
    # What its extras ask for.
    can_use: dict[str, Requirement]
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
            package = InstalledPackage(
                Version(metadata["Version"]), {}, {}, not each.read_text("direct_url.json")
            )
            for requirement in _parsed(metadata.get_all("Requires-Dist", [])):
                name, marker = canonicalize_name(requirement.name), requirement.marker
                if not marker or marker.evaluate({**markers, "extra": ""}):
                    package.needs[name] = requirement
                elif "extra" in str(marker):
                    package.can_use.setdefault(name, requirement)
            found.setdefault(canonicalize_name(metadata["Name"]), package)
    return found


def broken_by(moved: Mapping[str, Version], packages: Packages) -> dict[str, Requirement]:
    """The packages that stay, each with a requirement that held and now would not."""
    return {
        name: need
        for name, package in packages.items()
        for other, need in package.needs.items()
        if name not in moved and other in moved and other in packages
        if holds(need, packages[other].version) and not holds(need, moved[other])
    }


def holds(requirement: Requirement, version: Version) -> bool:
    return requirement.specifier.contains(version, prereleases=True)


def _parsed(lines: Sequence[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(ValueError):
            yield Requirement(line)
