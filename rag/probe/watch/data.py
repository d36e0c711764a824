"""Epochs and DataLoader workers do not repeat their samples."""

from __future__ import annotations

import dis
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from .graph import Operation, Trace
from .job import FIRST, Job, fingerprint_of
from .sites import Sites, definition, here

_EPOCHS = 3
_MOST_LOOPS = 64
_GENERATORS = ("Generator", "RandomState", "Random")
_SEEDING = {"seed", "manual_seed", "default_rng"}
_OWN_SEED = {"get_worker_info", "initial_seed", "getpid", "time", "urandom", "get_state"}


class _Loop:
    """One place that goes through one dataset."""

    def __init__(self, at: Sites) -> None:
        self.at = at
        self.epochs = 0
        # What decided the order of each epoch that was trained on.
        self.orders: list[object] = []
        # For each epoch that has had only its first batch: that batch, and the passes before it.
        self.firsts: list[tuple[object, int]] = []


class _Epoch:
    def __init__(self, loader: Any, loop: _Loop, passes: int) -> None:
        # A loader with lasting workers holds its iterator. Any other may have no name.
        self.loader = weakref.ref(loader) if loader.persistent_workers else lambda: loader
        self.loop, self.passes = loop, passes
        self.batches: list[list[str | None]] = []


class Data:
    def __init__(self, job: Job) -> None:
        self._job, self._data = job, job.torch.utils.data
        self._loops: dict[tuple[Sites, int], _Loop] = {}
        self._epochs: weakref.WeakKeyDictionary[Any, _Epoch] = weakref.WeakKeyDictionary()
        self._made: weakref.WeakKeyDictionary[Any, Sites] = weakref.WeakKeyDictionary()
        # Where the latest loader was made, if it does not shuffle.
        self._in_order: Sites = ()
        # For each loss: the class of each traced batch, or None if it had several.
        self._classes: dict[Sites, list[int | None]] = {}
        job.listen(self._data.DataLoader, "__init__", after=self._making)
        job.listen(self._data.DataLoader, "__iter__", after=self._beginning)
        job.listen(self._data.dataloader._BaseDataLoaderIter, "__next__", after=self._loaded)

    def restart(self) -> None:
        self._loops.clear()
        self._classes.clear()

    def _making(self, _: None, loader: Any, *args: Any, **kwargs: Any) -> None:
        self._made[loader] = here()

    def _beginning(self, iterator: Any, loader: Any) -> None:
        self._job.batch_size = loader.batch_size
        is_in_order = type(loader.sampler) is self._data.SequentialSampler and loader.batch_size
        self._in_order = self._made.get(loader, ()) if is_in_order else ()
        key = here(), id(loader.dataset)
        if key in self._loops or len(self._loops) < _MOST_LOOPS:
            loop = self._loops.setdefault(key, _Loop(key[0]))
            loop.epochs += 1
            if loop.epochs <= 2 * FIRST:
                self._epochs[iterator] = _Epoch(loader, loop, self._job.passes)

    def _loaded(self, batch: Any, iterator: Any) -> None:
        epoch = self._epochs.get(iterator)
        loader = epoch.loader() if epoch else None
        if epoch is None or loader is None:
            return
        epoch.batches.append([self._fingerprint(each) for each in _fields(batch)])
        state, workers = epoch.loop, loader.num_workers
        self._check_restarts(loader, epoch)
        # A validation loader may repeat itself.
        is_training = self._job.passes > epoch.passes
        if len(epoch.batches) == 2 and is_training:
            self._check_order(loader, state, epoch)
        if len(epoch.batches) == max(2, workers + 2):
            del self._epochs[iterator]
            if workers > 1 and is_training:
                self._check_workers(loader, state, epoch.batches)

    def _check_restarts(self, loader: Any, epoch: _Epoch) -> None:
        firsts = epoch.loop.firsts
        firsts[:] = [*firsts, (epoch.batches[0], epoch.passes)] if len(epoch.batches) == 1 else []
        is_same = len(firsts) == FIRST and all(batch == firsts[0][0] for batch, _ in firsts)
        is_each_step = is_same and firsts[-1][1] - firsts[0][1] == FIRST - 1
        is_sized = type(loader.sampler) is self._data.SequentialSampler
        if is_each_step and is_sized and any(epoch.batches[0]) and len(loader) > 1:
            self._job.suspect("same-batch", epoch.loop.at, batches=len(loader), steps=FIRST)

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        target = graph[-1].saved("target") if graph and graph[-1].name == "NllLoss" else None
        if not self._in_order or not self._job.is_plain(target) or target.numel() < FIRST:
            return
        present, seen = target.unique().tolist(), self._classes.setdefault(graph[-1].sites, [])
        seen.append(present[0] if len(present) == 1 else None)
        if len(seen) >= FIRST and seen.count(None) <= len(seen) / 4 and len({*seen} - {None}) > 1:
            alone = len(seen) - seen.count(None)
            self._job.found("sorted-by-class", self._in_order, alone=alone, batches=len(seen))

    def _check_order(self, loader: Any, state: _Loop, epoch: _Epoch) -> None:
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        if type(sampler) is self._data.DistributedSampler and sampler.shuffle:
            key, order = "set-epoch-missing", [sampler.seed, sampler.epoch]
        elif type(sampler) is self._data.RandomSampler and any(epoch.batches[0]):
            key, order = "same-order-each-epoch", epoch.batches[:2]
        else:
            return
        # A new optimizer means a new run, which may well use the same seed.
        state.orders.append([order, self._job.optimizers])
        if state.orders[-_EPOCHS:] == state.orders[-1:] * _EPOCHS:
            self._job.found(key, state.at, epochs=_EPOCHS)

    def _check_workers(self, loader: Any, state: _Loop, batches: list[list[str | None]]) -> None:
        """Batches come from the workers in turn."""
        dataset, workers = loader.dataset, loader.num_workers
        is_stream = isinstance(dataset, self._data.IterableDataset)
        method = definition(
            getattr(type(dataset), "__iter__" if is_stream else "__getitem__", None)
        )
        first, second, third, fourth = batches[:2] + batches[workers:]
        if is_stream and first == second and third == fourth and first != third:
            self._job.found("workers-repeat-stream", method or state.at, workers=workers)
        elif _seeds_alike(loader.worker_init_fn):
            self._job.found(
                "workers-share-seed", definition(loader.worker_init_fn), workers=workers
            )
        elif not is_stream and not loader.worker_init_fn and _draws_from_copy(dataset):
            self._job.found("workers-share-generator", method, workers=workers)

    def _fingerprint(self, field: Any) -> str | None:
        is_telling = self._job.is_plain(field) and field.is_cpu and field.numel() > 1
        return fingerprint_of(field) if is_telling else None


