"""The learning rate is alive, and its scheduler is stepped as often as it was set up for."""

from __future__ import annotations

import weakref
from typing import Any

from .job import Job, WatchedRun
from .sites import Sites, here

_DEAD = 1e-4
# Two cuts to a tenth.
_LOW = 0.0101
_ENOUGH = 32


class _Schedule:
    def __init__(self) -> None:
        self.peak = self.rate = self.initial = 0.0
        self.steps = self.last_alive = self.last_high = 0
        self.ticks = self.changes = self.last_tick = 0
        self.is_rising = self.is_on_plateau = False
        self.kinds: list[str] = []
        self.made: Sites = ()
        self.ticked: Sites = ()
        self.stepped: Sites = ()
        # The number of scheduler steps that it was set up for.
        self.length = 0

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"steps": self.steps, "ticks": self.ticks}
        facts |= {"peak": self.peak, "rate": self.rate}
        facts |= {"made": self.made, "stepped": self.stepped, "length": self.length}
        return facts | {"scheduler": "".join(self.kinds[-1:])}

    @property
    def is_per_batch(self) -> bool:
        return self.ticks >= self.steps - 1


class Rates:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._schedules: weakref.WeakKeyDictionary[WatchedRun, _Schedule] = (
            weakref.WeakKeyDictionary()
        )
        # It outlives its optimizer, which is often gone when the job exits.
        self._latest: _Schedule | None = None
        scheduler = job.torch.optim.lr_scheduler.LRScheduler
        job.listen(scheduler, "__init__", after=self._made)
        job.listen(scheduler, "step", self._ticking)
        job.listen(job.torch.optim.lr_scheduler.ReduceLROnPlateau, "step", self._measuring)

    def _of(self, scheduler: Any) -> _Schedule:
        # Accelerate and Lightning wrap the optimizer.
        inner = getattr(scheduler.optimizer, "optimizer", scheduler.optimizer)
        run = self._job.runs.get(inner)
        return self._schedules.setdefault(run, _Schedule()) if run else _Schedule()

    def _made(self, _: None, scheduler: Any, *args: Any, **kwargs: Any) -> None:
        schedule = self._of(scheduler)
        is_standard = type(scheduler).step is self._job.torch.optim.lr_scheduler.LRScheduler.step
        schedule.kinds.append(type(scheduler).__name__ if is_standard else "")
        schedule.made, schedule.ticks = here(), 0
        schedule.length = getattr(scheduler, "T_max", 0) or getattr(scheduler, "total_steps", 0)
        schedule.initial = max(map(float, scheduler.base_lrs))

    def _ticking(self, scheduler: Any, *args: Any, **kwargs: Any) -> None:
        schedule = self._of(scheduler)
        schedule.ticks += 1
        schedule.last_tick = schedule.steps
        if schedule.ticks < 4:
            schedule.ticked = here()

    def _measuring(self, scheduler: Any, metrics: Any, *args: Any, **kwargs: Any) -> None:
        """Only the metric's name tells which way is better."""
        self._of(scheduler).is_on_plateau = True
        if scheduler.num_bad_epochs >= max(1, scheduler.patience):
            best, last, mode = float(scheduler.best), float(metrics), scheduler.mode
            if last > best if mode == "min" else last < best:
                self._job.suspect("plateau-wrong-way", here(), mode=mode, best=best, last=last)

    def step(self, run: WatchedRun) -> None:
        rate = run.rate()
        # With no backward pass, the program only plots its schedule.
        if rate is None or not self._job.passes:
            return
        each = self._latest = self._schedules.get(run) or self._schedules.setdefault(
            run, _Schedule()
        )
        if rate != each.rate and run.steps > 1:
            each.changes, each.is_rising = each.changes + 1, rate > each.rate
        each.steps, each.rate, each.peak = run.steps, rate, max(rate, each.peak)
        each.made, each.stepped = each.made or run.made, run.stepped
        if rate > _LOW * each.peak:
            each.last_high = run.steps
        if rate > _DEAD * each.peak:
            each.last_alive = run.steps
        is_alone = len(each.kinds) == 1 and len(self._job.runs) == 1
        # A schedule may end at zero, but should not spend most of the run there.
        if each.peak and run.steps == 3 * each.last_alive + _ENOUGH:
            self._decayed(each, each.last_alive)
        elif not each.peak and run.steps == 16 * _ENOUGH and len(self._job.runs) == 1:
            self._job.found("rate-zero", each.made, **each.facts())
        elif is_alone and each.kinds == ["CosineAnnealingLR"] and each.is_per_batch:
            if each.ticks == 4 * each.length + _ENOUGH:
                self._job.suspect("cosine-per-batch", each.ticked, **each.facts())
        elif is_alone and each.kinds == ["OneCycleLR"] and run.steps > 0.9 * each.length:
            is_rare = 1 < each.ticks < run.steps / 4
            if is_rare:
                self._job.suspect("scheduler-per-epoch", each.ticked, **each.facts())

    def _decayed(self, each: _Schedule, alive: int) -> None:
        # A rate that follows the loss down has done its work.
        if not each.is_on_plateau and not self._job.keys & {"scheduler-per-batch", "rate-dead"}:
            key = "scheduler-per-batch" if each.is_per_batch else "rate-dead"
            self._job.found(key, each.ticked or each.made, alive=alive, **each.facts())

    def exit(self) -> None:
        each, self._latest = self._latest, None
        # A job that was cut short may not have reached the end of its first epoch.
        if each is None or each.steps < _ENOUGH or self._job.is_cut_short:
            return
        is_watched = len(each.kinds) == 1 and all(each.kinds)
        if is_watched and not each.ticks and not each.changes:
            self._job.found("scheduler-never-stepped", each.made, **each.facts())
        elif not each.peak:
            self._job.found("rate-zero", each.made, **each.facts())
        elif each.steps > 3 * each.last_alive:
            self._decayed(each, each.last_alive)
        elif each.is_per_batch and each.steps > 5 * each.last_high:
            self._job.suspect("scheduler-early", each.ticked, alive=each.last_high, **each.facts())
        elif is_watched and each.is_rising and each.peak < each.initial / 2:
            is_rare = 1 < each.ticks < each.steps / 4
            if is_rare and each.last_tick == each.steps:
                self._job.suspect("scheduler-per-epoch", each.ticked, **each.facts())
