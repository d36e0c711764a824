"""Findings about libraries that were built for another torch, and a torch for another NumPy."""

import re
from collections.abc import Iterator

from packaging.version import Version

from rag.environment import compatibility as facts
from rag.environment.commands import Plan
from rag.environment.compatibility import build_tag, cuda_of
from rag.environment.installer import install
from rag.environment.setup import Setup
from rag.environment.stack import series
from rag.results import Cause

_NUMPY_2 = "https://github.com/pytorch/pytorch/issues/107302"
# The first torchaudio that accepts a torch of another minor CUDA release.
_LENIENT_AUDIO = ">=2.11.1"


def mismatches(setup: Setup, switch: Plan | None = None) -> Iterator[tuple[str, Cause]]:
    """Each with the library at fault. `switch` replaces torch anyway."""
    torch = setup.versions.get("torch")
    if torch is None:
        return
    for name, version in setup.versions.items():
        meant_for = _other_release(name, version, torch) or _other_build(name, version, torch)
        if meant_for:
            if switch and facts.is_paired(name):
                remedy = switch.markdown("Change them together", block=True)
            else:
                remedy = remedy_for(name, setup)
            cause = Cause(
                title=f"{name} {version} is built for {meant_for}, and torch is {torch}",
                key=f"versions/built-for-another-torch/{name}",
                advice=f"Its compiled code must match torch's release and build. {remedy}",
                confidence="high",
                evidence=[f"{name} is {version}", f"torch is {torch}"],
            )
            yield name, cause


def remedy_for(name: str, setup: Setup) -> str:
    """How to get a build of a compiled library that fits the installed torch."""
    paired = facts.is_paired(name)
    plan = install(setup, name, reinstall=True, from_source=not paired)
    lead = "Install the one that goes with" if paired else "Build it again for"
    return plan.markdown(f"{lead} this torch", block=True)


def numpy_misfit(setup: Setup) -> Cause | None:
    torch, numpy = setup.versions.get("torch"), setup.versions.get("numpy")
    first = facts.first_for_numpy_2(setup.platform)
    if not (torch and numpy and series(numpy) >= (2, 0) and facts.admits(f"<{first}", torch)):
        return None
    stepping_back = [
        f"{name}<{Version(setup.versions[name]).public}"
        for name, asked in (setup.declared or {}).items()
        if not facts.admits(asked.get("numpy", ""), "1.26.4")
    ]
    plan = install(setup, "numpy<2", *stepping_back)
    remedy = plan.markdown(f"Move to torch {first} or newer, or go back to NumPy 1", block=True)
    return Cause(
        title=f"torch {torch} is built for NumPy 1, and NumPy is {numpy}",
        key="versions/numpy-2",
        advice=f"It cannot convert to or from NumPy 2's arrays. {remedy}",
        confidence="high",
        evidence=[f"torch is {torch}", f"numpy is {numpy}"],
        references=[_NUMPY_2],
    )


def _other_release(name: str, version: str, torch: str) -> str | None:
    # As in flash-attn's "+cu12torch2.5" and torch-scatter's "+pt25cu121".
    tagged = re.search(r"(?:torch|pt)([12])\.?(\d{1,2})", version.partition("+")[2])
    if tagged and name.startswith(("flash-attn", "torch-")):
        meant = ".".join(tagged.groups())
        return f"torch {meant}" if series(meant) != series(torch) else None
    # Nightlies and vendors' builds pair up by date, not by number.
    if Version(version).is_prerelease or Version(torch).is_prerelease:
        return None
    needed = facts.torch_for(name, version)
    if needed is None:
        return None
    least = needed.strip("=>.*")
    if needed.startswith(">="):
        return f"torch {least} or newer" if series(torch) < series(least) else None
    # Another patch release of the same series nearly always loads.
    return f"torch {least}" if series(torch) != series(least) else None


def _other_build(name: str, version: str, torch: str) -> str | None:
    if name not in ("torchvision", "torchaudio"):
        return None
    own, torchs = cuda_of(version), cuda_of(torch)
    if own and torchs:
        strict = name == "torchaudio" and not facts.admits(_LENIENT_AUDIO, version)
        differs = own != torchs if strict else series(own)[0] != series(torchs)[0]
        return f"CUDA {own}" if differs else None
    if own and build_tag(torch):
        return f"CUDA {own}"
    # Its operators, such as `nms`, then refuse tensors on the GPU.
    return "the CPU" if name == "torchvision" and torchs and build_tag(version) == "cpu" else None
