"""Dropout and BatchNorm are in the mode that the phase needs."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any

from .graph import Operation, Trace
from .job import FIRST, Job
from .sites import Sites, definition, frames, here, outside_models

_REPEATS = 4


class _Switch:
    """A call of `eval()`, as one layer saw it."""

    def __init__(self, at: Sites, steps: int) -> None:
        self.at, self.steps = at, steps
        # Whether gradients were on at the layer's first call since, and at any call.
        self.is_for_training: bool | None = None
        self.is_trained = False


class _Model:
    """One layer stands for each model that is trained or loaded."""

    def __init__(self, root: Any) -> None:
        self.root = weakref.ref(root)
        # Where training calls it.
        self.call: Sites = ()
        self.was_training = False
        # The count of backward passes when its mode was last set.
        self.switched = -1
        # Its calls in training mode since the last backward pass, and whether gradients were on.
        self.calls: list[tuple[Sites, bool]] = []
        self.kind = ""
        # None of its layers is kept in eval mode, which a call of `train()` would undo.
        self.is_whole = True

    def facts(self) -> dict[str, Any]:
        modes = {"was_training": self.was_training, "is_whole": self.is_whole}
        return {"layer": self.kind, "call": self.call, **modes}


class Modes:
    def __init__(self, job: Job) -> None:
        self._job, nn = job, job.torch.nn
        self._layers = (nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm)
        self._models: weakref.WeakKeyDictionary[Any, _Model] = weakref.WeakKeyDictionary()
        self._switches: weakref.WeakKeyDictionary[Any, _Switch] = weakref.WeakKeyDictionary()
        # Of the layers in `_models`, and perhaps of dead ones. Looking here is quicker.
        self._ids: set[int] = set()
        # With several optimizers, one model often feeds another in training mode.
        self._is_alone = True
        self._checked: weakref.WeakSet[Any] = weakref.WeakSet()
        # These outlive their layers, which are often gone when the job exits.
        self._called: set[_Model] = set()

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
        job.listen(nn.Module, "load_state_dict", after=self._loaded)

    def _active(self, root: Any) -> list[Any]:
        layers = (each for each in root.modules() if isinstance(each, self._layers))
        return [each for each in layers if getattr(each, "p", 1) > 0]

    def traced(self, trace: Trace, graph: list[Operation]) -> None:
        held, self._is_alone = self._job.held(), len(self._job.runs) < 2
        for root, _ in trace.inputs:
            layers = self._active(root)
            if layers and any(id(each) in held for each in root.parameters()):
                layer = next((each for each in layers if each.training), layers[0])
                model = self._models.setdefault(layer, _Model(root))
                self._ids.add(id(layer))
                model.kind = type(layer).__name__
                model.call = model.call or trace.modules[id(root)][2]
                if layer.training:
                    model.was_training, model.is_whole = True, all(x.training for x in layers)

    def _switching(self, module: Any, mode: bool = True) -> None:
        job = self._job
        if not mode and module in job.models and module not in self._checked:
            self._checked.add(module)
            self._functional_dropout(module)
        if not isinstance(module, self._layers):
            return
        last, model = self._switches.pop(module, None), self._models.get(module)
        if model:
            model.switched = job.passes
        if mode or (job.passes and not model):
            return
        at = here()
        # After an `eval()` elsewhere that led straight to training, eval mode is meant.
        if module.training or (last and (last.at[:1] == at[:1] or not last.is_for_training)):
            steps = last.steps if last and last.is_trained else job.steps
            self._switches[module] = _Switch(at, steps)
        if model and last and last.is_trained and last.at[:1] == at[:1]:
            root = model.root()
            is_whole = root is not None and not any(each.training for each in root.modules())
            is_clear = not last.is_for_training or len(job.runs) == 1
            if is_whole and is_clear and job.steps - last.steps >= _REPEATS:
                facts = {"has_gradients": last.is_for_training, **model.facts()}
                job.suspect("trained-in-eval-mode", at, **facts)

    def _loaded(self, _: Any, root: Any, *args: Any, **kwargs: Any) -> None:
        """A new model is in training mode, whatever the mode of the one that was saved."""
        layers = self._active(root)
        if layers and all(each.training and each not in self._models for each in layers):
            model = self._models[layers[0]] = _Model(root)
            self._ids.add(id(layers[0]))
            model.kind = type(layers[0]).__name__

    def _functional_dropout(self, model: Any) -> None:
        """`F.dropout` ignores the mode unless it is told. The diagnoser reads the calls."""
        methods = {sites[0] for each in model.modules() if (sites := definition(each.forward))}
        if dropping := tuple(site for site in methods if "dropout" in str(site.code.co_names)):
            self._job.suspect("functional-dropout", dropping)

    def _calling(self, layer: Any, *args: Any, **kwargs: Any) -> None:
        if layer.training and id(layer) not in self._ids:
            return
        has_gradients = self._job.torch.is_grad_enabled()
        if not layer.training:
            if switch := self._switches.get(layer):
                if switch.is_for_training is None:
                    switch.is_for_training = has_gradients
                switch.is_trained |= has_gradients
            return
        model = self._models.get(layer)
        # Whoever has just asked for training mode wants it.
        if model and model.switched != self._job.passes and len(model.calls) < FIRST:
            modules = () if has_gradients else (f.f_globals.get("__name__") for f in frames())
            if "torch.utils.checkpoint" not in modules:
                model.calls.append((here(), has_gradients))
                self._called.add(model)

    def backward(self, loss: Any) -> None:
        self._judge(is_over=False)

    def exit(self) -> None:
        self._judge(is_over=not self._job.is_cut_short)

    def _judge(self, is_over: bool) -> None:
        """With gradients on, a call is surely no training only if no backward pass follows."""
        while self._called:
            model = self._called.pop()
            is_last = is_over and model.was_training
            calls = [each for each in model.calls if is_last or not each[1]]
            if calls and self._is_alone:
                for (sites, has_gradients), count in Counter(calls).items():
                    key, at = "evaluated-in-training-mode", outside_models(sites)
                    # What training itself needs is computed from its first steps on.
                    is_late = is_over or (self._job.passes > _REPEATS and model.was_training)
                    facts = {"repeats": count, "is_late": is_late, "has_gradients": has_gradients}
                    self._job.suspect(key, at, **facts, **model.facts())
            model.calls.clear()
