"""Inspects an exception whose frames are still in the kernel."""

import linecache
import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from rag.evidence.snapshots import inspection_of
from rag.fronts.notebook.cell_order import cell_order
from rag.probe.collecting import chain, snapshot
from rag.results import Answer, Cause
from rag.tracebacks import parse

_DIFF_HEADER = re.compile(r"^(--- a/|\+\+\+ b/)([^\t\n]+)\t?$", re.MULTILINE)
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

    names = {PurePath(file).name: f"In[{count}]" for file, count in counts.items()}

    def header(found: re.Match[str]) -> str:
        return f"{found[1]}{names.get(PurePath(found[2]).name, found[2])}"

    def renamed(text: str) -> str:
        return re.sub(r"\w+\.py(?=:\d)", lambda found: names.get(found[0], found[0]), text)

    def named(cause: Cause) -> Cause:
        place, change = cause.location, cause.change
        if place and place.file in counts:
            place = replace(place, file=f"In[{counts[place.file]}]")
        if change and change.diff:
            change = replace(change, diff=_DIFF_HEADER.sub(header, change.diff))
        evidence = list(map(renamed, cause.evidence))
        return replace(cause, location=place, change=change, evidence=evidence)

    return replace(answer, causes=list(map(named, answer.causes)))


def _counts(shell: Any) -> dict[str, int]:
    return getattr(shell.compile, "_filename_map", {})


def cell_sources(shell: Any) -> dict[str, str]:
    """Each cell's source under its name in tracebacks, newest first. No file on disk holds it."""
    counts = _counts(shell)
    names = sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_CELLS]
    cells = {name: linecache.getlines(name) for name in names}
    return {name: "".join(lines) for name, lines in cells.items() if len(lines) < _MAX_CELL_LINES}
