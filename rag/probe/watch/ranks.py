"""The ranks of DistributedDataParallel average their gradients, and read different samples.

They compare notes through the process group's key-value store. That is no collective: no rank
waits for another.
"""

from __future__ import annotations

import json
import weakref
from typing import Any

from .graph import Operation, Trace
from .job import FIRST, Job, WatchedRun, is_due, spread
from .sites import Sites, here


class Ranks:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._wrapper: Any = lambda: None
        self._made: Sites = ()
        self._bypassed: Sites = ()
        self._is_used = False
        self._losses: list[float] = []
        self._own: dict[str, Any] | None = None
        parallel = job.torch.nn.parallel.DistributedDataParallel
        job.listen(parallel, "__init__", after=self._wrapping)

    def _wrapping(self, _: None, wrapper: Any, *args: Any, **kwargs: Any) -> None:
        distributed = self._job.torch.distributed
        # With subgroups, ranks may hold different parts of the model.
        if not self._made and wrapper.process_group.size() == distributed.get_world_size() > 1:
            self._wrapper, self._made = weakref.ref(wrapper), here()

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        if (wrapper := self._wrapper()) is not None:
            self._is_used |= id(wrapper) in trace.modules
            inner = set(map(id, wrapper.module.modules()))
            for root, _ in trace.inputs:
                if id(root) in inner:
                    self._bypassed = trace.modules[id(root)][2]

    def backward(self, loss: Any) -> None:
        if self._made and len(self._losses) < FIRST and loss.numel() == 1:
            self._losses.append(loss.item())

    def before_step(self, run: WatchedRun) -> None:
        """Not after it: a sharded optimizer steps its own share, and then tells the others."""
        wrapper = self._wrapper()
        if wrapper is None or run.steps < FIRST or not is_due(run.steps):
            return
        distributed = self._job.torch.distributed
        if not distributed.is_initialized():
            return
        store = distributed.distributed_c10d._get_default_store()
        if self._own is None:
            weights = spread([each for each in wrapper.parameters() if self._job.is_plain(each)])
            sample = [x for each in weights for x in each.detach().flatten()[:8].float().tolist()]
            self._own = {"losses": self._losses, "weights": sample}
            if distributed.get_rank() == 0:
                store.set("rag-watch", json.dumps(self._own))
        if distributed.get_rank() == 0:
            self._wrapper = lambda: None
        elif store.check(["rag-watch"]):
            self._wrapper = lambda: None
            self._compare(self._own, json.loads(store.get("rag-watch")), wrapper)

    def _compare(self, own: dict[str, Any], first: dict[str, Any], wrapper: Any) -> None:
        gap = max((abs(a - b) for a, b in zip(own["weights"], first["weights"])), default=0)
        if gap > 1e-5 and self._bypassed and not self._is_used:
            self._job.found("wrapper-bypassed", self._bypassed, made=self._made, gap=gap)
        # Local SGD lets the ranks drift on purpose, through a hook.
        elif gap > 1e-5 and not getattr(wrapper, "_comm_hooks", None):
            self._job.found("ranks-differ", self._made, gap=gap)
        elif own["losses"] == first["losses"] and len(set(own["losses"])) > 1:
            self._job.found("ranks-same-samples", self._made, passes=len(own["losses"]))
