"""The autograd graph of a few chosen passes, with the user's line for each operation.

Anomaly mode, without its checks, asks Python for a stack at each new node. For a chosen pass we
turn it on and give the answer ourselves. Unlike a module hook or a torch function mode, that
changes no kernel and nothing that `torch.compile` guards on.
"""

from __future__ import annotations

import re
import weakref
from typing import Any

from .sites import CallSite, Sites, frames, is_own

# Evaluation with gradients on may never reach a backward pass.
_MOST_NODES = 20_000
_RESHAPES = re.compile(
    r"(Unsafe)?View|Reshape.*|Squeeze|Unsqueeze|Transpose|T|Permute|Clone|ToCopy|Alias|Slice|Select"
)


class GraphOrigin(list[str]):
    """Where a node was made. Torch takes it for a list of lines, and frees it with the node."""

    sites: Sites = ()
    # The outermost function of `torch.nn.functional` that was running.
    function = ""


class Trace:
    """What ran between two backward passes."""

    def __init__(self) -> None:
        self.origins: list[weakref.ref[GraphOrigin]] = []
        # Each module that ran, with the outermost module that was running, and its call.
        self.modules: dict[int, tuple[Any, Any, Sites]] = {}
        # Of each outermost module: its arguments that are data, by name or position.
        self.inputs: list[tuple[Any, dict[Any, Any]]] = []
        # Each layer that takes the sequence first, and the shape that it was given.
        self.sequences: list[tuple[Any, tuple[int, ...]]] = []
        # The user's lines that computed something with a gradient, whether or not the loss uses it.
        self.lines: set[tuple[str, int]] = set()

    def note(self) -> GraphOrigin:
        origin, sites, modules = GraphOrigin(), [], []
        for frame in frames():
            code = frame.f_code
            if is_own(code):
                sites.append(CallSite(code, frame.f_lineno, frame.f_lasti))
            elif code.co_name == "_call_impl":
                modules.append((frame.f_locals, len(sites)))
            elif frame.f_globals.get("__name__") == "torch.nn.functional":
                origin.function = code.co_name
        origin.sites = tuple(sites)
        self.origins.append(weakref.ref(origin))
        self.lines.update((site.code.co_filename, site.line) for site in sites)
        for call, depth in modules:
            module, root = call["self"], modules[-1][0]["self"]
            if id(module) not in self.modules:
                self.modules[id(module)] = module, root, origin.sites[depth:]
                if vars(module).get("batch_first") is False and call["args"]:
                    self.sequences.append((module, tuple(getattr(call["args"][0], "shape", ()))))
                if module is root:
                    given = [*enumerate(call["args"]), *call["kwargs"].items()]
                    data = {key: each for key, each in given if not getattr(each, "grad_fn", True)}
                    self.inputs.append((root, data))
        return origin


class Tracer:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.trace: Trace | None = None

    def is_ours(self) -> bool:
        """Anomaly mode that checks for NaN is the user's."""
        return self._torch.is_anomaly_enabled() and not self._torch.is_anomaly_check_nan_enabled()

    def start(self) -> None:
        self.trace = self.trace or Trace()
        if not self._torch.is_anomaly_enabled():
            self._torch.set_anomaly_enabled(True, False)

    def stop(self) -> Trace | None:
        if self.is_ours():
            self._torch.set_anomaly_enabled(False, True)
        trace, self.trace = self.trace, None
        return trace

    def origin(self) -> GraphOrigin:
        if self.trace is None or len(self.trace.origins) > _MOST_NODES:
            self.stop()
            return GraphOrigin()
        return self.trace.note()


class Operation:
    """A node of the graph. Without `node`, it can be kept: it then holds no tensor alive."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.name = re.sub(r"Backward\d*$", "", node.name().rpartition("::")[2])
        origin = node.metadata.get("traceback_")
        self.sites: Sites = getattr(origin, "sites", ())
        self.function: str = getattr(origin, "function", "")
        # None for an operand that needs no gradient.
        self.inputs: list[Operation | None] = []
        self.users: list[Operation] = []
        self.leaf = weakref.ref(node.variable) if self.name == "AccumulateGrad" else None
        self.exponent = (
            getattr(node, "_saved_exponent", None) if "PowBackward0" in node.name() else 0
        )

    @property
    def shape(self) -> tuple[int, ...]:
        outputs: Any = getattr(self.node, "_input_metadata", ())
        return tuple(outputs[0].shape) if len(outputs) == 1 else (-1,)

    @property
    def is_reshape(self) -> bool:
        return bool(_RESHAPES.fullmatch(self.name))

    def operand(self) -> Operation | None:
        """What computed the first input, past any change of shape or type."""
        found = self.inputs[0] if self.inputs else None
        return found.operand() if found and found.is_reshape else found

    def saved(self, name: str) -> Any:
        """None if reading it would run a hook, as with activation checkpointing."""
        if getattr(getattr(self.node, f"_raw_saved_{name}", None), "unpack_hook", None):
            return None
        try:
            return getattr(self.node, f"_saved_{name}", None)
        except RuntimeError:  # Freed or overwritten, which the backward pass will tell the user.
            return None

    def leaves(self) -> list[Any]:
        """The parameters that it depends on."""
        found, seen = [self], {self}
        for each in found:
            new = {other for other in each.inputs if other} - seen
            seen |= new
            found += new
        leaves = (each.leaf() for each in found if each.leaf)
        return [leaf for leaf in leaves if leaf is not None]


def operations(loss: Any) -> list[Operation]:
    """In the order in which they ran, with the parameters first and the loss last."""
    if loss.grad_fn is None:
        return []
    found = {loss.grad_fn: Operation(loss.grad_fn)}
    waiting = list(found.values())
    for each in waiting:
        for node, _ in each.node.next_functions:
            if node is not None and node not in found:
                found[node] = Operation(node)
                waiting.append(found[node])
            each.inputs.append(found.get(node))
            if node is not None:
                found[node].users.append(each)
    return sorted(waiting, key=lambda each: -1 if each.leaf else each.node._sequence_nr())