def _draws_from_copy(dataset: Any) -> bool:
    """Whether each sample draws from a generator that was made before the workers were."""
    method = getattr(type(dataset), "__getitem__", None)
    names = {name for site in definition(method) for name in site.code.co_names}
    held = {**getattr(method, "__globals__", {}), **getattr(dataset, "__dict__", {})}
    is_drawn = any(type(held.get(name)).__name__ in _GENERATORS for name in names)
    return is_drawn and not names & (_SEEDING | _OWN_SEED)


def _seeds_alike(function: Any) -> bool:
    """Whether a `worker_init_fn` seeds with nothing that differs between the workers."""
    for site in definition(function):
        code, names = site.code, set(site.code.co_names)
        reads = [each for each in dis.get_instructions(code) if "LOAD_FAST" in each.opname]
        # With no number, `seed()` takes a new one from the system.
        has_number = any(type(each) is int for each in code.co_consts) or "SEED" in str(names)
        return bool(names & _SEEDING and has_number and not reads and not names & _OWN_SEED)
    return False


def _fields(batch: Any) -> Iterator[Any]:
    if isinstance(batch, (Mapping, list, tuple)):
        for each in list(batch.values() if isinstance(batch, Mapping) else batch)[:8]:
            yield from _fields(each)
    else:
        yield batch
