"""What is wrong with an installation, before anything fails."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.version import Version

from rag.diagnosis.doctor.gpus import described, gpu_misfit
from rag.diagnosis.doctor.imports import unusable_libraries
from rag.diagnosis.doctor.machine import shadowing_files, shadowing_libraries, small_shared_memory
from rag.diagnosis.doctor.requirements import broken_requirements, demands_among
from rag.diagnosis.doctor.versions import index_for, mismatches, numpy_misfit, remedy_for
from rag.environment import compatibility as facts
from rag.environment.gpus import ask_driver
from rag.environment.installed import as_imported, installed_packages
from rag.environment.installer import Installer
from rag.environment.interpreter import Interpreter
from rag.environment.trial import COMPILED, Trial, try_imports
from rag.results import Cause, Environment

_NO_LIBRARY = r"lib(?:cu|nv|nccl)\S+ (?:cannot open shared object|not found in the system path)"


def conflicts(environment: Environment) -> list[Cause]:
    """The findings that follow from versions and GPUs alone. Starts no process."""
    installer, packages = Installer(), environment.packages
    misfit = gpu_misfit(environment, installer)
    found = [
        misfit.cause if misfit else None,
        *(cause for _, cause in mismatches(packages, installer, misfit.commands if misfit else ())),
        numpy_misfit(packages, installer),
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
    installer = Installer.of(interpreter, packages)
    demands = demands_among(packages, interpreter)
    if "torch" not in packages:
        return environment, [
            *shadowing_files(Path.cwd(), packages, trial, installer),
            *([_broken_driver(driver_fault)] if driver_fault else []),
            _no_torch(environment, installer),
            *broken_requirements(versions, demands, installer, {"torch"}),
        ]

    misfit = gpu_misfit(environment, installer, trial.kernels, trial.cuda_available)
    mismatched = dict(mismatches(versions, installer, misfit.commands if misfit else ()))
    needing_2 = [name for name, asked in demands.get("numpy", {}).items() if "1.26.4" not in asked]
    libraries = shadowing_libraries(packages["torch"].folder, trial, installer)
    # Mending a torch that is about to be replaced would bring it back.
    replaced = {*mismatched, "torch"} if misfit and misfit.commands else set(mismatched)
    explained = {*replaced, "torch"} if libraries else replaced
    unmet = list(broken_requirements(versions, demands, installer, replaced))
    found = [
        *shadowing_files(Path.cwd(), packages, trial, installer),
        libraries,
        _broken_driver(driver_fault) if driver_fault and not trial.cuda_available else None,
        misfit.cause if misfit else _unreachable(environment, trial, installer),
        *mismatched.values(),
        numpy_misfit(versions, installer, needing_2),
        *unmet,
        *_failed_imports(versions, trial, installer, explained),
        *([] if unmet or mismatched else unusable_libraries(versions, trial, installer)),
        small_shared_memory(),
    ]
    return environment, [cause for cause in found if cause]


def _no_torch(environment: Environment, installer: Installer) -> Cause:
    capabilities = [gpu.capability for gpu in environment.gpus if gpu.capability]
    driver = environment.gpus[0].driver if environment.gpus else None
    serving = facts.serving(capabilities, python=environment.python, driver=driver)
    if capabilities and (build := facts.newest(serving)):
        commands = installer.switch_build(build.torch, build.tag, {})
    else:
        commands = installer.install({"torch": ""})
    return Cause(
        title=f"torch is not installed for {installer.python}",
        advice=(
            "If your program runs in another environment, activate that or give `--python`. "
            f"To install torch in this one:\n\n{installer.block(commands)}"
        ),
        confidence="high",
    )


def _broken_driver(fault: str) -> Cause:
    return Cause(
        title="The NVIDIA driver does not work, so no GPU could be checked",
        advice=(
            "After a driver update, restart the machine. Restart a container that has lost its "
            "GPUs. If neither helps, install the driver again. On a machine with no GPU, such as "
            "a cluster's login node, run this check where the job runs."
        ),
        confidence="low",
        evidence=[fault],
        check="`nvidia-smi 2>&1 | rag ask` looks up this message.",
    )


def _unreachable(environment: Environment, trial: Trial, installer: Installer) -> Cause | None:
    torch = environment.packages["torch"]
    if not (environment.gpus and facts.cuda_of(torch) and trial.cuda_available is False):
        return None
    initialising = installer.line(installer.python, "-c", "import torch; torch.cuda.init()")
    return Cause(
        title="torch sees no GPU, though its build suits the one here",
        advice=(
            "`CUDA_VISIBLE_DEVICES` may hide the GPU: unset it. After a driver update or a "
            "suspend, restart the machine."
        ),
        confidence="low",
        evidence=["torch.cuda.is_available() is False", described(environment.gpus[0])],
        check=f"`{initialising}` prints the reason.",
    )


def _failed_imports(
    versions: dict[str, str], trial: Trial, installer: Installer, explained: Collection[str]
) -> Iterator[Cause]:
    for name, failure in trial.failures.items():
        if name in explained:
            continue
        same = f"=={Version(versions[name]).base_version}"
        # A missing module of its own, such as flash_attn_2_cuda, means a bad build instead.
        if failure.startswith("ModuleNotFoundError") and f"'{COMPILED[name]}" not in failure:
            commands = installer.install({name: same})
            remedy = f"A package that it needs is missing:\n\n{installer.block(commands)}"
        elif name == "torch" and re.search(_NO_LIBRARY, failure):
            commands = installer.reinstall(name, same, index_for(versions[name], installer))
            remedy = (
                "Its CUDA libraries are missing, which come as separate packages. Install it "
                f"again with them:\n\n{installer.block(commands)}"
            )
        elif name == "torch":
            commands = installer.replace(name, same, index_for(versions[name], installer))
            remedy = f"If its files are damaged, install it again:\n\n{installer.block(commands)}"
        else:
            remedy = f"It may be built for another torch. {remedy_for(name, versions, installer)}"
        importing = installer.line(installer.python, "-c", f"import {COMPILED[name]}")
        yield Cause(
            title=f"{name} {versions[name]} does not import",
            advice=remedy,
            confidence="low",
            evidence=[failure],
            check=f"`rag run -- {importing}` looks up the whole error.",
        )
