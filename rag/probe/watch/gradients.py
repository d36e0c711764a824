"""The order of a step: clear, backward, unscale, clip, step.

Each check looks at an optimizer's first steps, and speaks only if the fault repeats.
"""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any

from .job import FIRST, Job, WatchedRun, spread
from .sites import Sites, here

_REPEATS = 4


class _Interval:
    """What happened to some of an optimizer's gradients since its last step."""

    def __init__(self) -> None:
        self.strikes: Counter[str] = Counter()
        # The identity and version of each gradient when we last looked.
        self.marks: dict[int, tuple[weakref.ref[Any], int]] = {}
        self.begin(set())

    def begin(self, carried: set[int]) -> None:
        self.carried = carried
        # Each backward pass that reached them, and whether they were empty before it.
        self.passes: list[tuple[Sites, bool]] = []
        self.was_empty = True
        self.has_gradient = self.is_cleared = self.is_clipped = self.is_clipped_early = False

    def mark(self, parameters: list[Any]) -> None:
        held = (each for each in parameters if each.grad is not None)
        self.marks = {id(each): (weakref.ref(each.grad), each.grad._version) for each in held}

    def is_untouched(self, parameter: Any) -> bool:
        gradient, (marked, version) = parameter.grad, self.marks.get(id(parameter), (None, 0))
        is_same = gradient is not None and marked is not None and marked() is gradient
        return is_same and gradient._version == version


class Gradients:
    def __init__(self, job: Job) -> None:
        self._job, torch = job, job.torch
        self._intervals: weakref.WeakKeyDictionary[WatchedRun, _Interval] = (
            weakref.WeakKeyDictionary()
        )
        self._cleared: Sites = ()
        self._clipped: Sites = ()
        self._stepped: Sites = ()
        self._is_scaled = self._uses_scaler = False
        self._scaled_clips = 0
        # The count of optimizers, once all of them are past their first steps.
        self._settled = -1
        for owner in (torch.optim.Optimizer, torch.nn.Module):
            job.listen(owner, "zero_grad", self._clearing)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            job.listen(torch.nn.utils, name, self._clipping, self._marking)
        job.listen(torch.amp.GradScaler, "scale", self._scaling)
        job.listen(torch.amp.GradScaler, "unscale_", self._unscaling)

    def _young(self) -> list[tuple[WatchedRun, _Interval, list[Any]]]:
        if self._settled == self._job.optimizers:
            return []
        found, runs = [], list(self._job.runs.values())
        if runs and all(run.age >= FIRST for run in runs):
            self._settled = self._job.optimizers
        for run in runs:
            if run.age < FIRST and self._job.passes - run.passes <= 8 * FIRST:
                plain = [each for each in run.parameters() if self._job.is_plain(each)]
                found.append((run, self._intervals.setdefault(run, _Interval()), spread(plain)))
        return found

    def _is_live(self, parameter: Any) -> bool:
        return self._job.is_plain(parameter.grad) and bool(parameter.grad.detach().any())

    def _clearing(self, *_: Any, **__: Any) -> None:
        for _run, interval, _sample in self._young():
            self._cleared, interval.is_cleared = here(), True

    def _scaling(self, scaler: Any, outputs: Any) -> None:
        self._is_scaled = self._uses_scaler = scaler.is_enabled()

    def _unscaling(self, *_: Any, **__: Any) -> None:
        self._is_scaled = False

    def _clipping(self, *args: Any, **kwargs: Any) -> None:
        limit = next(iter([*args[1:], kwargs.get("max_norm", 0)]))
        for _, interval, _ in self._young():
            # With no real limit, the call only measures the norm.
            if isinstance(limit, (int, float)) and limit < 1e3:
                self._clipped = here()
                interval.is_clipped |= bool(interval.passes)
                interval.is_clipped_early |= not interval.passes
                self._scaled_clips = self._scaled_clips + 1 if self._is_scaled else 0
        if self._scaled_clips >= _REPEATS and self._stepped:
            self._job.found("clipped-while-scaled", self._clipped, stepped=self._stepped)

    def _marking(self, *_: Any, **__: Any) -> None:
        for _run, interval, sample in self._young():
            interval.mark(sample)

    def restart(self) -> None:
        self._intervals.clear()
        self._settled = -1
        self._scaled_clips = 0

    def backward(self, loss: Any) -> None:
        for _, interval, sample in self._young():
            live = [each for each in sample if self._is_live(each)]
            interval.carried &= {id(each) for each in live if interval.is_untouched(each)}
            interval.was_empty = not live
            interval.mark(sample)

    def after_backward(self) -> None:
        for _, interval, sample in self._young():
            reached = [p for p in sample if p.grad is not None and not interval.is_untouched(p)]
            if reached:
                interval.passes.append((here(), interval.was_empty))
                interval.is_cleared = False
                interval.has_gradient = any(map(self._is_live, reached))
                interval.carried &= set(map(id, reached))
            interval.mark(sample)

    def before_step(self, run: WatchedRun) -> None:
        for each, interval, sample in self._young():
            # A closure has yet to run the last pass.
            if each is run and interval.passes and not run.has_closure:
                self._judge(run, interval, sample)

    def _judge(self, run: WatchedRun, interval: _Interval, sample: list[Any]) -> None:
        passes, is_live = interval.passes, any(map(self._is_live, sample))
        # Methods that combine the gradients of several passes write the result back.
        is_last = any(map(interval.is_untouched, sample))
        is_one_loop = len(passes) > 1 and len({sites for sites, _ in passes}) == 1
        is_dropping = is_one_loop and all(was_empty for _, was_empty in passes)
        faults = {
            "cleared-before-step": interval.has_gradient and interval.is_cleared and not is_live,
            "accumulation-lost": is_dropping and is_live and is_last and not self._uses_scaler,
        }
        for key, is_fault in faults.items():
            if self._repeats(interval, key, is_fault):
                say = self._job.suspect if key == "accumulation-lost" else self._job.found
                say(key, self._cleared, stepped=here(), passes=len(passes))

    def step(self, run: WatchedRun) -> None:
        if run.age > FIRST or (interval := self._intervals.get(run)) is None:
            return
        self._stepped = run.stepped
        if self._repeats(interval, "never-cleared", bool(interval.carried and interval.passes)):
            at = interval.passes[0][0]
            self._job.found("never-cleared", at, stepped=run.stepped, passes=len(interval.passes))
        is_early = interval.is_clipped_early and not interval.is_clipped and bool(interval.passes)
        if self._repeats(interval, "clipped-too-early", is_early and len(self._job.runs) == 1):
            self._job.found("clipped-nothing", self._clipped, stepped=run.stepped)
        sample = spread([each for each in run.parameters() if self._job.is_plain(each)])
        interval.begin(set(map(id, sample)))
        interval.mark(sample)

    def _repeats(self, interval: _Interval, key: str, is_fault: bool) -> bool:
        interval.strikes[key] += is_fault
        return is_fault and interval.strikes[key] >= _REPEATS
