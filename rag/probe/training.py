"""The data loader, the optimizers and a state dict that failed to load."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from .expressions import enclosing, resolve
from .models import MAX_NAMES, stored
from .passive import (
    Record,
    entries,
    fields,
    is_a,
    is_module,
    is_tensor,
    key_name,
    length,
    type_name,
)
from .stack import LiveFrame, Variable, user_methods
from .tensors import read, shape_of
from .values import Values

_MAX_KEYS = 50_000
_LOADER = "torch.utils.data.DataLoader"
_ITERATOR = "torch.utils.data.dataloader._BaseDataLoaderIter"
_COLLATE = "torch.utils.data._utils.collate"


def loader(frames: list[LiveFrame], variables: list[Variable]) -> Record | None:
    """The DataLoader being read or looped over, or else the innermost in the variables."""
    held = [each for each in reversed(variables) if is_a(each.value, _LOADER)]
    for frame in frames:
        if is_a(frame.locals.get("self"), _ITERATOR):
            # The iterator has copies of the loader's settings, and no way back to the loader.
            own = {name.lstrip("_"): value for name, value in fields(frame.locals["self"]).items()}
            sampler = own.get("index_sampler")
            same = [each for each in held if fields(each.value).get("batch_sampler") is sampler]
            own["batch_size"] = fields(sampler).get("batch_size")
            return _describe_loader(same[0].name if same else "DataLoader", own) | _origins(same)
    for value in _looped_over(frames):
        if same := [each for each in held if each.value is value]:
            return _describe_loader(same[0].name, fields(value)) | _origins(same)
    if not held:
        return None
    # Among several, this one is a guess, so its line is not named.
    is_alone = all(each.value is held[0].value for each in held)
    return _describe_loader(held[0].name, fields(held[0].value)) | _origins(held * is_alone)


def _looped_over(frames: list[LiveFrame]) -> Iterator[Any]:
    """The values in the heads of the running `for` loops, innermost first."""
    for frame in reversed(frames):
        for node in reversed(enclosing(frame) if frame.is_user else []):
            if isinstance(node, ast.For):
                yield from (resolve(part, frame) for part in ast.walk(node.iter))


def _origins(variables: list[Variable]) -> Record:
    """The scopes in which to look for the line that builds it."""
    origins = [{**variable.origin, "path": []} for variable in variables]
    return {"origins": origins} if origins else {}


def _describe_loader(name: str, settings: Record) -> Record:
    found: Record = {"name": name, "dataset": type_name(settings.get("dataset"))}
    for setting in ("batch_size", "drop_last", "num_workers"):
        if type(settings.get(setting)) in (int, bool):
            found[setting] = settings[setting]
    collate = settings.get("collate_fn")
    found["default_collate"] = type_name(collate) == "function" and collate.__module__ == _COLLATE
    return found | _sized(settings.get("dataset"))


def drawn(frames: list[LiveFrame]) -> Record | None:
    """The indices that a DataLoader was fetching, and how many items its dataset has."""
    for frame in frames:
        if frame.in_torch and "possibly_batched_index" in frame.locals:
            indices = [index for _, index in entries(frame.locals["possibly_batched_index"], 4096)]
            found: Record = {"type": type_name(indices[0])}
            if all(type(index) is int for index in indices):
                found["largest"] = max(indices)
            return found | _sized(fields(frame.locals["self"])["dataset"])
    return None


def _sized(dataset: object) -> Record:
    return {} if (items := _length(dataset)) is None else {"length": items}


def _length(dataset: object) -> int | None:
    if any(code.co_name == "__len__" for code in user_methods(dataset)):
        return None
    if is_a(dataset, "torch.utils.data.TensorDataset"):
        dataset = fields(dataset)["tensors"][0]
    elif is_a(dataset, "torch.utils.data.Subset"):
        dataset = fields(dataset)["indices"]
    if is_tensor(dataset):
        return int(read(dataset, "shape")[0])
    if type(dataset) is range:
        return len(dataset)
    return length(dataset)


def batch(frames: list[LiveFrame], values: Values) -> Record | None:
    """The samples that the loader fetched, if it failed while collating them."""
    for frame in frames:
        if frame.in_torch and frame.function == "fetch" and "data" in frame.locals:
            return values.describe(frame.locals["data"], "batch")
        if frame.package == _COLLATE and "batch" in frame.locals:
            return values.describe(frame.locals["batch"], "batch")
    return None


def optimizers(variables: list[Variable]) -> list[tuple[str, Any]]:
    held = [v for v in reversed(variables) if is_a(v.value, "torch.optim.Optimizer")]
    return list({id(variable.value): variable[:2] for variable in held}.values())[:8]


def describe_optimizer(name: str, optimizer: object) -> Record:
    groups = fields(optimizer).get("param_groups", [])
    parameters = [tensor for group in groups for tensor in group["params"]]
    return {
        "name": name,
        "type": type_name(optimizer),
        "parameters": len(parameters),
        "has_grads": any(
            read(tensor, "is_leaf") and read(tensor, "grad") is not None for tensor in parameters
        ),
    }


def state_dict(frames: list[LiveFrame], values: Values) -> Record | None:
    loading = [
        frame.locals
        for frame in frames
        if frame.function == "load_state_dict" and frame.in_torch
        if is_module(frame.locals.get("self"))
    ]
    if not loading:
        return None
    model, argument = loading[0]["self"], loading[0].get("state_dict")
    given = {key_name(key): value for key, value in entries(argument, _MAX_KEYS)}
    expected = dict((*stored(model), *stored(model, "_buffers")))
    shapes = [
        {"key": key, "given": shape_of(given[key]), "expected": shape_of(tensor)}
        for key, tensor in expected.items()
        if is_tensor(given.get(key)) and not is_a(tensor, "torch.nn.UninitializedParameter")
    ]
    lists: dict[str, list[Any]] = {
        "given": list(given),
        "expected": list(expected),
        # torch's own lists allow for the keys that a module renames or fills in.
        "missing": loading[0].get("missing_keys", list(expected)),
        "unexpected": loading[0].get("unexpected_keys", []),
        "mismatched": [pair for pair in shapes if pair["given"] != pair["expected"]],
    }
    found: Record = {name: items[:MAX_NAMES] for name, items in lists.items()}
    return {**found, "given_value": values.describe(argument, "state_dict")}
