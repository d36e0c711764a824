"""What each name in the user's running functions holds, so that a value can be followed back."""

from __future__ import annotations

import ast
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from .expressions import enclosing, resolve
from .passive import MISSING, Record, container, is_a, is_tensor, length, type_name
from .stack import LiveFrame
from .tensors import dtype_of, read, shape_of

_MAX_FRAMES = 6
_MAX_NAMES = 400
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_WRAPPERS = (zip, map, filter, enumerate)
_SEQUENCES: list[Any] = [[], (), range(0), {}.items()]
_SEQUENCE_ITERATORS = [type(iter(each)) for each in _SEQUENCES]


def named(frames: list[LiveFrame]) -> list[Record]:
    """Outermost first, so that of two calls of one line the inner one stands."""
    return [
        {"file": frame.file, "line": frame.line, "values": _values(frame)}
        for frame in frames[-_MAX_FRAMES:]
        if frame.tree
    ]


def _values(frame: LiveFrame) -> Record:
    scope = [node for node in enclosing(frame) if isinstance(node, (ast.Module, *_SCOPES))][-1]
    nodes = sorted(_names(scope), key=lambda node: abs(node.lineno - frame.line))
    found: Record = {}
    for node in nodes[: _MAX_NAMES * 4]:
        text = ast.unparse(node)
        if text not in found and len(found) < _MAX_NAMES:
            value = resolve(node, frame)
            if value is not MISSING:
                found[text] = _brief(value)
    return found


def _names(scope: ast.AST) -> Iterator[ast.expr]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            yield node
        if not isinstance(node, _SCOPES):
            yield from _names(node)


def _brief(value: Any) -> Record:
    found: Record = {"type": type_name(value)}
    stored = container(value)
    if stored:
        found.update(length=length(value), is_dict=stored[0] is dict)
    elif is_tensor(value):
        found["dtype"] = dtype_of(value)
        found["shape"] = shape_of(value)
        found["ndim"] = len(found["shape"])
        found["has_graph"] = read(value, "grad_fn") is not None
    elif is_a(value, "numpy.ndarray"):
        array = sys.modules["numpy"].asarray(value)
        found.update(dtype=array.dtype.name, shape=list(array.shape), ndim=array.ndim)
    elif type(value) is str:  # What kind of number it spells, and never the text.
        if re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", value[:40]):
            found["spells"] = "int" if value.strip().lstrip("+-").isdigit() else "float"
        if value[:40].strip().lower() in ("false", "no", "off", "0"):
            found["denies"] = True
    elif is_a(value, type):
        found["is_class"] = True
    elif _is_exhausted(value):
        found["exhausted"] = True
    return found


def _is_exhausted(value: Any) -> bool:
    if type(value) is types.GeneratorType:
        return value.gi_frame is None
    if any(type(value) is kind for kind in _WRAPPERS):
        return any(map(_is_exhausted, value.__reduce__()[1]))
    is_plain = any(type(value) is kind for kind in _SEQUENCE_ITERATORS)
    return is_plain and value.__length_hint__() == 0


def denied() -> list[str]:
    """The options that the command line sets to a word for false."""
    line = " ".join(sys.argv[1:])
    return re.findall(r"(?<!\S)(--[\w-]+)[ =](?:false|no|0)(?!\S)", line, re.IGNORECASE)


def config_files() -> list[str]:
    paths = [each.rpartition("=")[2] for each in sys.argv[1:]]
    return [each for each in paths if each.endswith((".yaml", ".yml", ".json"))]
