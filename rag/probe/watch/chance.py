"""The loss leaves the level that a model reaches without looking at its input."""

from __future__ import annotations

import math
from typing import Any

from .graph import Operation, Trace
from .job import Job
from .sites import Sites

# The batches after which it should have done so, and the fewest that are judged at the end.
_LONG, _SHORT = 512, 48
_EXPLAINING = ("scheduler", "cosine", "broadcast", "cut", "not-in-optimizer", "reshape")
_BINARY = ("BinaryCrossEntropy", "BinaryCrossEntropyWithLogits")


class Chance:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.restart()

    def restart(self) -> None:
        self._at: Sites = ()
        # 1 for a mean squared error, and 0 for a loss that has no known level.
        self._classes = 0
        # Each loss, and the level of chance for its batch.
        self._losses: list[Any] = []
        self._levels: list[Any] = []

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        # An adversary should stay at chance.
        classes = self._count_classes(graph[-1]) if graph and len(self._job.runs) < 2 else 0
        if not classes or (classes, graph[-1].sites) != (self._classes, self._at):
            self.restart()
            self._classes, self._at = classes, graph[-1].sites if classes else ()

    def _count_classes(self, loss: Operation) -> int:
        target = loss.saved("target")
        if loss.saved("reduction") != 1 or not self._job.is_plain(target) or not loss.inputs[0]:
            return 0
        if loss.name in _BINARY:
            return 2 if (target.eq(0) | target.eq(1)).all() else 0
        return loss.inputs[0].shape[-1] if loss.name == "NllLoss" else int(loss.name == "MseLoss")

    def backward(self, loss: Any) -> None:
        if not self._classes or len(self._losses) >= _LONG or loss.grad_fn is None or loss.dim():
            return
        if self._classes == 1:
            last = Operation(loss.grad_fn)
            target = last.saved("target") if last.name == "MseLoss" else None
            if not self._job.is_plain(target) or not target.dim() or len(target) < 8:
                return
            self._levels.append(target.detach().float().var(0).mean())
        self._losses.append(loss.detach().clone())
        if len(self._losses) == _LONG:
            self._judge()

    def exit(self) -> None:
        if _SHORT <= len(self._losses) < _LONG:
            self._judge()
        self.restart()

    def _quarters(self, values: list[Any]) -> list[float]:
        return [float(part.mean()) for part in self._job.torch.stack(values).float().chunk(4)][1:]

    def _judge(self) -> None:
        job, losses = self._job, self._quarters(self._losses)
        levels = self._quarters(self._levels) if self._levels else [math.log(self._classes)] * 3
        # Any other finding is the better explanation. Targets that drift are the model's own.
        if job.keys or not 0 < max(levels) < 1.5 * min(levels):
            return
        guess = "the mean" if self._levels else f"among {self._classes} classes"
        facts = {"loss": losses[-1], "level": levels[-1], "guess": guess}
        shares = [loss / level for loss, level in zip(losses, levels)]
        # A slow start is no fault.
        is_flat = len(self._losses) >= _LONG // 4 and shares[-1] > 0.99 * min(shares[0], 1)
        is_explained = any(key.startswith(_EXPLAINING) for key in job.suspects)
        if is_flat and not is_explained and all(0.97 < each < 1.1 for each in shares):
            job.found("loss-at-chance", self._at, passes=len(self._losses), **facts)
        elif shares[-1] > 0.5:  # It may only be learning its samples by heart.
            job.suspect("loss-near-chance", self._at, passes=len(self._losses), **facts)
