"""A hook that returns a value by accident. What it returns replaces what it was given."""

import ast

from rag.core.source import callee
from rag.diagnosis.origin.code import exits
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Blame, Scene
from rag.results import Edit

_REPLACES = {
    "register_forward_hook": "its layer's output",
    "register_forward_pre_hook": "its layer's input",
    "register_full_backward_hook": "the gradients of its layer's input",
    "register_hook": "the gradient",
}
_LITERALS = {ast.List: "list", ast.ListComp: "list", ast.Dict: "dict", ast.DictComp: "dict"}
_MAKES = {"item": "float", "numpy": "ndarray", "tolist": "list"}
_REDUCES = {"mean", "sum", "norm", "std", "amax", "flatten", "argmax"}


def hook_result(step: Step, scene: Scene) -> Blame | None:
    if step is not scene.steps[0]:
        return None
    for name, replaced in _REPLACES.items():
        for call in scene.code.calls.get(name, ()):
            for made in scene.flow.back_from([Step(each, (call,)) for each in call.args[:1]]):
                returned = [each.node for each in made.trail() if each.entered and not each.path]
                if not returned or made.path or not _was_met(made, returned[-1], scene):
                    continue
                return Blame(
                    "hook-result",
                    returned[-1],
                    f"A hook returns `{scene.text(returned[-1])}`, which replaces {replaced}",
                    "Have the hook store what it needs and return nothing.",
                    _unreturned(returned[-1], scene),
                )
    return None


def _was_met(made: Step, returned: ast.AST, scene: Scene) -> bool:
    *_, first = made.same()
    kind = _LITERALS.get(type(made.node)) or _MAKES.get(callee(made.node) or "")
    if kind in scene.named_types and scene.is_type_error:
        return not first.previous
    name = getattr(scene.code.function(returned), "name", "<lambda>")
    if f"hook '{name}'" in scene.message:
        return True
    is_result = not first.previous or callee(returned) in ("setdefault", "detach", "cpu")
    return callee(made.node) in _REDUCES and is_result and scene.says("shape|size|dim")


def _unreturned(value: ast.AST, scene: Scene) -> list[Edit | None]:
    line, function = scene.code.parent[value], scene.code.function(value)
    if not isinstance(line, ast.Return) or not isinstance(function, ast.FunctionDef):
        return []
    source = scene.code.source(line)
    if exits(function) != [line] or function.body[-1] is not line or not source.insert(line, ""):
        return []
    if line.value and (len(function.body) == 1 or callee(value) == "setdefault"):
        return [source.replace(line, source.code(line.value))]
    return [source.cut([line])]


TRAPS = [hook_result]
