"""The first NaN or infinity, and where it came from.

The steady check reads one number, the loss. When that is bad its graph is still whole, and the
tensors that it saved show the origin. A bad gradient shows one step later, in the weights.
"""

from __future__ import annotations

import math
import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from .graph import Operation, Trace, operations
from .job import Job, WatchedRun, is_due
from .sites import Sites, definition, here, outside_models

_MOST_UNREAD = 256
# GradScaler, or the user, may skip a few bad steps and recover.
_PATIENCE = 20
_GROWTH = 1e4

# The saved tensor of an operation, and whether it makes a finite input into a bad result.
_SINGULAR: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "Div": ("other", lambda x: x == 0),
    **dict.fromkeys(("Log", "Log2", "Log10"), ("self", lambda x: x <= 0)),
    "Log1P": ("self", lambda x: x <= -1),
    **dict.fromkeys(("Acos", "Asin"), ("self", lambda x: x.abs() > 1)),
    **dict.fromkeys(("Exp", "Rsqrt", "Reciprocal"), ("result", lambda x: x.isinf())),
    **dict.fromkeys(("Sqrt", "Softmax", "LogSoftmax"), ("result", lambda x: x.isnan())),
    "Std": ("result", lambda x: x.isnan()),
    **dict.fromkeys(("NllLoss", "NllLoss2D"), ("total_weight", lambda x: x == 0)),
}
# Finite values, and yet a gradient that is not. The likeliest come first.
_STEEP = ("Sqrt", "Pow", "Acos", "Asin", "Std", "Atan2", "LinalgSvd", "LinalgEigh")
# These do so only if their bad results are masked afterwards, for 0 * NaN is NaN.
_MASKED = ("Log", "Div", "Exp", "MseLoss", "Pow", "Mul", "BinaryCrossEntropyWithLogits")
_MASKS = ("Where", "Index", "MaskedFill", "MaskedSelect", "Nansum", "NanToNum", "IndexPut")


