"""Inspects an exception whose frames are still in the kernel."""

import linecache
from dataclasses import replace
from typing import Any

from rag.evidence.snapshots import inspection_of
from rag.fronts.notebook.cell_order import cell_order
from rag.probe.collecting import chain, snapshot
from rag.results import Answer, Cause
from rag.tracebacks import parse

_MAX_CELLS = 200
_MAX_CELL_LINES = 2000


def inspect_live(error: BaseException, printed: str, shell: Any) -> dict[str, Any] | None:
    root = parse(printed).error
    found = root and inspection_of(root, [snapshot(link) for link in reversed(chain(error))])
    if not found:
        return None
    cells = cell_sources(shell)
    return found | {"cells": cells, "cell_order": cell_order(error, shell, cells, _counts(shell))}


def with_cell_names(answer: Answer, shell: Any) -> Answer:
    """`In[3]`, in place of the temporary path that the kernel gave the cell."""
    counts = _counts(shell)

    def named(cause: Cause) -> Cause:
        place = cause.location
        if place is None or place.file not in counts:
            return cause
        name, change = f"In[{counts[place.file]}]", cause.change
        if change and change.diff:
            _, _, hunks = change.diff.split("\n", 2)
            change = replace(change, diff=f"--- a/{name}\n+++ b/{name}\n{hunks}")
        return replace(cause, location=replace(place, file=name), change=change)

    return replace(answer, causes=list(map(named, answer.causes)))


def _counts(shell: Any) -> dict[str, int]:
    return getattr(shell.compile, "_filename_map", {})


def cell_sources(shell: Any) -> dict[str, str]:
    """Each cell's source under its name in tracebacks, newest first. No file on disk holds it."""
    counts = _counts(shell)
    names = sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_CELLS]
    cells = {name: linecache.getlines(name) for name in names}
    return {name: "".join(lines) for name, lines in cells.items() if len(lines) < _MAX_CELL_LINES}
