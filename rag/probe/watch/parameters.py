"""Parameters that should train get gradients and are in an optimizer.

Leaving a part out of the optimizer is also a way to freeze it, so that alone is no finding.
"""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from .graph import Operation, Trace
from .job import FIRST, Job, WatchedRun, fingerprint_of
from .sites import Sites, definition, here

_SETTLED = 2 * FIRST
_FREEZING = re.compile(r"requ\w*grad\w*")


class _Stray(NamedTuple):
    """A parameter in no optimizer, and the finding to make if it stays as it is."""

    key: str
    fingerprint: str
    steps: int
    at: Sites
    facts: dict[str, Any]


class Parameters:
    def __init__(self, job: Job) -> None:
        self._job = job
        table = job.torch.utils.weak.WeakIdKeyDictionary
        # For each parameter: the optimizers that existed when it was made, and where that was.
        self._made = table()
        self._ever_held = table()
        self._reached = table()
        # For each frozen parameter, the count of optimizers when it was last seen so.
        self._frozen = table()
        self._calls: weakref.WeakKeyDictionary[Any, Sites] = weakref.WeakKeyDictionary()
        self._strays = table()
        self._lines: Sites = ()
        self._computed: list[tuple[str, int]] = []
        self._single_steps: tuple[Sites, int, int] = ((), 0, 0)
        self._streak = 0
        job.listen(job.torch.nn.Module, "register_parameter", self._registering)

    def _registering(self, module: Any, name: str, param: Any) -> None:
        if param is not None and param not in self._made:
            self._made[param] = weakref.WeakSet(self._job.runs.values()), here()

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        job, held = self._job, self._job.held()
        leaves = {id(each.leaf()): each for each in graph if each.leaf}
        self._lines = tuple(
            {each.sites[0][:2]: each.sites[0] for each in graph if each.sites}.values()
        )
        self._computed = sorted(trace.lines)
        roots = {id(root): root for _, root, _ in trace.modules.values()}
        owned = {key: set(map(id, root.parameters())) for key, root in roots.items()}
        for root, _ in trace.inputs:
            self._frozen.update(
                {p: job.optimizers for p in root.parameters() if not p.requires_grad}
            )
            self._check_freezing(root, held, trace.modules[id(root)][2])
        # Each is a walk through the graph, and a model may have many.
        left = FIRST
        for module, root, call in trace.modules.values():
            self._calls[module] = call
            own = owned[id(root)]
            for name, each in [*module._parameters.items(), *_loose_tensors(job, module)]:
                if id(each) in held:
                    self._ever_held[each] = True
                if id(each) not in leaves or each in self._ever_held or each in self._strays:
                    continue
                if not (held and root.training and job.is_plain(each)):
                    continue
                if not left:
                    continue
                left -= not self._is_loaded(module)
                if name not in module._parameters:
                    key, at = "unregistered-tensor" * bool(own & held), definition(module.__init__)
                else:
                    key = self._why_stray(each, module, own, leaves, held)
                    at = self._made.get(each, ((), ()))[1]
                if key:
                    facts = {"kind": type(module).__name__, "call": call, "attribute": name}
                    self._strays[each] = _Stray(key, fingerprint_of(each), job.steps, at, facts)
                    # One that is made for each call does not live to be judged.
                    if key == "unregistered-module" and at and at[1:] == call[1:] and job.steps > 2:
                        job.found(key, at, **facts)

    def _why_stray(
        self, each: Any, module: Any, own: set[int], leaves: dict[int, Operation], held: set[int]
    ) -> str:
        """`own` holds the parameters of the outermost module."""
        if own & held and id(each) not in own:
            return "" if self._is_loaded(module) else "unregistered-module"
        if self._frozen.get(each) == self._job.optimizers and own & held:
            return "unfrozen-after-optimizer"
        if own & held and self._made.get(each, ((), ()))[0]:
            return "made-after-optimizer"
        if not held & leaves.keys():
            return "other-model-in-optimizer"
        if self._is_loaded(module) or each not in self._made:
            return ""
        users = leaves[id(each)].users
        before = [other for user in users for other in user.leaves() if id(other) in held]
        # An input that is being optimised, as in style transfer, belongs to no module.
        if before and all(p in self._made for p in before):
            return "not-in-optimizer"
        is_first = not before and not self._job.loaded and _feeds(leaves[id(each)], leaves, held)
        return "features-not-in-optimizer" if is_first else ""

    def _check_freezing(self, root: Any, held: set[int], call: Sites) -> None:
        """Python takes any new attribute, on a module or a tensor."""
        for owner in (*root.modules(), *root.parameters()):
            for name in [name for name, value in vars(owner).items() if value is False]:
                is_module = isinstance(owner, self._job.torch.nn.Module)
                if _FREEZING.fullmatch(name):
                    weights = list(owner.parameters()) if is_module else [owner]
                    if weights and all(id(each) in held for each in weights):
                        made = self._made.get(weights[0], ((), ()))[1]
                        facts = {"attribute": name, "name": self._job.names(weights[:1])[0]}
                        self._job.suspect("freeze-ignored", call, model=made, **facts)
                        return

    def _is_loaded(self, module: Any) -> bool:
        weights = module._parameters.values()
        return module in self._job.loaded or any(hasattr(w, "_is_hf_initialized") for w in weights)

    def step(self, run: WatchedRun) -> None:
        if run.steps == 1:
            self._count_single_steps(run)
        if self._strays and self._job.steps % FIRST == 0:
            self._judge_strays(run)
        if run.steps > _SETTLED:
            return
        parameters = run.parameters()
        self._reached.update({each: True for each in parameters if each.grad is not None})
        self._ever_held.update(dict.fromkeys(parameters, True))
        if run.steps == _SETTLED and parameters and self._job.passes >= _SETTLED:
            self._judge(run, parameters)

    def _count_single_steps(self, run: WatchedRun) -> None:
        """Plain SGD has no state to lose."""
        first = id(next(iter(run.parameters()), None))
        states = list(run.optimizer().state.values())  # type: ignore[union-attr]
        made, parameter, count = self._single_steps
        is_again = (made, parameter) == (run.made, first) and self._job.steps == count + 1
        is_again &= any(states) and not self._job.loaded and run.parameters()[0] in self._ever_held
        self._streak = self._streak + 1 if is_again else 0
        self._single_steps = run.made, first, self._job.steps
        if self._streak >= _SETTLED and run.parameters()[0] in self._made and not run.has_closure:
            self._job.found("optimizer-made-each-step", run.made)

    def _judge_strays(self, run: WatchedRun) -> None:
        job, held = self._job, self._job.held()
        for each, (key, fingerprint, steps, at, facts) in list(self._strays.items()):
            if job.steps - steps < _SETTLED:
                continue
            del self._strays[each]
            if key in job.keys or id(each) in held or each.grad is None:
                continue
            is_idle = len(job.runs) == 1 and all(p.grad is None for p in run.parameters())
            if fingerprint_of(each) == fingerprint and (
                is_idle or key != "other-model-in-optimizer"
            ):
                is_late = key.startswith(("made-after", "unregistered"))
                facts |= {"made": run.made, "model": at, "name": job.names([each])[0]}
                say = job.suspect if key.endswith("not-in-optimizer") else job.found
                say(key, at if is_late and at else run.made, **facts)

    def _judge(self, run: WatchedRun, parameters: list[Any]) -> None:
        job, held = self._job, self._job.held()
        missed = [each for each in parameters if each not in self._reached]
        if len(missed) == len(parameters):
            ran = [m for m in self._calls if any(id(p) in held for p in m.parameters())]
            if len(job.runs) == 1 and ran and not job.keys:
                at = self._lines[-1:] or self._calls[ran[0]] or run.stepped
                job.found("no-gradient", at, stepped=run.stepped, lines=self._computed)
            return
        ids = set(map(id, missed))
        for module in list(self._calls):
            self._check_unseen_parts(module, ids)
        for module, call in list(self._calls.items()):
            own = [each for each in module._parameters.values() if id(each) in ids]
            # An unused head is healthy, so the diagnoser looks for the cut in the source.
            if own and call and not self._is_loaded(module) and own[0]._version < _SETTLED // 2:
                calls = tuple(
                    sites[0]
                    for other, sites in self._calls.items()
                    if sites and any(id(each) in ids for each in other.parameters())
                )
                lines = [[site.code.co_filename, site.line] for site in self._lines]
                job.suspect("cut-from-loss", calls[::-1], names=job.names(missed[:3]), lines=lines)

    def _check_unseen_parts(self, module: Any, missed: set[int]) -> None:
        """A part that made no node is unused, or runs under `no_grad`. The source tells which."""
        for name, part in module.named_children():
            weights = list(part.parameters())
            is_new = all(id(p) in missed and p._version < _SETTLED // 2 for p in weights)
            if weights and is_new and part not in self._calls and part not in self._job.loaded:
                forward = getattr(part.forward, "__wrapped__", None)
                facts = {"attribute": name, "inner": definition(forward)}
                if at := definition(module.forward):
                    self._job.suspect(
                        "no-grad-in-forward", at, names=self._job.names(weights[:3]), **facts
                    )


def _feeds(leaf: Operation, leaves: dict[int, Operation], held: set[int]) -> bool:
    """Whether a trained layer works on its result. A teacher's goes only into the loss."""
    layers = {user for each in held & leaves.keys() for user in leaves[each].users}
    layers |= {user for each in layers if each.is_reshape for user in each.users}
    found, seen = [leaf], {leaf}
    for each in found:
        if each in layers:
            return True
        found += set(each.users) - seen
        seen.update(each.users)
    return False


def _loose_tensors(job: Job, module: Any) -> Iterator[tuple[str, Any]]:
    """Plain attributes that need a gradient. `nn.Parameter(...).to(device)` leaves one."""
    for name, value in vars(module).items():
        for each in value[:64] if type(value) is list else [value]:
            if job.is_plain(each) and each.requires_grad:
                node = each.grad_fn
                if node is not None and node.name().startswith("ToCopy"):
                    yield name, getattr(node.next_functions[0][0], "variable", None)
                elif node is None and (each is value or type(each) is job.torch.nn.Parameter):
                    yield name, each
