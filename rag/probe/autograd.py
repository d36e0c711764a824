"""The graph of a failed backward pass, and the modes in force where the program failed."""

from __future__ import annotations

import ast
import collections
import sys
from collections.abc import Iterator
from typing import Any

from .expressions import enclosing, resolve
from .passive import MISSING, Record, entries, fields, is_a, is_tensor, type_name
from .stack import LiveFrame, Variable
from .tensors import read
from .values import Values

_MAX_NODES = 5000
_MAX_NAMES = 60
_MAX_CUT = 16


def graph(frames: list[LiveFrame]) -> list[str] | None:
    """The distinct operations behind the tensor whose backward pass failed, nearest first."""
    calls = [
        f for f in frames if f.package == "torch.autograd" and f.function in ("backward", "grad")
    ]
    if not calls:
        return None
    given = calls[0].locals.get("tensors", calls[0].locals.get("outputs"))
    outputs = [given, *(item for _, item in entries(given, 8))]
    waiting = collections.deque(read(tensor, "grad_fn") for tensor in outputs if is_tensor(tensor))
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MAX_NODES:
        node = waiting.popleft()
        if node is not None and id(node) not in seen:
            seen[id(node)] = node
            waiting.extend(following for following, _ in node.next_functions)
    return list(dict.fromkeys(map(type_name, seen.values())))[:_MAX_NAMES]


def cut(variables: list[Variable], values: Values) -> list[Record]:
    """The tensors without a gradient that were first assigned after one that has it."""
    found = []
    tracked = False
    for name, value, _, _ in variables:
        if is_tensor(value):
            if read(value, "requires_grad"):
                tracked = True
            elif tracked:
                found.append(values.describe(value, name))
    return found[:_MAX_CUT]


def modes(frames: list[LiveFrame]) -> Record:
    """The failure has unwound every `with` block, so they are read back from the source."""
    torch = sys.modules.get("torch")
    if torch is None:
        return {}
    found = {
        "grad_enabled": torch.is_grad_enabled(),
        "inference_mode": torch.is_inference_mode_enabled(),
        "autocast": torch.is_autocast_enabled(),
    }
    for frame in frames:
        for name, switch in _contexts(frame):
            known = switch if type(switch) is bool else None
            if name in ("no_grad", "enable_grad"):
                found["grad_enabled"] = name == "enable_grad"
            elif name == "set_grad_enabled":
                found["grad_enabled"] = known
            elif name == "inference_mode":
                found["inference_mode"] = known
                found["grad_enabled"] = None if known is None else not known
            elif name == "autocast":
                found["autocast"] = known
    return {name: value for name, value in found.items() if value is not None}


def _contexts(frame: LiveFrame) -> Iterator[tuple[str, Any]]:
    """The context managers around the frame's line, each with the argument that switches it on."""
    if frame.in_torch and frame.function in ("decorate_context", "decorate_autocast"):
        factory = frame.locals.get("ctx_factory")
        context = getattr(factory, "__self__", frame.locals.get("autocast_instance"))
        own = fields(context)
        yield type_name(context), own.get("mode", own.get("_enabled", True))
    elif frame.is_user:
        blocks = [node for node in enclosing(frame)[:-1] if isinstance(node, ast.With)]
        for call in (item.context_expr for block in blocks for item in block.items):
            if isinstance(call, ast.Call):
                yield from _context(call, frame)


def _context(call: ast.Call, frame: LiveFrame) -> Iterator[tuple[str, Any]]:
    kind = resolve(call.func, frame)
    if kind is not MISSING and is_a(kind, type) and kind.__module__.startswith("torch."):
        switches = [named.value for named in call.keywords if named.arg in ("mode", "enabled")]
        switches += [] if kind.__name__ == "autocast" else call.args
        yield kind.__name__, resolve(switches[0], frame) if switches else True
