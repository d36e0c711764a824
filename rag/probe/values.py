"""Describes any value that a program holds."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Hashable

from .objects import MAX_KEYS, describe_object
from .passive import (
    Record,
    container,
    entries,
    fields,
    is_a,
    is_module,
    is_tensor,
    key_name,
    parents,
    type_name,
)
from .tensors import Budget, describe_array, describe_tensor, read

_DEPTH = 3
_FIRST_ITEMS = 4
_MAX_ITEMS = 8
_MAX_COMPARED = 512
# Past this many values in one snapshot, containers are no longer opened.
_MAX_VALUES = 8000


class Values:
    """Describes values within one budget, and reads each tensor once."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._count = 0
        # Holding the tensor keeps its id from being reused.
        self._tensors: dict[int, tuple[object, Record]] = {}

    def describe(self, value: object, name: str, depth: int = _DEPTH) -> Record:
        self._count += 1
        found: Record = {"name": name, "type": type_name(value), "kind": "other"}
        with contextlib.suppress(Exception):
            found.update(self._details(value, name, depth))
        return found

    def _details(self, value: object, name: str, depth: int) -> Record:
        if is_tensor(value):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = value, describe_tensor(value, self.budget)
            return self._tensors[id(value)][1]
        if is_a(value, "numpy.ndarray") or is_a(value, "numpy.generic"):
            return describe_array(value, self.budget)
        if is_module(value):
            return {"kind": "module", "training": fields(value).get("training") is True}
        stored = container(value)
        if stored is None:
            return _simple(value)
        base, store = stored
        found: Record = {"kind": base.__name__, "length": base.__len__(store)}
        if base is dict:
            found["keys"] = [key_name(key) for key, _ in entries(value, MAX_KEYS)]
        if depth > 0 and self._count < _MAX_VALUES and not self.budget.spent:
            found["items"] = [
                {"key": key, **self.describe(item, f"{name}[{key!r}]", depth - 1)}
                for key, item in _telling_items(value, _MAX_ITEMS if base is dict else _FIRST_ITEMS)
            ]
        return found


def _simple(value: object) -> Record:
    if value is None:
        return {"kind": "none"}
    if type(value) is bool:
        return {"kind": "bool", "value": value}
    if type(value) is int:
        return {"kind": "int", "value": value} if abs(value) < 1 << 63 else {"kind": "int"}
    if is_a(value, "torch.device") or is_a(value, "torch.dtype"):
        return {"value": str(value).removeprefix("torch.")}
    if is_a(value, "PIL.Image.Image"):
        own = fields(value)
        return {"size": list(own["_size"]), "mode": own.get("_mode") or own["mode"]}
    if type(value) is types.GeneratorType and value.gi_frame is None:
        return {"kind": "iterator", "finished": True}
    if any("__next__" in vars(parent) for parent in parents(value)):
        return {"kind": "iterator"}
    if type(value) is str and not value:
        return {"kind": "str", "length": 0}
    kinds = ({"kind": kind.__name__} for kind in (int, float, str) if is_a(value, kind))
    return next(kinds, None) or describe_object(value)


def _telling_items(value: object, first: int) -> list[tuple[str | int, object]]:
    """The first few items, then those unlike any before them."""
    chosen: list[tuple[str | int, object]] = []
    seen = set()
    for key, item in entries(value, _MAX_COMPARED):
        form = _form(item, depth=1)
        if len(chosen) < first or form not in seen:
            chosen.append((key_name(key), item))
            seen.add(form)
        if len(chosen) == _MAX_ITEMS:
            break
    return chosen


def _form(value: object, depth: int) -> Hashable:
    """What must agree for values to be batched together."""
    if is_tensor(value):
        return read(value, "shape"), read(value, "dtype"), read(value, "device")
    if is_a(value, "numpy.ndarray"):
        array = sys.modules["numpy"].asarray(value)
        return "array", array.shape, array.dtype
    stored = container(value)
    if stored is None:
        return type_name(value)
    base, store = stored
    inside = entries(value, _MAX_ITEMS if depth else 0)
    return base, base.__len__(store), *((key_name(k), _form(v, depth - 1)) for k, v in inside)
