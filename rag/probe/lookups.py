"""What a failed call or lookup asked for, and what was there."""

from __future__ import annotations

import ast
import gc
import inspect
import re
import sys
import types
from typing import Any

from .expressions import resolve, running
from .passive import MISSING, Record, entries, fields, is_a, parents, type_name
from .stack import LiveFrame, is_user_file

_BAD_CALL = re.compile(r"([\w.<>]+)\(\) (?:got (?:an unexp|multiple|some)|missing \d|takes )")
# A larger dict holds data, not fields.
_MOST_KEYS = 100
_MOST_NAMES = 5000
_MOST_CALLS = 12


def lookup(error: BaseException, frames: list[LiveFrame]) -> Record | None:
    message = error.args[0] if error.args and type(error.args[0]) is str else ""
    if is_a(error, TypeError) and (found := _BAD_CALL.match(message)):
        return _call(found[1], frames[-_MOST_CALLS:])
    if is_a(error, TypeError) and type(frames[-1].locals.get("self")) is inspect.Signature:
        return _bound(frames[-_MOST_CALLS:])
    if is_a(error, TypeError) and message.startswith("'module' object is not callable"):
        return _called_module(frames[-1])
    if type(error) is AttributeError and getattr(error, "name", None):
        return _attribute(error.obj, str(error.name))
    if type(error) is ImportError and error.name in sys.modules:
        return _attribute(sys.modules[error.name], "")
    if type(error) is KeyError:
        return _key(next(frame for frame in reversed(frames) if frame.is_user), message)
    return None


def _call(name: str, frames: list[LiveFrame]) -> Record:
    calls = [(frame, node) for frame in frames if isinstance(node := running(frame), ast.Call)]
    found: Record = {"calls": [_arguments(frame, node) for frame, node in calls]}
    targets = [target for frame, node in calls for target in _targets(frame, node)]
    function = _function(name, targets)
    if function is None:
        return found
    # Another method of the same object may be the one that was meant.
    methods = next((m for m in map(_methods, targets[::-1]) if function in m.values()), {})
    others = {key: _signature(one)["parameters"] for key, one in methods.items() if key[0] != "_"}
    return {**found, **_signature(function), "methods": others}


def _bound(frames: list[LiveFrame]) -> Record | None:
    """A decorator has checked the call itself, and its message does not name the function."""
    calls = [(frame, running(frame)) for frame in frames if frame.is_user]
    if not calls or not isinstance(node := calls[-1][1], ast.Call):
        return None
    function = _unwrapped(resolve(node.func, calls[-1][0]))
    if type(function) is not types.FunctionType:
        return None
    return {"calls": [_arguments(calls[-1][0], node)], **_signature(function)}


def _called_module(frame: LiveFrame) -> Record | None:
    node = running(frame)
    if not isinstance(node, ast.Call):
        return None
    members = fields(resolve(node.func, frame)).items()
    names = [name for name, each in members if callable(each)]
    return {"expression": ast.unparse(node.func), "names": names[:_MOST_NAMES]}


def _arguments(frame: LiveFrame, call: ast.Call) -> Record:
    spread = {
        ast.unparse(each.value): _keys(resolve(each.value, frame))
        for each in call.keywords
        if each.arg is None and isinstance(each.value, (ast.Name, ast.Attribute))
    }
    is_counted = not any(isinstance(argument, ast.Starred) for argument in call.args)
    return {
        "line": frame.line,
        "positional": len(call.args) if is_counted else None,
        "keywords": [each.arg for each in call.keywords if each.arg],
        "spread": spread,
    }


def _targets(frame: LiveFrame, call: ast.Call) -> list[Any]:
    """What is called, and the objects that it may be a method of."""
    parts = [call.func, *([call.func.value] if isinstance(call.func, ast.Attribute) else [])]
    found = [frame.locals.get("self", MISSING), *(resolve(part, frame) for part in parts)]
    return [each for each in found if each is not MISSING]


