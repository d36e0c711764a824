"""Graphs of finished steps are freed. A traced node's origin lives exactly as long as the node."""

from __future__ import annotations

import gc
from collections import deque
from typing import Any

from .graph import Operation, Trace
from .job import FIRST, Job

# Unrolled training keeps a few steps on purpose.
_AGE = 6 * FIRST
_KEPT = 5


class KeptGraphs:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._traces: deque[tuple[int, list[Any]]] = deque(maxlen=2 * FIRST)

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        job = self._job
        # Reference cycles, ours among them, keep a graph until the collector runs.
        if len(self._kept()) >= _KEPT and "graphs-kept" not in job.keys:
            gc.collect()
            if len(kept := self._kept()) >= _KEPT:
                first, last = kept[-1][0].sites, kept[-1][-1].sites
                job.found("graphs-kept", last, first=first, age=_AGE)
        self._traces.append((job.passes, trace.origins))

    def restart(self) -> None:
        self._traces.clear()

    def _kept(self) -> list[list[Any]]:
        old = (origins for passes, origins in self._traces if passes < self._job.passes - _AGE)
        alive = ([each() for each in origins if each() is not None] for origins in old)
        return [origins for origins in alive if len(origins) > 2]