class Finite:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._losses: deque[float] = deque(maxlen=200)
        self._unread: list[tuple[int, Any]] = []
        # Traced graphs, by their operations. They give the lines of a pass that was not traced.
        self._graphs: dict[tuple[str, ...], list[Operation]] = {}
        self._largest_input = 0.0
        self._suspect: tuple[str, Sites, dict[str, Any]] | None = None
        self._bad_passes = 0
        self._first: float | None = None
        # For each place with a steep operation, how near its input has come to the steep point.
        self._nearest: dict[Sites, float] = {}
        # Then each call waits for the GPU anyway.
        self._is_blocking = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
        self._dataset: Sites = ()
        self._run: WatchedRun | None = None
        self._scaler: Any = None
        job.listen(job.torch.utils.data.DataLoader, "__iter__", self._loading)
        job.listen(job.torch.amp.GradScaler, "scale", self._scaling)

    def _loading(self, loader: Any) -> None:
        dataset = getattr(loader.dataset, "dataset", loader.dataset)
        methods = (getattr(type(dataset), name, None) for name in ("__getitem__", "__iter__"))
        self._dataset = sum(map(definition, (*methods, loader.collate_fn)), ())

    def _scaling(self, scaler: Any, outputs: Any) -> None:
        self._scaler = weakref.ref(scaler) if scaler.is_enabled() else None

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        if len(self._graphs) > 3:
            del self._graphs[next(iter(self._graphs))]
        if any(each.sites for each in graph):
            self._graphs[_outline(graph)] = graph
        for each in graph:
            if each.name in ("Sqrt", "Pow") and _is_steep(each):
                value = each.saved("result")
                if self._is_float(value) and value.numel():
                    nearest = self._nearest.get(each.sites, math.inf)
                    self._nearest[each.sites] = min(nearest, float(value.detach().min()))
        given = [each for _, data in trace.inputs for each in data.values()]
        sizes = [float(x.detach().abs().max()) for x in given if self._is_float(x) and x.numel()]
        self._largest_input = max(filter(math.isfinite, sizes), default=self._largest_input)

    def backward(self, loss: Any) -> None:
        if loss.numel() != 1 or loss.is_complex() or self._is_done():
            return
        self._unread.append((self._job.passes, loss.detach()))
        is_free = loss.is_cpu or self._is_blocking
        if is_free or is_due(self._job.passes) or len(self._unread) >= _MOST_UNREAD:
            self._read(loss)

    def step(self, run: WatchedRun) -> None:
        if run.steps == 1:
            self._first = self._losses[-1] if self._losses else None
        self._run = run
        # A step on a bad loss may leave the weights whole, and still ruins each average of it.
        if self._suspect and ((self._bad_passes and not self._scaler) or self._bad_weights()):
            self._say()
        elif not self._bad_passes:
            self._suspect = None
        if run.steps >= _MOST_UNREAD and is_due(run.steps):
            self._check_growth()

    def exit(self) -> None:
        self._read(None)
        if not self._suspect and self._run and not self._is_done() and self._bad_weights():
            self._suspect = self._from_weights([], self._job.step_number - 1)
        if self._suspect and (self._bad_passes > 2 or self._bad_weights()):
            self._say()
        self._check_growth()

    def restart(self) -> None:
        self._run = self._suspect = None

    def _check_growth(self) -> None:
        """One that diverges need not overflow. A search for the rate diverges on purpose."""
        run, first, last = self._run, self._first, list(self._losses)[-_PATIENCE:]
        if not run or first is None or first <= 0 or len(last) < _PATIENCE or self._job.keys:
            return
        is_steady = self._job.optimizers == 1 and run.first_rate >= run.last_rate
        if is_steady and not self._scaler and min(last) > _GROWTH / 10 * max(first, 0.1):
            self._job.found("loss-rises", run.made, **self._growth(run, first, last[-1]))

    def _is_done(self) -> bool:
        return bool(self._job.keys) and any(key.startswith("nan") for key in self._job.keys)

    def _read(self, loss: Any) -> None:
        unread, self._unread = self._unread, []
        for number, each in unread:
            value = each.item()
            if math.isfinite(value):
                self._losses.append(value)
                self._bad_passes = 0
                continue
            self._bad_passes += 1
            if self._bad_passes > 1:
                continue
            if loss is None or number != self._job.passes:
                late = {"passes": number, "step": self._job.step_number}
                self._suspect = self._diverged() or ("nan-late", here(), late)
            else:
                self._suspect = self._origin(loss)
        if self._bad_passes >= _PATIENCE:
            self._say()

    def _say(self) -> None:
        if self._suspect:
            key, at, facts = self._suspect
            self._job.found(key, at, **facts)
        self._suspect, self._bad_passes = None, 0
        self._losses.clear()

    def _is_float(self, tensor: Any) -> bool:
        return self._job.is_plain(tensor) and tensor.is_floating_point()

    def _is_bad(self, tensor: Any) -> bool:
        return self._is_float(tensor) and not tensor.detach().isfinite().all()

    def _bad_weights(self) -> list[Any]:
        held = (each for run in list(self._job.runs.values()) for each in run.parameters())
        return [each for each in held if self._is_bad(each)]

    def _origin(self, loss: Any) -> tuple[str, Sites, dict[str, Any]]:
        graph, step = operations(loss), self._job.step_number
        _borrow_sites(graph, self._graphs)
        if diverged := self._diverged():
            return diverged
        if any(self._is_bad(each.leaf()) for each in graph if each.leaf):
            return self._from_weights(graph, step - 1)
        half, is_half = self._job.torch.float16, False
        for each in graph:
            facts: dict[str, Any] = {"step": step, "operation": each.name}
            names = [name[11:] for name in dir(each.node) if name.startswith("_raw_saved_")]
            saved = {name: each.saved(name) for name in names}
            is_half |= any(self._is_float(x) and x.dtype == half for x in saved.values())
            if each.name == "CompiledFunction" and self._holds_nan(each):
                return "nan-compiled", outside_models(each.sites) or here(), facts
            # A mask holds -inf on purpose, and so may what is computed from it.
            bad = [x for x in saved.values() if self._is_float(x) and _is_broken(x, each)]
            if data := [x for x in bad if not x.requires_grad and x is not saved.get("result")]:
                facts |= {"dataset": self._dataset, **_pattern(data[0])}
                return "nan-data", outside_models(each.sites) or here(), facts
            name, is_singular = _SINGULAR.get(each.name, ("", bool))
            is_sum = name == "total_weight" and each.saved("reduction") != 1
            # With no mask before it, a softmax only passes on what it was given.
            is_unmasked = each.name.endswith("Softmax") and not _follows_mask(each)
            given = None if is_sum or is_unmasked else each.saved(name)
            if self._job.is_plain(given) and is_singular(given.detach()).any():
                facts["negative"] = bool((given.detach() < 0).any())
                facts["whole"] = not given.is_floating_point()
                return "nan-forward", each.sites or here(), facts
            if self._is_undefined(each):
                return "nan-forward", each.sites or here(), facts
            if bad and (joined := _joins_constant(each)):
                return "nan-operand", joined.sites or here(), facts | {"operation": joined.name}
            if bad:
                return "nan-reached", each.sites or here(), facts | {"half": is_half}
        last = graph[-1].sites if graph else ()
        return (
            "nan-reached",
            last or here(),
            {"step": step, "operation": "the loss", "half": is_half},
        )

    def _holds_nan(self, compiled: Operation) -> bool:
        if any(each.unpack_hook for each in compiled.node._raw_saved_tensors):
            return False
        return any(self._is_float(x) and x.isnan().any() for x in compiled.node.saved_tensors)

    def _is_undefined(self, operation: Operation) -> bool:
        """For the operations that do not save their result."""
        given = operation.saved("self")
        if operation.name == "Pow" and self._is_float(given) and operation.exponent:
            return self._is_bad(given.detach() ** operation.exponent) and not self._is_bad(given)
        if operation.name == "Var" and self._is_float(given):
            return bool(
                given.numel() <= math.prod(operation.shape) and operation.saved("correction") != 0
            )
        return operation.name == "Mean" and operation.saved("self_sym_numel") == 0

    def _growth(self, run: WatchedRun, first: float, last: float) -> dict[str, Any]:
        facts = {"step": run.steps, "first": first, "last": last, "rate": run.last_rate}
        return facts | {"first_rate": run.first_rate, "largest_input": self._largest_input}

    def _diverged(self) -> tuple[str, Sites, dict[str, Any]] | None:
        sizes = [abs(each) for each in self._losses]
        if len(sizes) < 2 or self._scaler or not self._run:
            return None
        usual = max(sizes[: max(1, len(sizes) // 4)])
        if sizes[-1] < _GROWTH * max(usual, 1e-2):
            return None
        return "nan-diverged", self._run.made, self._growth(self._run, sizes[0], sizes[-1])

    def _from_weights(self, graph: list[Operation], step: int) -> tuple[str, Sites, dict[str, Any]]:
        graphs = [graph, *self._graphs.values()]
        every = [each for one in graphs for each in one]
        leaves = {
            id(leaf): leaf for each in every if each.leaf and (leaf := each.leaf()) is not None
        }
        bad = [each for each in leaves.values() if self._is_bad(each)]
        facts: dict[str, Any] = {"step": step, "weights": self._job.names(bad[:3])}
        if not self._losses:
            return "nan-weights", here(), facts
        if self._run and any(each.dtype == self._job.torch.float16 for each in bad):
            return "nan-half", self._run.made, facts
        masked = [each for each in every if each.name in _MASKED and _is_masked(each)]
        steep = [each for name in _STEEP for each in every if each.name == name and _is_steep(each)]
        steep.sort(key=lambda each: self._nearest.get(each.sites, math.inf))
        suspects: dict[object, Operation] = {}
        # One that was seen at its singular value needs no mask to explain it.
        singular = [each for each in steep if self._nearest.get(each.sites) == 0]
        for each in [*singular, *sorted([*masked, *steep], key=lambda each: not _is_masked(each))]:
            # A bad gradient reaches every parameter before it.
            if each.sites and any(map(self._is_bad, each.leaves())):
                suspects.setdefault(each.sites[0][:2], each)
        if not suspects:
            return "nan-gradient", self._run.stepped if self._run else here(), facts
        first, *others = suspects.values()
        facts |= {"operation": first.name, "others": tuple(each.sites[0] for each in others)}
        return "nan-masked" if _is_masked(first) else "nan-backward", first.sites, facts


def _outline(graph: list[Operation]) -> tuple[str, ...]:
    return tuple(each.name for each in graph)


def _borrow_sites(graph: list[Operation], traced: dict[tuple[str, ...], list[Operation]]) -> None:
    for each, twin in zip(graph, traced.get(_outline(graph), ())):
        each.sites = each.sites or twin.sites


def _is_broken(tensor: Any, operation: Operation) -> bool:
    takes_masks = any(word in operation.name for word in ("Attention", "Softmax", "Nll", "Log"))
    values = tensor.detach()
    return bool(values.isnan().any() if takes_masks else not values.isfinite().all())


def _follows_mask(operation: Operation, depth: int = 4) -> bool:
    given = operation.operand()
    if given is None or not depth or given.name in ("Addmm", "Convolution"):
        return False
    return given.name in (*_MASKS, "Add", "Baddbmm") or _follows_mask(given, depth - 1)


def _joins_constant(operation: Operation) -> Operation | None:
    """A difference from a target saves neither of its operands."""
    given = operation.operand()
    is_joined = given and given.name in ("Sub", "Rsub") and None in given.inputs
    return given if is_joined else None


def _is_steep(operation: Operation) -> bool:
    exponent = operation.exponent
    return operation.name != "Pow" or (isinstance(exponent, float) and 0 < exponent < 1)


def _is_masked(operation: Operation, depth: int = 3) -> bool:
    """Whether a mask picks from its result, after at most a few elementwise operations."""
    return depth > 0 and any(
        each.name in _MASKS or (each.name in ("Mul", "Neg", "Add") and _is_masked(each, depth - 1))
        for each in operation.users
    )


def _pattern(tensor: Any) -> dict[str, Any]:
    """Whole samples point to a sample's own scaling, and whole columns to a feature's."""
    bad = ~tensor.detach().isfinite()
    table = bad.flatten(1) if bad.dim() > 1 else bad.reshape(-1, 1)
    return {
        "shape": list(tensor.shape),
        "count": int(bad.sum()),
        "is_minus_infinity": bool((tensor.detach()[bad] == -math.inf).all()),
        "rows": table.all(1).nonzero().flatten()[:5].tolist() if table.shape[1] > 1 else [],
        "columns": table.all(0).nonzero().flatten()[:5].tolist() if table.shape[0] > 1 else [],
    }