def _function(name: str, targets: list[Any]) -> types.FunctionType | None:
    """Decorators and `__call__` hide the function from the frames, so it is found by its name."""
    named = [
        each
        for each in gc.get_objects()
        if type(each) is types.FunctionType
        and name in (each.__qualname__, f"{each.__module__}.{each.__qualname__}")
        and "__wrapped__" not in vars(each)
    ]
    if len(named) > 1:
        called = [one for each in targets for one in (each, *_methods(each).values())]
        reached = {id(_unwrapped(each)) for each in called}
        named = [each for each in named if id(each) in reached]
    return named[0] if len(named) == 1 else None


def _unwrapped(value: Any) -> Any:
    if type(value) in (types.MethodType, staticmethod, classmethod):
        value = value.__func__
    return inspect.unwrap(value) if type(value) is types.FunctionType else value


def _classes(value: Any) -> tuple[type, ...]:
    return vars(type)["__mro__"].__get__(value) if is_a(value, type) else parents(value)


def _methods(value: Any) -> dict[str, types.FunctionType]:
    found = {k: _unwrapped(v) for each in _classes(value)[::-1] for k, v in vars(each).items()}
    return {name: each for name, each in found.items() if type(each) is types.FunctionType}


def _signature(function: types.FunctionType) -> Record:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    module = str(function.__module__)
    # A dataclass's `__init__` has no file of its own.
    file = fields(sys.modules.get(module)).get("__file__") or code.co_filename
    return {
        "module": module,
        "is_user": is_user_file(file),
        "file": code.co_filename,
        "line": code.co_firstlineno,
        "parameters": list(names),
    }


def _attribute(owner: Any, name: str) -> Record:
    is_package = is_a(owner, types.ModuleType)
    module = fields(owner).get("__name__") if is_package else _module_of(owner)
    file = fields(sys.modules.get(str(module))).get("__file__")
    stored = {} if is_package else _stored(owner)
    members = {key: one for each in parents(owner)[::-1] for key, one in vars(each).items()}
    return {
        "type": type_name(owner),
        "module": str(module),
        "is_user": module == "__main__" or (type(file) is str and is_user_file(file)),
        "names": _names(owner)[:_MOST_NAMES],
        "fields": [each for each in stored if not each.startswith("_")][:_MOST_KEYS],
        "holders": [key for key, held in stored.items() if _holds(held, name)][:_MOST_KEYS],
        "keys": _keys(owner),
        "properties": [name] if type(members.get(name)) is property else [],
    }


def _module_of(value: Any) -> Any:
    return vars(_classes(value)[0]).get("__module__", "builtins")


def _holds(value: Any, name: str) -> bool:
    return name in _stored(value) or name in _methods(value)


def _stored(value: Any) -> dict[str, Any]:
    found = dict(fields(value))
    if is_a(value, "torch.nn.Module"):
        found.pop("training", None)
        for table in ("_parameters", "_buffers", "_modules"):
            found.update(found.get(table, {}))
    return {name: each for name, each in found.items() if type(name) is str}


def _names(value: Any) -> list[str]:
    """As `dir`, which would call `__dir__`. A lazy package lists its names in `__all__`."""
    listed = [name for _, name in entries(fields(value).get("__all__"), _MOST_NAMES)]
    inherited = [name for each in _classes(value) for name in vars(each)]
    names = [name for name in (*_stored(value), *listed, *inherited) if type(name) is str]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def _key(frame: LiveFrame, key: str) -> Record | None:
    node = running(frame)
    if not isinstance(node, ast.Subscript):
        return None
    owner = resolve(node.value, frame)
    keys, asked = _keys(owner), resolve(node.slice, frame)
    if not keys or type(asked) is not str or asked != key:
        return None
    holders = [k for k, held in entries(owner, _MOST_KEYS) if k in keys and key in _keys(held)]
    found = {"expression": ast.unparse(node.value), "keys": keys, "holders": holders}
    return {**found, "index": ast.unparse(node.slice)}


def _keys(value: Any) -> list[str]:
    keys = [key for key, _ in entries(value, _MOST_KEYS + 1)]
    return [key for key in keys if type(key) is str] if len(keys) <= _MOST_KEYS else []
