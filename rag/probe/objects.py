"""Describes tables, sets, mappings that are no dicts, and objects that hold settings."""

from __future__ import annotations

import collections
import types
from typing import Any

from .passive import Record, entries, fields, is_a, key_name, loaded, parents

MAX_KEYS = 50
# Where mappings that are no dicts keep their items, as OmegaConf's and TensorDict do.
_STORES = ("data", "_data", "_content", "_tensordict", "_store")


def describe_object(value: Any) -> Record:
    kind, own = type(value), fields(value)
    # Only the libraries' own classes are asked: a subclass may have the user's code.
    if kind is loaded("pandas.DataFrame"):
        return {"shape": list(value.shape), "columns": _names(value.columns[:MAX_KEYS])}
    if kind is loaded("pandas.Series"):
        return {"shape": list(value.shape), "dtype": str(value.dtype)}
    if kind is loaded("datasets.Dataset"):
        return {"shape": list(value.shape), "columns": _names(value.column_names)}
    if is_a(value, "scipy.sparse.spmatrix") or is_a(value, "scipy.sparse.sparray"):
        return {"shape": list(map(int, own["_shape"]))}
    for base in (set, frozenset, range, collections.deque):
        if is_a(value, base):
            return {"length": base.__len__(value)}
    if is_a(value, "collections.abc.Mapping") and not is_a(value, "os._Environ"):
        for store in (own[name] for name in _STORES if type(own.get(name)) is dict):
            return {"length": len(store), "keys": _names(k for k, _ in entries(store, MAX_KEYS))}
    slots = [
        name
        for parent in parents(value)
        for name, member in vars(parent).items()
        if type(member) is types.MemberDescriptorType
    ]
    public = [name for name in (*own, *slots) if type(name) is str and not name.startswith("_")]
    return {"attributes": public[:MAX_KEYS]} if public else {}


def _names(keys: Any) -> list[str | int]:
    return [key_name(key) for key in keys][:MAX_KEYS]
