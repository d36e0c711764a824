"""Findings about what surrounds the packages: files, libraries and shared memory."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rag.diagnosis.api.shadows import is_file, local_module, shadow_cause
from rag.environment.commands import fenced
from rag.environment.installed import Package
from rag.environment.setup import Setup
from rag.environment.stack import MODULES
from rag.environment.trial import ImportTrial
from rag.results import Cause

_MEGABYTE = 2**20
# Docker gives a container 64 MB.
_LEAST_SHARED_MEMORY = 256 * _MEGABYTE


def shadowing_files(
    folder: Path, packages: Mapping[str, Package], trial: ImportTrial, setup: Setup
) -> Iterator[Cause]:
    """Files named like a library of the stack, or like a module that importing torch needs."""
    installed = {MODULES[name] for name, package in packages.items() if not package.editable}
    # In site-packages itself, or in a checkout that is installed, the file is the real one.
    installed -= {MODULES[name] for name, package in packages.items() if package.folder == folder}
    for module in sorted(installed | trial.modules.keys()):
        file = local_module(module, [folder])
        if file and trial.modules.get(module) != file:
            cause = shadow_cause(module, file, f"{file} exists")
            name = file.relative_to(folder).parts[0]
            move = setup.line("ren" if setup.platform == "win32" else "mv", name, f"my_{name}")
            yield replace(cause, advice=f"{cause.advice}\n\n{fenced([move])}")


def shadowing_libraries(site: Path, trial: ImportTrial, setup: Setup) -> Cause | None:
    """CUDA libraries on LD_LIBRARY_PATH that are loaded instead of those that came with torch."""
    shipped = {
        file.name: file
        for pattern in ("nvidia/*/lib/lib*.so.*", "torch/lib/libcu*.so.*")
        for file in site.glob(pattern)
    }
    folders = [entry for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    failed = "torch" in trial.failures
    rivals = [
        rival
        for folder in folders
        for name, own in sorted(shipped.items())
        if is_file(rival := Path(folder, name))
        and rival.stat().st_size != own.stat().st_size
        # cuDNN loads its parts at the first convolution, so an import does not show them.
        and (failed or rival.resolve() in trial.libraries or name.startswith("libcudnn_"))
    ]
    if not rivals:
        return None
    kept = ":".join(f for f in folders if all(rival.parent != Path(f) for rival in rivals))
    command = ["export", f"LD_LIBRARY_PATH={kept}"] if kept else ["unset", "LD_LIBRARY_PATH"]
    seen = any(rival.resolve() in trial.libraries for rival in rivals)
    return Cause(
        title=f"CUDA libraries in {rivals[0].parent} hide those that came with torch",
        key="versions/shadowed-cuda-libraries",
        advice=(
            "torch brings its own CUDA libraries, and other versions of them fail with undefined "
            "symbols or cuDNN errors. Take them off `LD_LIBRARY_PATH`, here and in your shell's "
            f"start-up file:\n\n{fenced([setup.line(*command)])}"
        ),
        confidence="high" if seen else "low",
        evidence=[f"{rival} differs from torch's own" for rival in rivals[:3]]
        + ([f"import torch: {trial.failures['torch']}"] if failed else []),
        check=None if seen else "This cause fits if it works after `unset LD_LIBRARY_PATH`.",
    )


def small_shared_memory(folder: Path = Path("/dev/shm")) -> Cause | None:
    size = shutil.disk_usage(folder).total if folder.is_dir() else 0
    # A tmpfs without a limit reports no size.
    if not 0 < size < _LEAST_SHARED_MEMORY:
        return None
    return Cause(
        title=f"Shared memory is only {size // _MEGABYTE} MB",
        key="versions/small-shared-memory",
        advice=(
            "DataLoader workers and NCCL pass tensors through it, and die with a bus error when "
            "it is full. Start the container with `docker run --shm-size=8g`; on Kubernetes, mount "
            "an `emptyDir` with `medium: Memory` at `/dev/shm`. Outside a container:\n\n"
            "```sh\nsudo mount -o remount,size=8G /dev/shm\n```"
        ),
        confidence="high",
        evidence=[f"{folder} holds {size // _MEGABYTE} MB"],
    )
