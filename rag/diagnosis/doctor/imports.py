"""Findings about libraries that do not import, although their declared requirements hold."""

from collections.abc import Iterator, Mapping

from rag.environment.commands import fenced
from rag.environment.setup import Setup
from rag.environment.trial import FIRST_USES, Trial
from rag.results import Cause


def unusable_libraries(versions: Mapping[str, str], trial: Trial, setup: Setup) -> Iterator[Cause]:
    """One finding for each fault, under the first library that meets it."""
    # These libraries import the compiled ones, whose failure has a finding of its own.
    if trial.failures:
        return
    faults = set()
    for name, fault in trial.unusable.items():
        if fault in faults:
            continue
        faults.add(fault)
        using = setup.line(
            "rag", "run", "--", setup.tool.python or "python", "-c", FIRST_USES[name]
        )
        yield Cause(
            title=f"{name} {versions[name]} is installed, but fails on first use",
            key=f"versions/failed-import/{name}",
            advice=(
                "A library often declares a wider range of versions than it works with, so the "
                "installer sees no conflict. To find the package to change, look up the whole "
                f"error:\n\n{fenced([using])}"
            ),
            confidence="high",
            evidence=[fault],
        )
