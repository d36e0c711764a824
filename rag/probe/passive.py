"""Looks at objects without running their code: no property, `__getattr__` or `__repr__`."""

from __future__ import annotations

import inspect
import itertools
import sys
import types
from typing import Any

Record = dict[str, Any]

MISSING: Any = object()
_MAX_NAME = 200


def loaded(path: str) -> Any:
    """The object at a dotted path such as `torch.nn.Module`, if the program has imported it."""
    module, _, name = path.rpartition(".")
    return fields(sys.modules.get(module)).get(name)


def is_a(value: object, kind: type | str) -> bool:
    """Like `isinstance`, which would read a `__class__` property and call metaclass hooks."""
    base = loaded(kind) if isinstance(kind, str) else kind
    return any(parent is base for parent in parents(value))


def parents(value: object) -> tuple[type, ...]:
    found: tuple[type, ...] = vars(type)["__mro__"].__get__(type(value))
    return found


def type_name(value: object) -> str:
    return str(vars(type)["__name__"].__get__(type(value)))


def is_tensor(value: object) -> bool:
    return is_a(value, "torch.Tensor")


def is_module(value: object) -> bool:
    return is_a(value, "torch.nn.Module")


def is_code(value: object) -> bool:
    """Whether this is a class, a function or a Python module, as opposed to data."""
    kinds = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)
    return any(is_a(value, kind) for kind in (*kinds, types.MethodType))


def fields(value: object) -> dict[str, Any]:
    """The instance's own attributes."""
    for parent in parents(value):
        slot = vars(parent).get("__dict__")
        if type(slot) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            found = slot.__get__(value)  # type: ignore[union-attr]
            return found if type(found) is dict else {}
    return {}


def attribute(value: object, name: str) -> Any:
    """`value.name` where that is stored data, a torch module's included; otherwise MISSING."""
    if is_module(value):
        for table in ("_parameters", "_buffers", "_modules"):
            if name in fields(value).get(table, ()):
                return fields(value)[table][name]
    found = inspect.getattr_static(value, name, MISSING)
    if type(found) is types.MemberDescriptorType:
        return found.__get__(value)
    computed = not is_code(found) and any("__get__" in vars(kind) for kind in parents(found))
    return MISSING if computed else found


def container(value: object) -> tuple[Any, Any] | None:
    """The built-in type that stores a list's, tuple's or dict's items, and what it applies to."""
    if is_a(value, "collections.UserDict"):  # A tokenizer's output is one.
        value = fields(value).get("data")
    return next(((base, value) for base in (list, tuple, dict) if is_a(value, base)), None)


def length(value: object) -> int | None:
    """Of a list, a tuple or a dict."""
    found = container(value)
    return found[0].__len__(found[1]) if found else None


def entries(value: object, limit: int) -> list[tuple[Any, Any]]:
    """A container's first indexes or keys, with their items."""
    found = container(value)
    if found is None:
        return []
    base, store = found
    pairs = dict.items(store) if base is dict else enumerate(base.__iter__(store))
    return list(itertools.islice(pairs, limit))


def key_name(key: object) -> str | int:
    if type(key) is int:
        return key
    return key[:_MAX_NAME] if type(key) is str else f"<{type_name(key)}>"
