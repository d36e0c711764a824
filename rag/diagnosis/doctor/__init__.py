"""What is wrong with an installation, before anything fails."""

from dataclasses import replace
from pathlib import Path

from rag.diagnosis.doctor.gpus import described, gpu_misfit
from rag.diagnosis.doctor.imports import failed_imports
from rag.diagnosis.doctor.machine import shadowing_files, shadowing_libraries, small_shared_memory
from rag.diagnosis.doctor.requirements import broken_requirements
from rag.diagnosis.doctor.versions import mismatches, numpy_misfit
from rag.diagnosis.remedies import with_command
from rag.environment import compatibility as facts
from rag.environment.gpus import ask_driver
from rag.environment.installed import as_imported, installed_packages
from rag.environment.installer import install
from rag.environment.interpreter import Interpreter
from rag.environment.setup import Setup
from rag.environment.trial import FIRST_USES, ImportTrial, try_imports
from rag.results import Cause, Environment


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
    trial = try_imports(interpreter, packages) if "torch" in packages else ImportTrial()
    packages = as_imported(packages, trial.versions)
    gpus, driver_fault = ask_driver()
    setup = Setup.of(interpreter, packages, gpus)
    broken_driver = _broken_driver(driver_fault) if driver_fault else None
    found: list[Cause | None] = [*shadowing_files(Path.cwd(), packages, trial, setup)]
    if "torch" in packages:
        found += _with_torch(setup, trial, packages["torch"].folder, broken_driver)
    else:
        found += [broken_driver, _no_torch(setup), *broken_requirements(setup, {"torch"})]
    causes = [
        replace(with_command(cause, lambda: setup), origin="versions") for cause in found if cause
    ]
    return Environment(setup.python, dict(setup.versions), gpus), causes


def _with_torch(
    setup: Setup, trial: ImportTrial, site: Path, broken_driver: Cause | None
) -> list[Cause | None]:
    misfit = gpu_misfit(setup, trial.kernels, trial.cuda_available)
    mismatched = dict(mismatches(setup, misfit.switch if misfit else None))
    libraries = shadowing_libraries(site, trial, setup)
    # A command that mends the old torch would undo the one that replaces it.
    replaced = {*mismatched, "torch"} if misfit and misfit.switch else set(mismatched)
    unmet = list(broken_requirements(setup, replaced))
    explained = replaced | ({"torch"} if libraries else set())
    if unmet or mismatched:
        explained |= FIRST_USES.keys()
    return [
        libraries,
        None if trial.cuda_available else broken_driver,
        misfit.cause if misfit else _unreachable(setup, trial),
        *mismatched.values(),
        numpy_misfit(setup),
        *unmet,
        *failed_imports(setup, trial, explained),
        small_shared_memory(),
    ]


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


def _unreachable(setup: Setup, trial: ImportTrial) -> Cause | None:
    if not (setup.gpus and facts.cuda_of(setup.versions["torch"])):
        return None
    if trial.cuda_available is not False:
        return None
    return Cause(
        title="torch sees no GPU, although its build supports this machine's GPU",
        key="versions/gpu-unreachable",
        advice=(
            "`CUDA_VISIBLE_DEVICES` may hide the GPU: unset it. After a driver update or a "
            "suspend, restart the machine."
        ),
        confidence="low",
        evidence=["torch.cuda.is_available() is False", described(setup.gpus[0])],
        check=f"`{setup.python_line('import torch; torch.cuda.init()')}` prints the reason.",
    )
