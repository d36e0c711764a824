"""Whether the loss gets what it expects. All of it is read from the graph of a traced pass."""

from __future__ import annotations

from typing import Any

from .graph import Operation, Trace
from .job import Job
from .sites import Sites

_RAW = ("Addmm", "Mm", "Convolution", "Relu", "Softmax", "Sigmoid")
_DISTANCES = ("MseLoss", "SmoothL1Loss", "HuberLoss")
_LOSSES = ("NllLoss", *_DISTANCES, "BinaryCrossEntropy", "BinaryCrossEntropyWithLogits")
_IGNORED = -100


class Losses:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._swaps = 0

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        for each in graph:
            self._activation(each, graph)
            if each.name in ("View", "ReshapeAlias", "UnsafeView") and not each.function:
                self._reshape(each)
            if each.name == "Sub" or each.name == "Mul" or each.name in _DISTANCES:
                self._broadcast(each)
        if graph:
            self._constant_terms(graph[-1], trace)
        self._batch_dimension(trace, graph)
        for model, data in trace.inputs:
            self._labels(model, data, trace.modules[id(model)][2])

    def _activation(self, loss: Operation, graph: list[Operation]) -> None:
        given, found = loss.operand(), self._job.found
        if loss.function == "kl_div" and loss.name == "Mul":
            operands = [each for each in loss.inputs if each]
            is_softmax = [each.name for each in operands] == ["Softmax"]
            if is_softmax and not any(each.name == "Xlogy" for each in graph):
                found("kl-without-log", operands[0].sites, loss_at=loss.sites)
        if given is None:
            return
        is_nll = loss.name.startswith("NllLoss")
        if loss.name == "LogSoftmax" and given.name == "Softmax":
            found("softmax-twice", given.sites, loss_at=loss.sites)
        elif loss.name == "LogSoftmax" and loss.function == "cross_entropy":
            if given.name in ("Sigmoid", "Relu"):
                found("logits-squashed", given.sites, loss_at=loss.sites, given=given.name)
        elif loss.name == "BinaryCrossEntropyWithLogits":
            if given.name == "Sigmoid":
                found("sigmoid-twice", given.sites, loss_at=loss.sites)
            target = loss.saved("target")
            if self._job.is_plain(target) and target.numel() and not _is_masked_later(loss):
                low, high = float(target.detach().min()), float(target.detach().max())
                if low <= -1 or high >= 2:
                    found("targets-out-of-range", loss.sites, low=low, high=high)
        elif is_nll and given.name in _RAW and loss is graph[-1]:
            found("nll-without-log", loss.sites, given=given.name, source=given.sites)
        if is_nll or loss.name == "BinaryCrossEntropy":
            softmax = given.operand() if given.name == "Log" else given
            if softmax and softmax.name.endswith("Softmax") and softmax is not loss:
                shape = softmax.shape
                is_batch = len(shape) == 2 and softmax.saved("dim") == 0 and shape[0] != shape[1]
                if is_batch and is_nll and loss.inputs[0] and loss.inputs[0].shape == shape:
                    found("softmax-over-batch", softmax.sites, shape=list(shape))

    def _broadcast(self, each: Operation) -> None:
        """A column and a row that make a square, of which only the mean is wanted."""
        operands = [one for one in each.inputs if one]
        is_expanded = bool(operands) and operands[0].name == "Expand" and bool(each.function)
        square = operands[0].shape if is_expanded else each.shape
        if len(square) < 2 or square[0] != square[1] or square[0] < 2:
            return
        if is_expanded:
            operands = [one for one in operands[0].inputs if one]
        # Whoever adds a dimension by hand means to broadcast.
        turns = ("Unsqueeze", "T", "Permute", "Transpose")
        if each.name not in _DISTANCES and any(one.name in turns for one in operands):
            return
        # A parameter has no batch, so its size is that of the batch only by chance.
        if any(one.leaf for one in operands):
            return
        shapes = [one.shape for one in operands]
        if not shapes or not set(shapes) <= {square[1:], (square[0], 1, *square[2:])}:
            return
        if each.name in _DISTANCES or _is_averaged(each, needs_size=each.name == "Sub"):
            facts = {"shape": list(shapes[0]), "square": list(square)}
            self._job.suspect("broadcast", each.sites, is_loss=each.name in _DISTANCES, **facts)

    def _reshape(self, each: Operation) -> None:
        """The same sizes in another order."""
        after, before = list(each.shape), list(each.inputs[0].shape) if each.inputs[0] else []
        is_moved = [size for size in after if size > 1] != [size for size in before if size > 1]
        if len(after) > 2 and sorted(after) == sorted(before) and is_moved and each.sites:
            self._job.suspect("reshape-for-transpose", each.sites, before=before, after=after)

    def _batch_dimension(self, trace: Trace, graph: list[Operation]) -> None:
        """What should run along a sample's own sequence runs across the samples."""
        scores = [(each.name, each.inputs[0]) for each in graph if each.name in _LOSSES]
        sizes = [one.shape[: 1 if name == "NllLoss" else None] for name, one in scores[-1:] if one]
        sizes += [(self._job.batch_size,)] if self._job.batch_size else []

        def is_batch_first(shape: tuple[int, ...]) -> bool:
            is_first = len(shape) > 2 and shape[1] > 1 and any(x[:1] == shape[:1] for x in sizes)
            return is_first and not any(shape[1] in each for each in sizes)

        layers = [each for each in trace.sequences[:1] if is_batch_first(each[1])]
        weights = [each for each in graph if each.name == "Softmax" and each.saved("dim") == 0]
        weights = [each for each in weights if is_batch_first(each.shape)]
        # A short last batch may have the length of the sequence.
        self._swaps = self._swaps + 1 if layers or weights else 0
        for layer, shape in layers if self._swaps > 2 else ():
            at, kind = trace.modules[id(layer)][2], type(layer).__name__
            self._job.found("batch-as-sequence", at, kind=kind, shape=list(shape))
        for each in weights if self._swaps > 2 else ():
            self._job.found("softmax-over-batch", each.sites, shape=list(each.shape))

    def _constant_terms(self, total: Operation, trace: Trace, depth: int = 8) -> None:
        """Only the source can tell a true constant from a term that lost its gradient."""
        if not depth or total.shape != () or total.name not in ("Add", "Div", "Mul"):
            return
        if total.name == "Add" and None in total.inputs and total.sites:
            self._job.suspect("constant-term", total.sites, lines=sorted(trace.lines))
        for each in filter(None, total.inputs):
            self._constant_terms(each, trace, depth - 1)

    def _labels(self, model: Any, data: dict[Any, Any], at: Sites) -> None:
        """By the conventions of transformers."""
        labels, ids, mask = (data.get(name) for name in ("labels", "input_ids", "attention_mask"))
        if labels is None or ids is None or labels.shape != ids.shape or labels.dim() != 2:
            return
        names = [type(each).__name__ for each in model.modules()]
        if not any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in names):
            return
        if mask is not None and mask.shape == ids.shape:
            padding = int(((mask == 0) & (labels != _IGNORED)).sum())
            # One a row may be the end of the text, left in on purpose.
            if padding > len(labels):
                self._job.found("padding-in-labels", at, count=padding, total=labels.numel())
        counted = labels[:, :-1] != _IGNORED
        is_next = (labels[:, :-1] == ids[:, 1:])[counted]
        is_same = (labels[:, :-1] == ids[:, :-1])[counted]
        is_library = any(
            type(each).__module__.startswith("transformers.") for each in model.modules()
        )
        if is_library and len(is_next) > 8 and is_next.all() and not is_same.all():
            self._job.found("labels-shifted-twice", at)


def _is_masked_later(loss: Operation) -> bool:
    return bool(loss.saved("reduction") == 0 or loss.saved("weight") is not None)


def _is_averaged(each: Operation, needs_size: bool) -> bool:
    """A difference must first become a size, by a square or an absolute value."""
    if len(set(each.users)) != 1:
        return False
    user = each.users[0]
    if user.name in ("Mean", "Sum"):
        return user.shape == () and not needs_size
    is_size = user.name in ("Pow", "Abs") or len(each.users) == 2
    return (is_size or user.name == "Neg") and _is_averaged(user, needs_size and not is_size)
