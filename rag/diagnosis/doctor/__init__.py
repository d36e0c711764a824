"""What is wrong with an installation, before anything fails."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from rag.diagnosis.doctor.gpus import described, gpu_misfit
from rag.diagnosis.doctor.imports import unusable_libraries
from rag.diagnosis.doctor.machine import shadowing_files, shadowing_libraries, small_shared_memory
from rag.diagnosis.doctor.requirements import broken_requirements
from rag.diagnosis.doctor.versions import mismatches, numpy_misfit, remedy_for
from rag.environment import compatibility as facts
from rag.environment.gpus import ask_driver
from rag.environment.installed import as_imported, installed_packages
from rag.environment.installer import install, restore_dependencies
from rag.environment.interpreter import Interpreter
from rag.environment.setup import Setup
from rag.environment.trial import COMPILED, Trial, try_imports
from rag.results import Cause, Environment

_NO_LIBRARY = r"lib(?:cu|nv|nccl)\S+ (?:cannot open shared object|not found in the system path)"


def conflicts(setup: Setup) -> list[Cause]:
    """The findings that follow from versions and GPUs alone. Starts no process."""
    misfit = gpu_misfit(setup)
    found = [
        misfit.cause if misfit else None,
        *(cause for _, cause in mismatches(setup, misfit.switch if misfit else None)),
        numpy_misfit(setup),
    ]
    return [cause for cause in found if cause]


def examine(interpreter: Interpreter) -> tuple[Environment, list[Cause]]:
    """Every finding about an interpreter, as a script in the working folder would meet it."""
    packages = installed_packages(interpreter.path)
    trial = try_imports(interpreter, packages) if "torch" in packages else Trial()
    packages = as_imported(packages, trial.versions)
    versions = {name: package.version for name, package in sorted(packages.items())}
    gpus, driver_fault = ask_driver()
    environment = Environment(interpreter.version, versions, gpus)
    setup = Setup.of(interpreter, packages, gpus)
    if "torch" not in packages:
        return environment, _of_versions(
            [
                *shadowing_files(Path.cwd(), packages, trial, setup),
                *([_broken_driver(driver_fault)] if driver_fault else []),
                _no_torch(setup),
                *broken_requirements(setup, {"torch"}),
            ]
        )

    misfit = gpu_misfit(setup, trial.kernels, trial.cuda_available)
    mismatched = dict(mismatches(setup, misfit.switch if misfit else None))
    libraries = shadowing_libraries(packages["torch"].folder, trial, setup)
    # Mending a torch that is about to be replaced would bring it back.
    replaced = {*mismatched, "torch"} if misfit and misfit.switch else set(mismatched)
    explained = {*replaced, "torch"} if libraries else replaced
    unmet = list(broken_requirements(setup, replaced))
    found = [
        *shadowing_files(Path.cwd(), packages, trial, setup),
        libraries,
        _broken_driver(driver_fault) if driver_fault and not trial.cuda_available else None,
        misfit.cause if misfit else _unreachable(environment, trial, setup),
        *mismatched.values(),
        numpy_misfit(setup),
        *unmet,
        *_failed_imports(setup, trial, explained),
        *([] if unmet or mismatched else unusable_libraries(versions, trial, setup)),
        small_shared_memory(),
    ]
    return environment, _of_versions(found)


def _of_versions(found: list[Cause | None]) -> list[Cause]:
    return [replace(cause, origin="versions") for cause in found if cause]


def _no_torch(setup: Setup) -> Cause:
    plan = install(setup, "torch", build="cuda" if setup.gpus else None)
    return Cause(
        title=f"torch is not installed for {setup.tool.python}",
        key="versions/no-torch",
        advice=(
            "If your program runs in another environment, activate that or give `--python`. "
            + plan.markdown("To install torch in this one", block=True)
        ),
        confidence="high",
    )


def _broken_driver(fault: str) -> Cause:
    return Cause(
        title="The NVIDIA driver does not work, so no GPU could be checked",
        key="versions/broken-driver",
        advice=(
            "After a driver update, restart the machine. Restart a container that has lost its "
            "GPUs. If neither helps, install the driver again. On a machine with no GPU, such as "
            "a cluster's login node, run this check where the job runs."
        ),
        confidence="low",
        evidence=[fault],
        check="`nvidia-smi 2>&1 | rag ask` looks up this message.",
    )


def _unreachable(environment: Environment, trial: Trial, setup: Setup) -> Cause | None:
    torch = environment.packages["torch"]
    if not (environment.gpus and facts.cuda_of(torch) and trial.cuda_available is False):
        return None
    initialising = setup.line(
        setup.tool.python or "python", "-c", "import torch; torch.cuda.init()"
    )
    return Cause(
        title="torch sees no GPU, though its build suits the one here",
        key="versions/gpu-unreachable",
        advice=(
            "`CUDA_VISIBLE_DEVICES` may hide the GPU: unset it. After a driver update or a "
            "suspend, restart the machine."
        ),
        confidence="low",
        evidence=["torch.cuda.is_available() is False", described(environment.gpus[0])],
        check=f"`{initialising}` prints the reason.",
    )


def _failed_imports(setup: Setup, trial: Trial, explained: Collection[str]) -> Iterator[Cause]:
    versions = setup.versions
    for name, failure in trial.failures.items():
        if name in explained:
            continue
        # A missing module of its own, such as flash_attn_2_cuda, means a bad build instead.
        if failure.startswith("ModuleNotFoundError") and f"'{COMPILED[name]}" not in failure:
            plan = restore_dependencies(setup, name)
            remedy = plan.markdown("A package that it needs is missing", block=True)
        elif name == "torch" and re.search(_NO_LIBRARY, failure):
            remedy = restore_dependencies(setup, name, damaged=True).markdown(
                "Its CUDA libraries are missing, which come as separate packages. Install it "
                "again with them",
                block=True,
            )
        elif name == "torch":
            plan = install(setup, name, reinstall=True)
            remedy = plan.markdown("If its files are damaged, install it again", block=True)
        else:
            remedy = f"It may be built for another torch. {remedy_for(name, setup)}"
        importing = setup.line(setup.tool.python or "python", "-c", f"import {COMPILED[name]}")
        yield Cause(
            title=f"{name} {versions[name]} does not import",
            key=f"versions/failed-import/{name}",
            advice=remedy,
            confidence="low",
            evidence=[failure],
            check=f"`rag run -- {importing}` looks up the whole error.",
        )
