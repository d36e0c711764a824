"""Findings about a build of torch that cannot drive the GPUs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from rag.environment import compatibility as facts
from rag.environment.commands import Plan
from rag.environment.compatibility import Build
from rag.environment.installer import install
from rag.environment.setup import Setup
from rag.environment.stack import series
from rag.environment.torch_builds import BUILDS, suitable_builds
from rag.results import Cause, Gpu

_DRIVERS = "https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html"


@dataclass(frozen=True, slots=True)
class Misfit:
    cause: Cause
    # It replaces torch and its partners, so it mends any mismatch among those too.
    switch: Plan | None


def gpu_misfit(
    setup: Setup,
    compiled_for: Sequence[str] = (),
    driver_works: bool | None = None,
) -> Misfit | None:
    """At most one, since one change mends them all.

    `compiled_for` is torch's own list of kernels, which overrules our table. `driver_works` says
    whether torch reached a GPU, as it can on an old driver with NVIDIA's compatibility package.
    """
    torch, gpus = setup.versions.get("torch"), setup.gpus
    if not torch or not gpus:
        return None
    gpu, cuda = gpus[0], facts.cuda_of(torch)
    build = facts.nearest(suitable_builds(setup), torch)
    plan = _switch(build, setup)
    remedy = plan.markdown(f"Install {_named(build)}" if build else "", block=True)
    switches = bool(plan.commands)
    evidence, check, reference = [f"torch is {torch}"], None, BUILDS
    if facts.build_tag(torch) == "cpu":
        title = f"torch is a CPU build, so it cannot use the {gpu.name}"
        advice = f"No setting gives this build a GPU. {remedy}"
    elif unserved := _unserved(setup, compiled_for):
        gpu, kernels = unserved
        too_new = series(gpu.capability or "0") > min(map(series, kernels))
        title = f"The {gpu.name} is too {'new' if too_new else 'old'} for torch {torch}"
        advice = f"This torch has no kernels for compute capability {gpu.capability}. {remedy}"
        evidence.append(f"its kernels are for {', '.join(kernels)}")
        # The table is of PyTorch's Linux wheels, and other builds may keep older GPUs.
        if not (too_new or compiled_for or (cuda and series(cuda) >= (13, 0))):
            check = f"If `torch.cuda.get_arch_list()` has {gpu.capability} or older, it is fine."
    elif cuda and not driver_works and not facts.runs_on(cuda, gpu.driver):
        least = facts.least_driver(cuda)
        title = f"NVIDIA driver {gpu.driver} is too old for CUDA {cuda}, which torch is built with"
        advice = f"Update the driver to {least} or newer."
        switches = switches and build is not None and facts.runs_on(build.cuda, gpu.driver)
        if build and switches:
            advice += " " + plan.markdown(f"Or keep it, and install {_named(build)}", block=True)
        if driver_works is None:
            check = "If `torch.cuda.is_available()` is True, the driver is fine as it is."
        reference = _DRIVERS
    else:
        return None
    cause = Cause(
        title=title,
        key="versions/gpu-misfit",
        advice=advice,
        confidence="low" if check else "high",
        evidence=[*evidence, described(gpu)],
        check=check,
        references=[reference],
    )
    return Misfit(cause, plan if switches else None)


def described(gpu: Gpu) -> str:
    capability = f", compute capability {gpu.capability}" if gpu.capability else ""
    return f"{gpu.name}{capability}{f', driver {gpu.driver}' if gpu.driver else ''}"


def _unserved(setup: Setup, compiled_for: Sequence[str]) -> tuple[Gpu, list[str]] | None:
    own = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(compiled_for))
    tabled = set() if setup.arm else _tabled(setup.versions["torch"])
    kernels = sorted({f"{major}.{minor}" for _, major, minor in own} or tabled, key=series)
    # The driver compiles PTX for any later GPU.
    open_ended = kernels and ("compute", *kernels[-1].split(".")) in own
    for gpu in setup.gpus:
        if not (kernels and gpu.capability) or facts.covers(kernels, gpu.capability):
            continue
        if not (open_ended and series(gpu.capability) > series(kernels[-1])):
            return gpu, kernels
    return None


def _tabled(torch: str) -> set[str]:
    """Where the build is unknown, the kernels of every build of that release."""
    if cuda := facts.cuda_of(torch):
        builds = [Build(torch, cuda)]
    elif Version(torch).local or Version(torch).is_prerelease:
        builds = []
    else:
        builds = [build for build in facts.builds() if series(build.torch) == series(torch)]
    return {kernel for build in builds for kernel in facts.kernels_of(build) or []}


def _switch(build: Build | None, setup: Setup) -> Plan:
    if build or setup.arm:
        wanted = f"torch=={build.torch}" if build else "torch"
        return install(setup, wanted, build=build.tag if build else "cuda")
    return setup.plan(
        [],
        "rag knows no build of torch for these GPUs and this Python. Use another "
        "Python, hide a GPU with `CUDA_VISIBLE_DEVICES`, or build torch from source.",
    )


def _named(build: Build) -> str:
    return f"torch {build.torch} for CUDA {build.cuda}"
