"""Dropout and BatchNorm are in the mode that the phase needs."""

from __future__ import annotations

import linecache
import re
import weakref
from typing import Any

from .graph import Operation, Trace
from .job import Job, Run
from .sites import Sites, definition, frames, here

_EVALUATES = re.compile(r"(?<![a-z])(val|valid\w*|test\w*|eval\w*|acc|accuracy|correct)(?![a-z])")
# Training mode without gradients is right for all of these.
_DELIBERATE = re.compile(
    r"(?<![a-z])(mc|std|var|bn|ema)(?![a-z])|monte|uncertain|sample|dropout|pseudo|teacher|calibr|adapt"
)
_REPEATS = 4


class _Model:
    def __init__(self) -> None:
        self.switched: Sites = ()
        self.switched_at = -1
        self.evaluations = 0
        self.was_training = self.is_validated = False
        self.steps_in_eval = 0


class Modes:
    def __init__(self, job: Job) -> None:
        self._job, nn = job, job.torch.nn
        self._layers = (nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm)
        self._models: weakref.WeakKeyDictionary[Any, _Model] = weakref.WeakKeyDictionary()
        self._roots: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._judged: set[Sites] = set()

        # Not `forward`, whose source TorchScript reads. Looked up late, since torch.fx patches it.
        def call(module: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return nn.Module.__call__(module, *args, **kwargs)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise

        for layer in self._layers:
            layer.__call__ = job.listening(call, self._calling)
        job.listen(nn.Module, "train", self._switching)

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        held = {id(each) for run in list(self._job.runs.values()) for each in run.parameters()}
        for root, _ in trace.inputs:
            layers = [each for each in root.modules() if isinstance(each, self._layers)]
            if any(id(each) in held for each in root.parameters()):
                self._models.setdefault(root, _Model())
                active = [each for each in layers if getattr(each, "p", 1) > 0]
                self._roots.update(dict.fromkeys(active, weakref.ref(root)))

    def _switching(self, module: Any, mode: bool = True) -> None:
        root = self._roots.get(module, lambda: module)()
        if root is None or (model := self._models.get(root)) is None:
            return
        model.switched_at = self._job.passes
        if root is module and not mode:
            model.switched, model.is_validated = here(), False
            model.evaluations += 1
            if model.evaluations == 1:
                self._functional_dropout(module)

    def _functional_dropout(self, model: Any) -> None:
        """`F.dropout` ignores the mode unless it is told. The diagnoser reads the calls."""
        methods = {sites[0] for each in model.modules() if (sites := definition(each.forward))}
        if dropping := tuple(site for site in methods if "dropout" in str(site.code.co_names)):
            self._job.found("functional-dropout", dropping)

    def _calling(self, layer: Any, *args: Any, **kwargs: Any) -> None:
        if self._job.torch.is_grad_enabled() or layer not in self._roots:
            return
        root = self._roots[layer]()
        model = self._models.get(root) if root is not None else None
        if model is None:
            return
        if not layer.training:
            model.is_validated |= model.switched_at == self._job.passes
        elif model.switched_at != self._job.passes and len(self._job.runs) < 2:
            self._evaluating_in_training_mode(layer, root)

    def _evaluating_in_training_mode(self, layer: Any, root: Any) -> None:
        sites = here()
        if sites in self._judged:
            return
        self._judged.add(sites)
        if any(frame.f_globals.get("__name__") == "torch.utils.checkpoint" for frame in frames()):
            return
        inside = {each.code for module in root.modules() for each in definition(module.forward)}
        calls = tuple(site for site in sites if site.code not in inside)
        text = " ".join(
            f"{site.code.co_name} {linecache.getline(site.code.co_filename, site.line)}"
            for site in calls[:2]
        ).lower()
        # The loop's header and the next statement often hold the only telling name.
        near = calls and linecache.getlines(calls[0].code.co_filename)
        text += "".join(near[max(0, calls[0].line - 3) : calls[0].line + 2] if near else "").lower()
        if _EVALUATES.search(text) and not _DELIBERATE.search(text):
            self._job.found("evaluated-in-training-mode", calls, layer=type(layer).__name__)

    def step(self, run: Run) -> None:
        for root, model in list(self._models.items()):
            if root.training:
                model.was_training, model.steps_in_eval = True, 0
            elif model.was_training and model.is_validated and model.evaluations == 1:
                self._training_in_eval_mode(run, root, model)

    def _training_in_eval_mode(self, run: Run, root: Any, model: _Model) -> None:
        """Only after its first validation, and by the optimizer that trained it until then."""
        model.steps_in_eval += 1
        if model.steps_in_eval == _REPEATS and run.steps > _REPEATS and len(self._job.runs) == 1:
            held = {id(each) for each in run.parameters()}
            layers = [each for each in root.modules() if each in self._roots]
            is_trained = any(id(each) in held for each in root.parameters())
            if is_trained and layers and not any(each.training for each in layers):
                kind = type(layers[0]).__name__
                self._job.found("trained-in-eval-mode", model.switched, layer=kind, stepped=here())
