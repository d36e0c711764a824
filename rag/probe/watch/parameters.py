"""Parameters that should train get gradients, are in an optimizer, and that optimizer steps.

Leaving a part out of the optimizer is also a way to freeze it, so that alone is no finding.
"""

from __future__ import annotations

import weakref
from typing import Any

from .graph import Operation, Trace
from .job import FIRST, Job, Run, is_due
from .sites import Sites, here

_SETTLED = 2 * FIRST
# More than any accumulation of gradients.
_MANY_PASSES = 4096


class Parameters:
    def __init__(self, job: Job) -> None:
        self._job = job
        table = job.torch.utils.weak.WeakIdKeyDictionary
        # For each parameter: the optimizers that existed when it was made, and where that was.
        self._made = table()
        self._ever_held = table()
        self._reached = table()
        self._calls: weakref.WeakKeyDictionary[Any, Sites] = weakref.WeakKeyDictionary()
        # Parameters in no optimizer: the finding to make if they stay as they are.
        self._strays = table()
        self._lines: Sites = ()
        self._single_steps: tuple[Sites, int, int] = ((), 0, 0)
        self._unstepped: tuple[Sites, Sites] | None = None
        self._streak = 0
        self._idle = table()
        job.listen(job.torch.nn.Module, "register_parameter", self._registering)

    def _registering(self, module: Any, name: str, param: Any) -> None:
        if param is not None and param not in self._made:
            self._made[param] = weakref.WeakSet(self._job.runs.values()), here()

    def _held(self) -> set[int]:
        return {id(each) for run in list(self._job.runs.values()) for each in run.parameters()}

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        held = self._held()
        leaves = {id(each.leaf()): each for each in graph if each.leaf}
        self._lines = tuple(
            {each.sites[0][:2]: each.sites[0] for each in graph if each.sites}.values()
        )
        for module, root, call in trace.modules.values():
            self._calls[module] = call
            for each in module._parameters.values():
                if id(each) in held:
                    self._ever_held[each] = True
                elif (
                    id(each) in leaves and each not in self._ever_held and each not in self._strays
                ):
                    key = self._why_stray(each, module, root, leaves[id(each)], held)
                    if key and self._job.is_plain(each):
                        self._strays[each] = key, _fingerprint(each), type(module).__name__, call

    def _why_stray(self, each: Any, module: Any, root: Any, leaf: Operation, held: set[int]) -> str:
        if not held or not root.training:
            return ""
        is_trained = any(id(other) in held for other in root.parameters())
        if is_trained and not any(other is each for other in root.parameters()):
            return "" if self._is_loaded(module) else "unregistered-module"
        runs, _ = self._made.get(each, ((), ()))
        if is_trained:
            return "made-after-optimizer" if runs else ""
        if self._is_loaded(module) or each not in self._made:
            return ""
        before = [other for user in leaf.users for other in user.leaves() if id(other) in held]
        # An input that is being optimised, as in style transfer, belongs to no module.
        return "not-in-optimizer" if before and all(p in self._made for p in before) else ""

    def _is_loaded(self, module: Any) -> bool:
        weights = module._parameters.values()
        return module in self._job.loaded or any(hasattr(w, "_is_hf_initialized") for w in weights)

    def after_backward(self) -> None:
        job = self._job
        if not job.steps and is_due(job.passes) and job.passes >= _SETTLED:
            runs = [r for r in job.runs.values() if any(p.grad is not None for p in r.parameters())]
            weights = [each for run in runs for each in run.parameters()[:1] if job.is_plain(each)]
            is_still = [self._idle.get(each) == _fingerprint(each) for each in weights]
            self._idle.update({each: _fingerprint(each) for each in weights})
            self._unstepped = (here(), runs[0].made) if weights and all(is_still) else None
            if job.passes >= _MANY_PASSES:
                self.exit()

    def exit(self) -> None:
        if self._unstepped and not self._job.steps:
            at, made = self._unstepped
            self._job.found("never-stepped", at, made=made, passes=self._job.passes)

    def step(self, run: Run) -> None:
        if run.steps == 1:
            self._count_single_steps(run)
        if run.steps > _SETTLED:
            return
        parameters = run.parameters()
        self._reached.update({each: True for each in parameters if each.grad is not None})
        self._ever_held.update(dict.fromkeys(parameters, True))
        if run.steps == _SETTLED and parameters and self._job.passes >= _SETTLED:
            self._judge(run, parameters)

    def _count_single_steps(self, run: Run) -> None:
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

    def _judge(self, run: Run, parameters: list[Any]) -> None:
        job, held = self._job, self._held()
        missed = [each for each in parameters if each not in self._reached]
        if len(missed) == len(parameters):
            ran = [m for m in self._calls if any(id(p) in held for p in m.parameters())]
            if len(job.runs) == 1 and ran:
                job.found("no-gradient", self._lines[-1:] or run.stepped, lines=self._lines[::-1])
            elif len(job.runs) == 1 and self._calls:
                other = next(
                    (p for m in self._calls for p in m.parameters() if p in self._made), None
                )
                made = self._made[other][1] if other is not None else ()
                job.found("other-model-in-optimizer", run.made, model=made)
            return
        for each, (key, fingerprint, kind, call) in list(self._strays.items()):
            if id(each) not in held and each.grad is not None and _fingerprint(each) == fingerprint:
                made = self._made.get(each, ((), ()))[1]
                is_late = key == "made-after-optimizer" or key == "unregistered-module"
                at = made if is_late and made else run.made
                job.found(key, at, kind=kind, made=run.made, call=call, name=job.names([each])[0])
        ids = set(map(id, missed))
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
                job.found("cut-from-loss", calls[::-1], names=job.names(missed[:3]), lines=lines)


def _fingerprint(tensor: Any) -> str:
    """As text, so that NaN equals NaN."""
    return str(tensor.detach().flatten()[:64].tolist())
