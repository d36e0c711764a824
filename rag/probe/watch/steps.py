"""A loop that clears its gradients also calls `backward()` and `step()`."""

from __future__ import annotations

import weakref
from typing import Any

from .job import FIRST, Job, WatchedRun, fingerprint_of, is_due
from .sites import Sites, here

_SETTLED = 2 * FIRST
# More than any accumulation of gradients.
_MANY_PASSES = 4096


class _Waiting:
    """An optimizer that has been cleared, and has not stepped."""

    def __init__(self, cleared: Sites) -> None:
        self.cleared, self.clears = cleared, 0
        self.weights = ""


class MissingCalls:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._waiting: weakref.WeakKeyDictionary[WatchedRun, _Waiting] = weakref.WeakKeyDictionary()
        # These outlive their optimizers, which are often gone when the job exits.
        self._idle: dict[WatchedRun, _Waiting] = {}
        self._backward: Sites = ()
        self._forward: Sites = ()
        job.listen(job.torch.optim.Optimizer, "zero_grad", self._clearing)

    def _clearing(self, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        job, run = self._job, self._job.runs.get(optimizer)
        if run is None or run.steps:
            return
        each = self._waiting.get(run) or self._waiting.setdefault(run, _Waiting(here()))
        each.clears += 1
        if is_due(each.clears):
            reached = [p for p in run.parameters() if job.is_plain(p) and p.grad is not None]
            before, each.weights = each.weights, "".join(map(fingerprint_of, reached[-1:]))
            self._idle.pop(run, None)
            if each.clears >= _SETTLED and before and before == each.weights:
                self._idle[run] = each
            if each.clears >= _MANY_PASSES and not job.steps:
                self._say()

    def after_backward(self) -> None:
        if self._job.passes <= _SETTLED:
            self._backward = here()

    def exit(self) -> None:
        if not self._job.is_cut_short or not self._job.steps:
            self._say()

    def _say(self) -> None:
        for run, each in self._idle.items():
            facts = {"made": run.made, "cleared": each.cleared, "clears": each.clears}
            self._job.found("never-stepped", self._backward, alone=not self._job.steps, **facts)
        self._idle.clear()

    def step(self, run: WatchedRun) -> None:
        job = self._job
        self._idle.pop(run, None)
        if job.passes or run.steps > _SETTLED:
            return
        # Some optimizers need no gradient, and some programs step only to plot a schedule.
        is_standard = type(run.optimizer()).__module__.startswith("torch.optim")
        if not is_standard or any(each.grad is not None for each in run.parameters()):
            self._forward = ()
        elif run.steps == 1 and (trace := job.tracer.trace):
            held = job.held()
            ran = (root for root, _ in trace.inputs if held & set(map(id, root.parameters())))
            self._forward = next((trace.modules[id(root)][2] for root in ran), ())
        elif run.steps == _SETTLED and self._forward:
            job.found("never-backward", run.stepped, call=self._forward)
