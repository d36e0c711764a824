"""How far the training has come, and whether its weights move."""

from __future__ import annotations

import math
import weakref
from typing import Any

from .job import FIRST, Job, WatchedRun, fingerprint_of, is_due, spread

_STUCK = 4 * FIRST


class TrainingProgress:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._starts: weakref.WeakKeyDictionary[WatchedRun, list[str]] = weakref.WeakKeyDictionary()
        self._first: float | None = None
        self._loss: Any = None
        self._moved: bool | None = None
        self._is_flat = True

    def backward(self, loss: Any) -> None:
        if loss.numel() == 1 and not loss.is_complex():
            self._loss = loss.detach()
            self._first = loss.item() if self._first is None else self._first

    def before_step(self, run: WatchedRun) -> None:
        if not run.steps and not self._moved:
            self._starts[run] = self._weights(run)

    def step(self, run: WatchedRun) -> None:
        job = self._job
        if is_due(run.steps) and self._starts.get(run) and not self._moved:
            self._moved = self._weights(run) != self._starts[run]
        if is_due(run.steps) and run.steps <= _STUCK and self._is_flat:
            matrices = [each.grad for each in run.parameters() if each.dim() > 1]
            is_known = len(matrices) > 1 and all(map(job.is_plain, matrices))
            self._is_flat = is_known and not any(each.detach().any() for each in matrices)
        # Any other finding is the better explanation.
        is_alone = len(job.runs) == 1 and not job.keys
        if run.steps == _STUCK and is_alone and run.rate() and job.passes > run.passes:
            if self._is_flat:
                job.found("gradients-zero", run.made)
            elif self._moved is False:
                dtype = str(run.parameters()[0].dtype)
                job.found("weights-still", run.made, rate=run.rate(), dtype=dtype)
        if job.steps >= FIRST and is_due(job.steps):
            self._say(is_final=False)

    def exit(self) -> None:
        if self._job.passes or self._job.steps:
            self._say(is_final=True)

    def _weights(self, run: WatchedRun) -> list[str]:
        plain = [each.detach() for each in run.parameters() if self._job.is_plain(each)]
        if run.parameters() and not plain:
            self._job.cannot_see("the weights and gradients of a sharded or quantized model")
        return [str(each.abs().sum(dtype=self._job.torch.float32).item()) for each in plain] + [
            fingerprint_of(each) for each in spread(plain)
        ]

    def _say(self, is_final: bool) -> None:
        job, loss = self._job, None if self._loss is None else self._loss.item()
        record = {"key": "progress", "final": is_final, "steps": job.steps, "passes": job.passes}
        record |= {"finite": None if loss is None else math.isfinite(loss), "moved": self._moved}
        job.report(record | {"first_loss": _number(self._first), "loss": _number(loss)})


def _number(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and math.isfinite(value) else None
