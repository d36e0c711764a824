"""Puts a snapshot together. A part that fails is left out, and the others stand."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
import warnings
import zlib
from collections.abc import Callable
from typing import Any

from . import autograd, conditions, expressions, lookups, named, paths, training
from .memory import memory
from .models import Models, walk
from .passive import Record, fields, is_a, loaded, type_name
from .stack import (
    LiveFrame,
    Variable,
    frames_of,
    locals_of,
    parsed,
    user_methods,
    user_variables,
    with_members,
)
from .tensors import Budget, gpu_settles
from .values import Values
from .versions import loaded_versions

_SECONDS = 3.0
_MAX_CHAIN = 4
_MAX_FRAMES = 24
_GPU_FAULTS = ("cuda error", "cublas", "cudnn", "nccl", "hip error", "out of memory")


def snapshot(error: BaseException) -> Record:
    """What the frames of this exception hold, as data that JSON can carry."""
    parsed.cache_clear()  # In a notebook, a file may have been edited since the last failure.
    # The guard keeps a tensor subclass's `__torch_function__` from running.
    guard = loaded("torch._C.DisableTorchFunction") or contextlib.nullcontext
    with warnings.catch_warnings(), guard():
        warnings.simplefilter("ignore")
        return _collect(error)


def chain(error: BaseException) -> list[BaseException]:
    """The exception and those that led to it, any of which may be the one to explain."""
    found = [error]
    while len(found) < _MAX_CHAIN:
        earlier = found[-1].__cause__ or found[-1].__context__
        if earlier is None or any(earlier is link for link in found):
            break
        found.append(earlier)
    return found


def fingerprint(message: str) -> int:
    """Tells apart the errors of two ranks on one line, without keeping their words."""
    return zlib.crc32("".join(message.strip().partition("\n")[0].split()).encode(errors="replace"))


def _collect(error: BaseException) -> Record:
    frames = frames_of(error)
    message = " ".join(part for part in error.args if type(part) is str)
    faulted = any(word in message.lower() for word in _GPU_FAULTS)
    values = Values(Budget(_SECONDS, gpu_is_sound=not faulted and bool(_attempt(gpu_settles))))
    found: Record = {
        "error": type_name(error),
        "fingerprint": fingerprint(message),
        "stack": list(map(_place, frames)),
        "pid": os.getpid(),
        "parent_pid": os.getppid(),
        "executable": sys.executable,
        "python": platform.python_version(),
    }

    def record(name: str, part: Callable[[], Any]) -> None:
        value = _attempt(part)
        if value is not None:
            found[name] = value

    own = [frame for frame in frames if frame.is_user]
    below = frames[frames.index(own[-1]) + 1 :] if own else frames
    variables = _attempt(lambda: user_variables(frames)) or []
    held = _attempt(lambda: with_members(variables)) or variables
    models = _attempt(lambda: Models(frames, held, values))
    optimizers = _attempt(lambda: training.optimizers(held)) or []

    # In order of worth: once the budget is spent, tensors are described without statistics.
    record("operands", lambda: expressions.operands(frames[-1], values))
    record("line_values", lambda: expressions.line_values(own[-1], values))
    record("guard", lambda: conditions.guard(frames, values))
    record("lookup", lambda: lookups.lookup(error, frames))
    record("layers", lambda: models.layers())
    record("batch", lambda: training.batch(frames, values))
    record("frames", lambda: [_frame(frame, values) for frame in _telling(own, below)])
    record("variables", lambda: _described(variables, values))
    record("named", lambda: named.named(own))
    record("drawn", lambda: training.drawn(frames))
    record("missing_path", lambda: paths.missing_path(error, frames))
    record("denied", named.denied)
    record("configs", named.config_files)
    record("state_dict", lambda: training.state_dict(frames, values))
    record("graph", lambda: autograd.graph(frames))
    record("cut", lambda: autograd.cut(variables, values))
    record("models", lambda: models.models())
    record("loader", lambda: training.loader(frames, held))
    record("optimizers", lambda: [training.describe_optimizer(*pair) for pair in optimizers])
    record("files", lambda: _files(own, held, models.roots))
    record("versions", loaded_versions)
    if "out of memory" in message.lower():
        record("memory", lambda: memory(models.roots, [held for _, held in optimizers], message))
    found.update(_attempt(lambda: autograd.modes(frames)) or {})
    return found


def _place(frame: LiveFrame) -> Record:
    """In the user's code, with the `ast` position of the expression that was running."""
    place: Record = {"file": frame.file, "line": frame.line, "function": frame.function}
    node = _attempt(lambda: expressions.running(frame)) if frame.is_user else None
    if node:
        place["node"] = expressions.position(node)
    return place


def _attempt(part: Callable[[], Any]) -> Any:
    try:
        return part()
    except Exception:
        return None


def _telling(own: list[LiveFrame], below: list[LiveFrame]) -> list[LiveFrame]:
    """The user's innermost frames, then both ends of the library's frames below them."""
    half = _MAX_FRAMES // 2
    return own[-half:] + below[:half] + below[half:][-half:]


def _frame(frame: LiveFrame, values: Values) -> Record:
    return {
        **_place(frame),
        "module": frame.package,
        "is_user": frame.is_user,
        "parameters": frame.parameters,
        "operands": _attempt(lambda: expressions.operands(frame, values)) or [],
        "variables": {v.name: values.describe(v.value, v.name) for v in locals_of(frame)},
    }


def _described(variables: list[Variable], values: Values) -> list[Record]:
    """Innermost scope first, shadowed names included."""
    return [
        {
            **values.describe(value, name),
            "function": "<module>" if is_global else frame.function,
        }
        for name, value, frame, is_global in variables[:-600:-1]
    ]


def _files(own: list[LiveFrame], held: list[Variable], roots: list[Any]) -> list[str]:
    objects = [module for root in roots for _, module in walk(root)]
    objects += [fields(variable.value).get("dataset", variable.value) for variable in held]
    examples = {id(type(value)): value for value in objects if not is_a(value, type)}
    files = [frame.file for frame in reversed(own)]
    files += [code.co_filename for value in examples.values() for code in user_methods(value)]
    return list(dict.fromkeys(files))[:32]
