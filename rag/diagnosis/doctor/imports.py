"""Findings about libraries that do not import."""

import re
from collections.abc import Collection, Iterator

from rag.diagnosis.doctor.versions import remedy_for
from rag.environment.commands import fenced
from rag.environment.installer import install, restore_dependencies
from rag.environment.setup import Setup
from rag.environment.trial import COMPILED, FIRST_USES, ImportTrial
from rag.results import Cause

_NO_LIBRARY = r"lib(?:cu|nv|nccl)\S+ (?:cannot open shared object|not found in the system path)"


def failed_imports(setup: Setup, trial: ImportTrial, explained: Collection[str]) -> Iterator[Cause]:
    """`explained` are the libraries that another finding covers."""
    seen = set()
    for name, failure in trial.failures.items():
        is_compiled = name in COMPILED
        # Libraries that import each other fail with the same error.
        if name in explained or (failure in seen and not is_compiled):
            continue
        seen.add(failure)
        statement = f"import {COMPILED[name]}" if is_compiled else FIRST_USES[name]
        lookup = f"rag run -- {setup.python_line(statement)}"
        yield Cause(
            title=f"{name} {setup.versions[name]} does not import",
            key=f"versions/failed-import/{name}",
            advice=_remedy(name, failure, setup) if is_compiled else _look_up(lookup),
            confidence="low" if is_compiled else "high",
            evidence=[failure],
            check=f"`{lookup}` looks up the whole error." if is_compiled else None,
        )


def _remedy(name: str, failure: str, setup: Setup) -> str:
    # A missing module of its own, such as flash_attn_2_cuda, means a bad build instead.
    if failure.startswith("ModuleNotFoundError") and f"'{COMPILED[name]}" not in failure:
        plan = restore_dependencies(setup, name)
        return plan.markdown("A package that it needs is missing", block=True)
    if name != "torch":
        return f"It may be built for another torch. {remedy_for(name, setup)}"
    if re.search(_NO_LIBRARY, failure):
        lead = "Its CUDA libraries, which are separate packages, are missing. Install them again"
        return restore_dependencies(setup, name, damaged=True).markdown(lead, block=True)
    plan = install(setup, name, reinstall=True)
    return plan.markdown("If its files are damaged, install it again", block=True)


def _look_up(command: str) -> str:
    return (
        "A library often declares a wider range of versions than it works with, so the installer "
        "sees no conflict. To find the package to change, look up the whole error:\n\n"
        + fenced([command])
    )
