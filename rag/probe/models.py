"""The torch modules that a program holds: their paths, settings and parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from .passive import Record, entries, fields, is_a, is_module, is_tensor, type_name
from .stack import LiveFrame, Variable, user_methods
from .tensors import contents, dtype_of, read
from .values import Values

_MAX_WALKED = 5000
_MAX_CANDIDATES = 64
_MAX_MODELS = 6
_MAX_LAYERS = 16
_MAX_LEAVES = 150
MAX_NAMES = 400
# Settings that torch spells as one of a few words. Any other string might be the user's data.
_ENUMERATED = ("reduction", "padding", "padding_mode", "mode", "nonlinearity", "approximate")


def children(module: object) -> list[tuple[str, Any]]:
    table = entries(fields(module).get("_modules"), _MAX_WALKED)
    return [(name, child) for name, child in table if child is not None]


def walk(root: object) -> list[tuple[tuple[str, ...], Any]]:
    """Each module with its path, in definition order. A shared one comes once per path."""
    found: list[tuple[tuple[str, ...], Any]] = []
    waiting: list[tuple[tuple[str, ...], Any, tuple[int, ...]]] = [((), root, ())]
    while waiting and len(found) < _MAX_WALKED:
        path, module, above = waiting.pop()
        if id(module) not in above:
            found.append((path, module))
            above = (*above, id(module))
            waiting += [((*path, name), child, above) for name, child in children(module)[::-1]]
    return found


def stored(root: object, table: str = "_parameters") -> Iterator[tuple[str, Any]]:
    """The tensors of one of torch's tables, under their names in a state dict."""
    for path, module in walk(root):
        unsaved = fields(module).get("_non_persistent_buffers_set", ())
        for name, tensor in entries(fields(module).get(table), _MAX_WALKED):
            if is_tensor(tensor) and name not in unsaved:
                yield ".".join((*path, name)), tensor


def _is_leaf(module: object) -> bool:
    # Attention does its own work, though it holds its output projection as a child.
    return not children(module) or is_a(module, "torch.nn.MultiheadAttention")


def _size(module: object) -> int:
    return sum(read(tensor, "numel")() for _, tensor in stored(module))


def _has_parameters(module: object) -> bool:
    return next(stored(module), None) is not None


class _Place(NamedTuple):
    root: Any
    path: tuple[str, ...]


class Models:
    """The modules on the stack and in the variables, each placed in the model that holds it."""

    def __init__(self, frames: list[LiveFrame], variables: list[Variable], values: Values) -> None:
        self._values = values
        self._holders = [variable for variable in variables if is_module(variable.value)]
        # The outermost frame of each call still has the arguments that `forward` may rebind.
        self._calls: dict[int, LiveFrame] = {}
        for frame in frames:
            if is_module(frame.locals.get("self")):
                self._calls.setdefault(id(frame.locals["self"]), frame)
        self._running = [frame.locals["self"] for frame in self._calls.values()]
        known = {id(m): m for m in (*self._running, *(v.value for v in self._holders))}
        trees = [walk(module) for module in list(known.values())[:_MAX_CANDIDATES]]
        self.roots: list[Any] = []
        self._places: dict[int, _Place] = {}
        for tree in sorted(trees, key=len, reverse=True):
            root = tree[0][1]
            if id(root) not in self._places:
                self.roots.append(root)
                for path, module in tree:
                    self._places.setdefault(id(module), _Place(root, path))
        self.roots.sort(key=_size, reverse=True)

    def layers(self) -> list[Record]:
        """The modules on the stack, outermost first."""
        running = self._running[:1] + self._running[1:][1 - _MAX_LAYERS :]
        return [
            {**self._layer(module), **self._inputs(module), **self._neighbours(module)}
            for module in running
        ]

    def models(self) -> list[Record]:
        """The outermost one that is running, then the others from the largest down."""
        running = [module for module in self._running if _has_parameters(module)][:1]
        # One that registers no parameter at all is a model too, if it has a list of layers.
        held = [root for root in self.roots if _has_parameters(root) or _unregistered(root)]
        unique = {id(model): model for model in (*running, *held)}
        return [self._model(model) for model in list(unique.values())[:_MAX_MODELS]]

    def _place(self, module: object) -> _Place:
        return self._places.get(id(module), _Place(module, ()))

    def _name(self, module: object) -> str:
        names = [holder.name for holder in self._holders if holder.value is module]
        names.sort(key=lambda name: name == "self")
        return ".".join(self._place(module).path) or next(iter(names), type_name(module))

    def _layer(self, module: object) -> Record:
        found = {
            **_settings(module),
            "kind": "module",
            "name": self._name(module),
            "type": type_name(module),
            "origins": self._origins(module),
        }
        own = dict(entries(fields(module).get("_parameters"), MAX_NAMES))
        weight = own.get("weight", fields(module).get("_buffers", {}).get("weight"))
        if weight is not None:
            found["weight"] = self._values.describe(weight, "weight")
        if "bias" in own:
            found["bias"] = own["bias"] is not None
        first = next(stored(module), None)
        if first is not None:
            found.update(dtype=dtype_of(first[1]), device=str(read(first[1], "device")))
        return found

    def _origins(self, module: object) -> list[Record]:
        """Where to look for the line that builds it: a scope, and its name there. Nearest first."""
        root, path = self._place(module)
        chain = [root]
        for name in path:
            chain.append(fields(chain[-1])["_modules"][name])
        found: list[Record] = []
        for depth, owner in reversed(list(enumerate(chain))):
            below = list(path[depth:])
            scopes = _constructors(owner, "self") if below else []
            holders = [v for v in self._holders if v.value is owner and v.name != "self"]
            for holder in holders[:3]:
                scopes.append(holder.origin)
                if holder.name.startswith("self."):
                    scopes += _constructors(holder.frame.locals.get("self"), holder.name)
            found += ({**scope, "path": below} for scope in scopes)
        return found

    def _inputs(self, module: object) -> Record:
        frame = self._calls[id(module)]
        if frame.in_torch and frame.function.endswith("_call_impl"):
            given = entries(frame.locals.get("args", frame.locals.get("input")), _MAX_LAYERS)
            names = _forward_arguments(module)
            pairs = [(names[i] if i < len(names) else f"args[{i}]", value) for i, value in given]
            pairs += entries(frame.locals.get("kwargs"), _MAX_LAYERS)
        elif frame.function == "forward":
            pairs = [(name, frame.locals.get(name)) for name in _forward_arguments(module)]
        else:
            return {}
        inputs = [self._values.describe(value, name) for name, value in pairs]
        first = next((value for value in inputs if value["kind"] == "tensor"), None)
        return {"inputs": inputs, "input": first} if first else {"inputs": inputs}

    def _neighbours(self, module: object) -> Record:
        root, own = self._place(module)
        found: Record = {}
        passed = False
        for path, other in walk(root):
            if path[: len(own)] == own:
                passed = True
            elif _is_leaf(other):
                found.setdefault("next", other) if passed else found.update(previous=other)
        return {side: self._layer(other) for side, other in found.items()}

    def _model(self, model: object) -> Record:
        tree = walk(model)
        leaves = [module for _, module in tree if _is_leaf(module)]
        parameters = dict(stored(model))
        trainable = {name: read(tensor, "requires_grad") for name, tensor in parameters.items()}
        found = {
            **self._layer(model),
            **(self._inputs(model) if id(model) in self._calls else {}),
            "last": self._layer(leaves[-1]),
            "modules": [self._layer(leaf) for leaf in leaves[:_MAX_LEAVES]],
            "parameters": list(parameters)[:MAX_NAMES],
            "frozen": [name for name in parameters if not trainable[name]][:MAX_NAMES],
            "trainable": [name for name in parameters if trainable[name]][:MAX_NAMES],
            "dtypes": sorted({dtype_of(tensor) for tensor in parameters.values()}),
            "devices": sorted({str(read(tensor, "device")) for tensor in parameters.values()}),
            "nan_parameters": [n for n, t in parameters.items() if self._has_nan(t)][:MAX_NAMES],
            "unregistered": _unregistered(model)[:MAX_NAMES],
            "graph_attributes": [
                name for name, value in _attributes(model) if any(map(_in_graph, _opened(value)))
            ][:MAX_NAMES],
        }
        configs = (fields(module).get("config") for _, module in tree)
        config = next((c for c in configs if _is_transformers_config(c)), None)
        if config is not None:
            labels = fields(config).get("id2label")
            counted = {"num_labels": len(labels)} if type(labels) is dict else {}
            found["config"] = {**_settings(config), **counted}
        return found

    def _has_nan(self, parameter: object) -> bool:
        with contextlib.suppress(Exception):
            data = contents(parameter, self._values.budget)
            return data is not None and bool(data.max().isnan())
        return False


