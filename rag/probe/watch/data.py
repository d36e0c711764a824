"""Epochs and DataLoader workers do not repeat their samples."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from .job import Job
from .sites import Sites, definition, here

_EPOCHS = 3
_GENERATORS = ("Generator", "RandomState", "Random")


class _Loader:
    def __init__(self) -> None:
        self.at: Sites = ()
        self.epochs = 0
        # What decided the order of each epoch that was trained on.
        self.orders: list[object] = []


class _Epoch:
    def __init__(self, loader: Any, passes: int) -> None:
        self.loader, self.passes = weakref.ref(loader), passes
        self.batches: list[list[str | None]] = []


class Data:
    def __init__(self, job: Job) -> None:
        self._job, self._data = job, job.torch.utils.data
        self._loaders: weakref.WeakKeyDictionary[Any, _Loader] = weakref.WeakKeyDictionary()
        self._epochs: weakref.WeakKeyDictionary[Any, _Epoch] = weakref.WeakKeyDictionary()
        job.listen(self._data.DataLoader, "__iter__", after=self._beginning)
        job.listen(self._data.dataloader._BaseDataLoaderIter, "__next__", after=self._loaded)

    def _beginning(self, iterator: Any, loader: Any) -> None:
        state = self._loaders.setdefault(loader, _Loader())
        state.epochs += 1
        if state.epochs <= 2 * _EPOCHS:
            state.at = here()
            self._epochs[iterator] = _Epoch(loader, self._job.passes)

    def _loaded(self, batch: Any, iterator: Any) -> None:
        epoch = self._epochs.get(iterator)
        loader = epoch and epoch.loader()
        if epoch is None or loader is None:
            return
        epoch.batches.append([self._fingerprint(each) for each in _fields(batch)])
        state, workers = self._loaders[loader], loader.num_workers
        # A validation loader may repeat itself.
        is_training = self._job.passes > epoch.passes
        if len(epoch.batches) == 2 and is_training:
            self._check_order(loader, state, epoch)
        if len(epoch.batches) == max(2, workers + 2):
            del self._epochs[iterator]
            if workers > 1 and is_training:
                self._check_workers(loader, state, epoch.batches)

    def _check_order(self, loader: Any, state: _Loader, epoch: _Epoch) -> None:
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

    def _check_workers(self, loader: Any, state: _Loader, batches: list[list[str | None]]) -> None:
        """Batches come from the workers in turn."""
        dataset, workers = loader.dataset, loader.num_workers
        is_stream = isinstance(dataset, self._data.IterableDataset)
        method = definition(
            getattr(type(dataset), "__iter__" if is_stream else "__getitem__", None)
        )
        first, second, third, fourth = batches[:2] + batches[workers:]
        if is_stream and first == second and third == fourth and first != third:
            self._job.found("workers-repeat-stream", method or state.at, workers=workers)
        elif not is_stream and self._generator(loader, method):
            self._job.found("workers-share-generator", method, workers=workers)

    def _generator(self, loader: Any, method: Sites) -> bool:
        """Whether each sample draws from a generator that was made before the workers were."""
        names = set(method[0].code.co_names) if method else set()
        if loader.worker_init_fn or names & {
            "get_worker_info",
            "seed",
            "manual_seed",
            "default_rng",
        }:
            return False
        held = getattr(loader.dataset, "__dict__", {})
        return any(type(held.get(name)).__name__ in _GENERATORS for name in names)

    def _fingerprint(self, field: Any) -> str | None:
        if self._job.is_plain(field) and field.is_cpu and field.numel() > 1:
            values = field.detach().flatten()
            return str(values[:: len(values) // 61 + 1].tolist())
        return None


def _fields(batch: Any) -> Iterator[Any]:
    if isinstance(batch, (Mapping, list, tuple)):
        for each in list(batch.values() if isinstance(batch, Mapping) else batch)[:8]:
            yield from _fields(each)
    else:
        yield batch
