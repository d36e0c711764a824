"""Follows the backward passes and optimizer steps of a job, and tells the checks of each."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .graph import Operation, Trace, Tracer, operations
from .patching import Listener, listening
from .sites import Sites, frames, here

if TYPE_CHECKING:
    from typing import TypeGuard

# A check may have a method of each of these names.
_EVENTS = ("traced", "backward", "after_backward", "before_step", "step", "exit", "restart")
FIRST = 8
_SAMPLE = 6
_MOST_SUSPECTS = 8


def is_due(count: int) -> bool:
    """The schedule of all that costs time or waits for a GPU."""
    return count <= FIRST or count & (count - 1) == 0


def spread(items: list[Any]) -> list[Any]:
    """A few, with the first and the last."""
    return [*items[:-1][:: len(items) // _SAMPLE + 1], *items[-1:]]


def fingerprint_of(tensor: Any) -> str:
    """As text, so that NaN equals NaN."""
    values = tensor.detach().flatten()
    return str(values[:: len(values) // 61 + 1].tolist())


class WatchedRun:
    """The steps of one optimizer. It keeps neither the optimizer nor its parameters alive."""

    def __init__(self, optimizer: Any, made: Sites, passes: int) -> None:
        self.optimizer = weakref.ref(optimizer)
        self._is_standard = str(type(optimizer).__module__).startswith("torch.optim.")
        self.made = made
        self.steps = 0
        # The steps that the checks of first steps have seen. A notebook's next cell resets it.
        self.age = 0
        self.stepped: Sites = ()
        self.has_closure = False
        self.first_rate = self.last_rate = 0.0
        # The job's count of backward passes at the last step.
        self.passes = passes

    def is_outermost_step(self) -> bool:
        """A subclass's `step` may call its parent's, and torch then runs the hooks twice."""
        if self._is_standard:
            return True
        steps = (
            frame.f_locals.get("self")
            for frame in frames()
            if frame.f_code.co_name == "wrapper" and "pre_hook" in frame.f_code.co_varnames
        )
        first = next(steps, None)
        return not any(each is first for each in steps)

    def _groups(self) -> list[dict[str, Any]]:
        return getattr(self.optimizer(), "param_groups", [])

    def parameters(self) -> list[Any]:
        return [each for group in self._groups() for each in group["params"] if each.requires_grad]

    def rate(self) -> float | None:
        """The highest of its groups."""
        rates = [group.get("lr") for group in self._groups()]
        return max(rates) if rates and all(isinstance(r, (int, float)) for r in rates) else None  # type: ignore[type-var]


class Job:
    def __init__(self, torch: Any, report: Callable[[dict[str, Any]], None]) -> None:
        self.torch, self.report = torch, report
        self.passes = self.steps = self.optimizers = 0
        self.keys: set[str] = set()
        self.is_on = True
        # It raised an error or was interrupted, so what it has not done yet says nothing.
        self.is_cut_short = False
        # That of the DataLoader which last gave a batch.
        self.batch_size: int | None = None
        self.runs: weakref.WeakKeyDictionary[Any, WatchedRun] = weakref.WeakKeyDictionary()
        self.models: weakref.WeakSet[Any] = weakref.WeakSet()
        # The modules that were given saved weights.
        self.loaded: weakref.WeakSet[Any] = weakref.WeakSet()
        self._listeners: dict[str, list[Listener]] = defaultdict(list)
        self._failed: set[object] = set()
        self._said: set[str] = set()
        self.suspects: dict[str, set[Sites]] = defaultdict(set)
        self.tracer = Tracer(torch)
        self._began = self._trainings = 0
        self._pid = os.getpid()
        self.add(lambda _: self._attach())

    def add(self, make: Callable[[Job], object]) -> None:
        check = self._guarded(make)(self)
        for event in _EVENTS:
            if hasattr(check, event):
                self._listeners[event].append(self._guarded(getattr(check, event)))

    def listen(
        self, owner: Any, name: str, before: Listener | None = None, after: Listener | None = None
    ) -> None:
        setattr(owner, name, self.listening(getattr(owner, name), before, after))

    def listening(
        self, original: Listener, before: Listener | None = None, after: Listener | None = None
    ) -> Listener:
        guarded = (each and self._guarded(each) for each in (before, after))
        return listening(self.torch, original, *guarded)

    def found(self, key: str, at: Sites, **facts: Any) -> None:
        """Once for each key. A fact that is a tuple holds sites."""
        if key not in self.keys:
            self.keys.add(key)
            self._record(key, at, facts)

    def suspect(self, key: str, at: Sites, **facts: Any) -> None:
        """What only the source can confirm. Once for each place, so that none hides another."""
        seen = self.suspects[key]
        if at not in seen and len(seen) < _MOST_SUSPECTS:
            seen.add(at)
            self._record(key, at, facts)

    def _record(self, key: str, at: Sites, facts: dict[str, Any]) -> None:
        places = {
            name: [site.record() for site in sites[:6]]
            for name, sites in {"at": at, **facts}.items()
            if isinstance(sites, tuple)
        }
        files = sorted({site["file"] for sites in places.values() for site in sites})
        self.report({"key": key, "step": self.step_number, "files": files, **facts, **places})

    def cannot_see(self, what: str) -> None:
        if what not in self._said:
            self._said.add(what)
            self.report({"key": "unseen", "what": what})

    def restart(self) -> None:
        """For a notebook, where the user mends a cell and runs it again."""
        self.keys.clear()
        self.suspects.clear()
        self._began, self._trainings = self.passes, 0
        for run in self.runs.values():
            run.age, run.passes = 0, self.passes
        self._tell("restart")
        if self.runs and self.is_on:
            self.tracer.start()

    def finish(self, is_cut_short: bool) -> None:
        """At the end of the job, or of a cell."""
        self.is_cut_short = is_cut_short
        self._tell("exit")
        self.tracer.stop()

    def stop(self) -> None:
        self.is_on = False
        self.tracer.stop()

    @property
    def step_number(self) -> int:
        """Of the step in progress. A job that updates its weights by hand has only passes."""
        steps = [run.steps for run in self.runs.values()]
        return max(steps) + 1 if steps else self.passes

    def is_plain(self, tensor: Any) -> TypeGuard[Any]:
        """Reading a sharded or wrapped tensor may start a collective."""
        return (
            type(tensor) in (self.torch.Tensor, self.torch.nn.Parameter)
            and tensor.layout == self.torch.strided
            and not (tensor.is_meta or tensor.is_nested)
        )

    def held(self) -> set[int]:
        """The ids of the parameters that some optimizer trains."""
        return {id(each) for run in list(self.runs.values()) for each in run.parameters()}

    def names(self, parameters: Iterable[Any]) -> list[str]:
        known = {
            id(each): f"{type(model).__name__}.{name}"
            for model in list(self.models)
            for name, each in model.named_parameters()
        }
        return [known.get(id(each), f"a tensor of shape {list(each.shape)}") for each in parameters]

    def _guarded(self, listener: Listener) -> Listener:
        """A check that fails is dropped, and the job goes on."""
        check = getattr(listener, "__self__", listener)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            if self.is_on and check not in self._failed:
                try:
                    return listener(*args, **kwargs)
                except Exception as error:
                    self._failed.add(check)
                    if check is self:
                        self.stop()
                    name = getattr(check, "__name__", type(check).__name__)
                    self.cannot_see(f"all that it should: its check {name} failed with {error!r}")
            return None

        return guarded

    def _tell(self, event: str, *args: Any) -> None:
        for listener in self._listeners[event]:
            listener(*args)

    def _attach(self) -> None:
        torch = self.torch
        stacks = sys.modules["torch.fx.traceback"]
        format_stack, origin = stacks.format_stack, self.listening(lambda: None, self._note)

        @functools.wraps(format_stack)
        def stack() -> list[str]:
            if not self.tracer.is_ours() or stacks.should_preserve_node_meta:
                # Without this frame, which torch would print.
                return [line for line in format_stack() if __file__ not in line]
            self._origin: list[str] = []
            origin()
            noted, self._origin = self._origin, []
            return noted

        stacks.format_stack = stack  # type: ignore[attr-defined]
        self.listen(torch.autograd, "backward", self._backward, self._after_backward)
        self.listen(torch.optim.Optimizer, "__init__", after=self._made)
        hooks = sys.modules["torch.optim.optimizer"]
        hooks.register_optimizer_step_pre_hook(self.listening(_nothing, self._before_step))
        hooks.register_optimizer_step_post_hook(self.listening(_nothing, self._step))
        atexit.register(self._exit)

    def _note(self) -> None:
        self._origin = self.tracer.origin()

    def _made(self, _: None, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        run = self.runs[optimizer] = WatchedRun(optimizer, here(), self.passes)
        self.optimizers += 1
        # Some methods make optimizers all the time, and the close looks back off for them too.
        if self.passes - self._began > 4 * FIRST:
            self._trainings += 1
            if is_due(self._trainings):
                self._began = self.passes
        if self.passes == self._began:
            self.tracer.start()
        elif not is_due(self.optimizers):
            run.age = FIRST

    def _is_nested(self) -> bool:
        """As in reentrant checkpointing."""
        return bool(self.torch._C._current_graph_task_id() != -1)

    def _backward(self, tensors: Any, *args: Any, **kwargs: Any) -> None:
        if self._is_nested():
            return
        trace = self.tracer.stop()
        loss = tensors[0] if isinstance(tensors, (tuple, list)) and tensors else tensors
        if not self.is_plain(loss):
            return
        self.passes += 1
        # A trainer may have switched anomaly mode off, or the user on.
        graph = self._traced(trace, loss) if trace and trace.origins else []
        if trace and self.torch.is_anomaly_enabled():
            self.cannot_see("your lines and layers while detect_anomaly is on")
        self._tell("backward", loss)
        for each in graph:
            each.node = None

    def _traced(self, trace: Trace, loss: Any) -> list[Operation]:
        graph = operations(loss)
        if any(each.name == "CompiledFunction" for each in graph):
            self.cannot_see("the operations and modes inside code that torch.compile compiled")
        self.models.update(root for root, _ in trace.inputs)
        self._tell("traced", trace, graph)
        return graph

    def _after_backward(self, *args: Any, **kwargs: Any) -> None:
        if not self._is_nested():
            self._tell("after_backward")
            if is_due(self.passes - self._began + 1):
                self.tracer.start()

    def _before_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        run = self.runs.get(optimizer)
        if run is None:  # It was copied or unpickled.
            run = self.runs[optimizer] = WatchedRun(optimizer, (), self.passes)
            self.optimizers += 1
        if run.is_outermost_step():
            run.has_closure = any(map(callable, (*args[1:], *kwargs.values())))
            self._tell("before_step", run)

    def _step(self, optimizer: Any, *_: Any) -> None:
        run = self.runs.get(optimizer)
        if run and run.is_outermost_step():
            self.steps += 1
            run.steps += 1
            run.age += 1
            run.last_rate = run.rate() or 0.0
            run.first_rate = run.first_rate if run.steps > 1 else run.last_rate
            if is_due(run.age):
                run.stepped = here()
            self._tell("step", run)
            run.passes = self.passes

    def _exit(self) -> None:
        if os.getpid() == self._pid:
            self.finish(hasattr(sys, "last_value"))


def _nothing(*_: Any) -> None:
    return None
