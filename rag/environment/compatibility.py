"""Which releases, builds, GPUs and drivers go together. The facts are in `compatibility.toml`.

Versions are strings as `Environment` has them, such as "2.7.0+cu126". None means unknown.
"""

import re
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from rag.environment.stack import series


@dataclass(frozen=True, slots=True)
class Build:
    """One of PyTorch's own CUDA wheels."""

    torch: str
    cuda: str

    @property
    def tag(self) -> str:
        return f"cu{self.cuda.replace('.', '')}"


def capability_of(gpu: str) -> str | None:
    """The compute capability of a GPU by its name: "12.0" for "NVIDIA GeForce RTX 5090"."""
    name = re.sub(r"(?<=TX)(?=A?\d)|(?<=\d)(?=TI\b)", " ", gpu.upper())
    models: list[list[str]] = _facts()["gpus"]["models"]
    return next((found for model, found in models if re.search(rf"\b(?:{model})\b", name)), None)


def build_tag(version: str) -> str | None:
    """The name of the index that a wheel is from: cu126, cpu, rocm6.4 or xpu."""
    tag = re.fullmatch(r"cu\d{2,3}|cpu|xpu|rocm\d+(?:\.\d+){1,2}", version.partition("+")[2])
    return tag[0] if tag else None


def cuda_of(version: str) -> str | None:
    """The CUDA release of a build: "12.6" for "2.7.0+cu126"."""
    tag = re.fullmatch(r"cu(\d{1,2})(\d)", build_tag(version) or "")
    return f"{tag[1]}.{tag[2]}" if tag else None


@lru_cache(maxsize=8192)
def admits(specifier: str, version: str) -> bool:
    """A nightly, a local build or a repackaged one counts as the release that it is named for."""
    return _is_in(specifier, Version(version).base_version)


def _is_in(specifier: str, version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    return version in SpecifierSet(specifier)


def is_paired(library: str) -> bool:
    """Whether each release of the library is compiled for certain releases of torch."""
    return library in _facts()["pairs"]


def torch_for(library: str, version: str) -> str | None:
    """The torch that a release needs: "==2.7.1" for torchvision 0.22.1."""
    pairs: dict[str, str] = _facts()["pairs"].get(library, {})
    return next((torch for own, torch in pairs.items() if _is_in(f"=={own}", version)), None)


def partner(library: str, torch: str) -> str | None:
    """The newest release that goes with a torch, to write after "==": "0.22.1" or "0.29.*"."""
    pairs: dict[str, str] = _facts()["pairs"].get(library, {})
    return next((own for own in reversed(pairs) if admits(pairs[own], torch)), None)


def torch_range(library: str, specifier: str) -> str | None:
    """The torch that some releases need: ">=2.1.0" for torchvision ">=0.16"."""
    pairs: dict[str, str] = _facts()["pairs"][library]
    needs = [pairs[own] for own in pairs if _is_in(specifier, own.replace("*", "0"))]
    if not needs:
        return None
    first, last = (need.strip("=>.*") for need in (needs[0], needs[-1]))
    bounds = [f">={first}"] if needs[0] != next(iter(pairs.values())) else []
    if needs[-1].startswith("=="):
        bounds.append(f"<={last}.99" if needs[-1].endswith("*") else f"<={last}")
    return needs[0] if len(set(needs)) == 1 else ",".join(bounds)


def numpy_releases() -> dict[str, str]:
    """The last release of each series, and the Pythons that it has wheels for."""
    return dict(_facts()["numpy"])


def tokenizers_for(python: str) -> str:
    """The releases of tokenizers that have a wheel for a Python."""
    firsts: dict[str, str] = _facts()["tokenizers"]
    return next((firsts[pythons] for pythons in firsts if admits(pythons, python)), "")


def limited_by(library: str) -> set[str]:
    """The packages that a library pins narrowly, for one that the table of releases lacks."""
    return {name for name, users in _facts()["narrow"].items() if library in users}


def first_for_numpy_2(platform: str | None = None) -> str:
    """The first torch that works with NumPy 2, on a `sys.platform`."""
    firsts: dict[str, str] = _facts()["numpy-2"]
    return firsts.get(platform or "", firsts["torch"])


def least_driver(cuda: str) -> int | None:
    """The oldest driver series that runs a CUDA release: 525 for "12.6"."""
    drivers: dict[str, int] = _facts()["drivers"]
    return drivers.get(cuda) or drivers.get(cuda.partition(".")[0])


def runs_on(cuda: str, driver: str | None) -> bool:
    return driver is None or int(driver.partition(".")[0]) >= (least_driver(cuda) or 0)


def kernels_of(build: Build) -> list[str] | None:
    """The compute capabilities that a build is compiled for."""
    for row in _facts()["kernels"]:
        if admits(row["cuda"], build.cuda) and admits(row.get("torch", ""), build.torch):
            return list(row["capabilities"])
    return None


def covers(kernels: Collection[str], capability: str) -> bool:
    """A kernel for 8.6 runs on 8.6 and 8.9, but not on 8.0 or 9.0."""
    gpu = series(capability)
    return any(series(kernel)[0] == gpu[0] and series(kernel) <= gpu for kernel in kernels)


def builds(python: str | None = None) -> list[Build]:
    """The builds of each series' last release, oldest first. PyPI's build leads each release."""
    return [
        Build(torch, cuda)
        for torch, release in _facts()["torch"].items()
        if python is None or admits(release["python"], python)
        for cuda in release["cuda"]
    ]


def tag_on_pypi(torch: str) -> str | None:
    """The build of a release that a plain `pip install` takes on Linux."""
    return next((build.tag for build in builds() if series(build.torch) == series(torch)), None)


def serving(capabilities: Sequence[str], python: str | None = None) -> list[Build]:
    """The builds that drive all these GPUs, in the order of `builds`."""
    return [
        build
        for build in builds(python)
        if all(covers(kernels_of(build) or [], capability) for capability in capabilities)
    ]


def first_build(capability: str) -> Build | None:
    """torch 2.7 with CUDA 12.8 for "12.0". None for a GPU that is older than the table or newer."""
    rows = [row for row in _facts()["kernels"] if covers(row["capabilities"], capability)]
    return Build(**rows[0]["first"]) if rows and "first" in rows[0] else None


def has_dropped(cuda: str, capability: str) -> bool:
    """Whether a GPU is too old for every build with a CUDA release."""
    rows = [row for row in _facts()["kernels"] if admits(row["cuda"], cuda)]
    oldest = min((series(each) for row in rows for each in row["capabilities"]), default=())
    return series(capability) < oldest


def nearest(candidates: Sequence[Build], torch: str) -> Build | None:
    """The least change from a release: the same series, else the next newer, else the newest."""
    newer = [build for build in candidates if series(build.torch) >= series(torch)]
    return newer[0] if newer else newest(candidates)


def newest(candidates: Sequence[Build]) -> Build | None:
    return max(candidates, key=lambda build: series(build.torch), default=None)


@cache
def _facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