def _constructors(owner: object, name: str) -> list[Record]:
    """The user's `__init__` methods of an object, as scopes in which to look for `name`."""
    codes = (code for code in user_methods(owner) if code.co_name == "__init__")
    return [{"name": name, "file": c.co_filename, "function": c.co_firstlineno} for c in codes]


def _settings(module: object) -> Record:
    found: Record = {}
    is_torchs = type(module).__module__.startswith("torch.")
    for name, value in entries(fields(module), 128):
        if name.startswith("_"):
            continue
        if _is_number(value) or (is_torchs and name in _ENUMERATED and type(value) is str):
            found[name] = value
        elif is_a(value, tuple):
            items = [item for _, item in entries(value, 9)]
            if len(items) < 9 and all(item is None or _is_number(item) for item in items):
                found[name] = items
    return found


def _is_number(value: Any) -> bool:
    """JSON has no NaN or infinity, which fail this comparison."""
    return type(value) in (int, bool, float) and abs(value) < 1e300


def _is_transformers_config(value: object) -> bool:
    names = ("PretrainedConfig", "PreTrainedConfig")
    return any(is_a(value, f"transformers.configuration_utils.{name}") for name in names)


def _forward_arguments(module: object) -> tuple[str, ...]:
    code = getattr(getattr(type(module), "forward", None), "__code__", None)
    return code.co_varnames[1 : code.co_argcount] if code else ()


def _attributes(model: object) -> Iterator[tuple[str, Any]]:
    """What the modules hold outside torch's tables of parameters and children."""
    for path, module in walk(model):
        own = entries(fields(module), 128) + entries(fields(module).get("_buffers"), 128)
        for name, value in own:
            if name not in ("_parameters", "_buffers", "_modules", "_flat_weights"):
                yield ".".join((*path, name)), value


def _opened(value: object) -> list[Any]:
    return [value, *(item for _, item in entries(value, 8))]


def _is_tracked(value: object) -> bool:
    return is_tensor(value) and read(value, "requires_grad")


def _in_graph(value: object) -> bool:
    return is_tensor(value) and read(value, "grad_fn") is not None


def _unregistered(model: object) -> list[str]:
    registered = {id(module) for _, module in walk(model)} | {id(t) for _, t in stored(model)}
    return [
        name
        for name, value in _attributes(model)
        if any(
            id(item) not in registered
            and (_has_parameters(item) if is_module(item) else _is_tracked(item))
            for item in _opened(value)
        )
    ]
