"""The stack's packages in some folders, from their metadata. None of them is imported."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.version import InvalidVersion, Version

from rag.environment.stack import MODULES, with_build

_BUILT_WITH_CUDA = ("torch", "torchvision", "torchaudio")


@dataclass(frozen=True, slots=True)
class Package:
    name: str
    # With its build where that is known, as in "2.7.0+cu126".
    version: str
    requires: list[str]
    # "pip", "uv" or "conda", as it recorded itself.
    installer: str
    folder: Path
    editable: bool


def installed_packages(folders: Sequence[Path]) -> dict[str, Package]:
    """As on `sys.path`, the first folder that has a package wins."""
    path = [str(folder) for folder in folders]
    found = (_package(name, distributions(name=name, path=path)) for name in MODULES)
    return {package.name: package for package in found if package}


def as_imported(packages: Mapping[str, Package], loaded: Mapping[str, str]) -> dict[str, Package]:
    """`loaded` is each library's own `__version__`. Metadata of another release is stale."""
    found = dict(packages)
    for name, written in loaded.items():
        with suppress(InvalidVersion):
            version = Version(written)
            if version.release != Version(packages[name].version).release:
                found[name] = replace(packages[name], version=str(version), requires=[])
    return found


def _package(name: str, candidates: Iterable[Distribution]) -> Package | None:
    """An install that was overwritten or half removed leaves its metadata behind."""
    found = list(_described(name, candidates))
    if len(found) < 2:
        return next(iter(found), None)
    top = MODULES[name].partition(".")[0]
    first = next((one for one in found if one.editable or (one.folder / top).is_dir()), found[0])
    rivals = [one for one in found if one.folder == first.folder]
    return max(rivals, key=lambda one: (_is_in_source(one, top), Version(one.version)))


def _is_in_source(package: Package, top: str) -> bool:
    quoted = rf"version_*\b.*['\"]{re.escape(Version(package.version).public)}['\"+]"
    for file in ("version.py", "_version.py", "__init__.py"):
        with suppress(OSError):
            if re.search(quoted, (package.folder / top / file).read_text("utf-8", "replace")):
                return True
    return False


def _described(name: str, candidates: Iterable[Distribution]) -> Iterator[Package]:
    for distribution in candidates:
        folder = Path(str(distribution.locate_file("")))
        try:
            version = str(Version(str(distribution.metadata.json.get("version"))))
            installer = (distribution.read_text("INSTALLER") or "").strip()
            requires = distribution.requires or []
            editable = '"editable": true' in (distribution.read_text("direct_url.json") or "")
        except (InvalidVersion, OSError, UnicodeError):
            # An interrupted install leaves such remains beside the real metadata.
            continue
        if name in _BUILT_WITH_CUDA:
            version = _with_build(version, folder / name / "version.py")
        yield Package(name, version, requires, installer, folder, editable)


def _with_build(version: str, version_file: Path) -> str:
    """Metadata from PyPI and conda leaves the build out; the package's `version.py` has it."""
    try:
        source = version_file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return version
    if own := re.search(rf"__version__ = '({re.escape(version)}\+[a-z0-9.]+)'", source):
        return own[1]
    # A CPU build from conda does not call itself one. On macOS there is no other kind.
    if len(re.findall(r"(?m)^(?:cuda|hip)\b.*= None", source)) == 2 and "+" not in version:
        return version if sys.platform == "darwin" else f"{version}+cpu"
    cuda = re.search(r"(?m)^cuda\b.*= '(\d+\.\d+)", source)
    return with_build(version, cuda[1] if cuda else None)
