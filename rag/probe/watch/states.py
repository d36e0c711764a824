"""Saved weights are copies, and loaded weights really load."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .job import Job
from .sites import Sites, frames, here, is_own

_FOLDER = __file__.rpartition(os.sep)[0]


class States:
    def __init__(self, job: Job) -> None:
        self._job, torch = job, job.torch
        # For a tensor of each `state_dict()`: where and at which step it was taken.
        self._taken = torch.utils.weak.WeakIdKeyDictionary()
        # The latest of them, for a dict of new tensors that share the weights' memory.
        self._latest = torch.utils.weak.WeakIdKeyDictionary()
        self._calls: Counter[Sites] = Counter()
        # By the module's id. A program may try a checkpoint in several ways.
        self._unloaded: dict[int, tuple[Sites, dict[str, Any]]] = {}
        job.listen(torch.nn.Module, "state_dict", after=self._taking)
        job.listen(torch.nn.Module, "load_state_dict", self._loading, self._loaded)
        job.listen(torch, "save", self._saving)

    def _taking(self, state: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        is_child = args or "destination" in kwargs or kwargs.get("keep_vars")
        first = None if is_child else next(iter(state.values()), None)
        if self._job.is_plain(first) and (sites := here()):
            self._taken[first] = sites, self._job.steps, first._version
            self._latest[module] = self._taken[first]
            self._calls[sites] += 1

    def _check_copy(self, state: Any, is_restoring: bool = False) -> None:
        first = next(iter(state.values()), None) if isinstance(state, Mapping) else None
        if self._job.is_plain(first) and first in self._taken:
            sites, step, version = self._taken[first]
            # One that is taken once may be meant as a live view, as for an average of weights.
            is_kept = self._calls[sites] > 1 or is_restoring
            if is_kept and self._job.steps > step and first._version != version:
                later = self._job.steps - step
                self._job.found("state-not-copied", sites, later=later, used=here())

    def _saving(self, obj: Any = None, *args: Any, **kwargs: Any) -> None:
        for each in (obj, *list(obj.values())[:16]) if isinstance(obj, dict) else ():
            self._check_copy(each)

    def _loading(self, module: Any, state_dict: Any, *args: Any, **kwargs: Any) -> None:
        own = next(module.parameters(), None)
        given = next(iter(state_dict.values()), None) if isinstance(state_dict, Mapping) else None
        are_plain = self._job.is_plain(own) and self._job.is_plain(given)
        is_restoring = are_plain and own.data_ptr() == given.data_ptr()  # type: ignore[union-attr]
        if is_restoring and given not in self._taken and module in self._latest:
            self._taken[given] = self._latest[module]
        self._check_copy(state_dict, is_restoring)

    def _loaded(self, result: Any, module: Any, state_dict: Any, *args: Any, **kwargs: Any) -> None:
        self._job.loaded.update(module.modules())
        self._unloaded.pop(id(module), None)
        missing, unused = result.missing_keys, result.unexpected_keys
        if not missing or not unused or not _is_called_by_user():
            return
        is_nothing = len(unused) == len(state_dict)
        own = dict([*module.named_parameters(), *module.named_buffers()])
        renamed = [
            (a, b)
            for a in unused[:200]
            for b in missing[:200]
            if _differ_by_prefix(a, b)
            and getattr(state_dict.get(a), "shape", 0) == getattr(own.get(b), "shape", 1)
        ]
        if is_nothing or len(dict(renamed)) > min(len(state_dict), 200) / 2:
            given, wanted = renamed[0] if renamed else (unused[0], missing[0])
            facts = {"loaded": len(state_dict) - len(unused), "total": len(state_dict)}
            inner = [key for key in unused if isinstance(state_dict.get(key), Mapping)]
            inner = [key for key in inner if wanted in state_dict[key]]
            self._unloaded[id(module)] = (
                here(),
                {"given": given, "wanted": wanted, "inner": inner, **facts},
            )

    def backward(self, loss: Any) -> None:
        self.exit()

    def exit(self) -> None:
        while self._unloaded:
            at, facts = self._unloaded.popitem()[1]
            self._job.found("keys-not-loaded", at, **facts)


def _differ_by_prefix(one: str, other: str) -> bool:
    is_renamed = "." in one and one.partition(".")[2] == other.partition(".")[2]
    return is_renamed or one.endswith(f".{other}") or other.endswith(f".{one}")


def _is_called_by_user() -> bool:
    """Libraries load a checkpoint in parts, and report what is missing themselves."""
    callers = (each.f_code for each in frames() if not each.f_code.co_filename.startswith(_FOLDER))
    return is_own(next(callers))
