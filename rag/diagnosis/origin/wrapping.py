"""Edits an argument of the failing call, there or where its data enters the program."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from rag.core.source import callee
from rag.diagnosis.origin.code import TangledSourceError, keyword, start
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Scene
from rag.evidence.failure import Failure
from rag.results import Edit
from rag.rules.edits import Wrapping

_MOVES = {"to", "cuda", "cpu", "contiguous"}
# These leave the shape and the numbers, but would undo a cast that is made before them.
_CASTS = {"float", "long"}
_MAKES_TENSORS = {"from_numpy", "tensor", "as_tensor", "float", "transform", "randn", "rand"}
_PASSES_ON = {"TensorDataset", "len"}
_MOST_HOPS = 40


def wrapped(failure: Failure, wrapping: Wrapping) -> list[Edit | None]:
    try:
        return _wrapped(failure, wrapping)
    except TangledSourceError:
        return []


def _wrapped(failure: Failure, wrapping: Wrapping) -> list[Edit | None]:
    error = failure.paste.error
    scene = error and Scene(failure, error)
    given = scene and _argument(scene, wrapping.position)
    if not scene or not given:
        return []
    if not wrapping.at_source:
        return scene.rewrite(given, wrapping.form)
    step = Step(given)
    passed = _MOVES | (set() if "float" in wrapping.form else _CASTS)
    for _ in range(_MOST_HOPS):
        node = step.node
        if _is_sample(step):
            return _of_sample(scene, step, wrapping.sample_form)
        if isinstance(node, ast.Name) and _is_used_before(scene, node):
            line = f"{node.id} = {wrapping.form.replace('{}', node.id)}"
            statement = scene.code.statement(node)
            bindings = scene.code.reaching(node, node.id)
            is_once = all(scene.code.loops(each) == scene.code.loops(node) for each in bindings)
            return [scene.code.source(node).insert(statement, line)] if is_once else []
        earlier = {each.node: each for each in _earlier(scene, step, passed)}
        if not earlier and isinstance(scene.code.parent[node], ast.Assign | ast.Return | ast.Tuple):
            return scene.rewrite(node, wrapping.form) if _makes(node) else []
        if len(earlier) != 1:
            return []
        [step] = earlier.values()
    return []


def _argument(scene: Scene, position: int) -> ast.expr | None:
    """Only if it reaches the failing layer or function as it is."""
    call = scene.running[0] if scene.running else None
    if not isinstance(call, ast.Call) or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    own = max(at for at, frame in enumerate(scene.frames) if frame.path in scene.failure.sources)
    modules = [(frame.module or "", frame.function) for frame in scene.frames[own + 1 :]]
    layers = [module for module, function in modules if function == "forward"]
    chained = sum(module.endswith(".container") for module in layers)
    name = scene.failure.facts.get("layer", {}).get("name", "")
    is_first = f".{name.removeprefix('layer ')}".endswith(".0" * chained)
    is_torch = all(module.startswith("torch") for module, _ in modules)
    if not is_torch or not is_first or len(layers) - chained > 1:
        return None
    return call.args[position] if call.args[position:] else keyword(call, "target" * position)


def _earlier(scene: Scene, step: Step, passed: set[str]) -> Iterator[Step]:
    """The nearest expressions that give this very value, or each sample of it."""
    match step.node:
        case ast.Call(func=ast.Attribute(value=value, attr=method)) if method in passed:
            yield step.to(value)
            return
        case ast.Subscript(value=value, slice=index) if not isinstance(index, ast.Constant):
            if _picks_rows(scene, index):
                yield step.to(value)
            return
    waiting, seen = [step], set()
    for each in waiting:
        is_loader = callee(each.node) == "DataLoader"
        is_collated = isinstance(each.node, ast.Call) and keyword(each.node, "collate_fn")
        for before in scene.flow.before(each):
            if not (before.is_same or (is_loader and not is_collated)) or len(waiting) > 500:
                continue
            if callee(each.node) == "TensorDataset":
                yield Step(before.node, entered=before.entered)
            elif not before.path and _is_read(before.node):
                yield before
            elif (mark := (before.node, before.path)) not in seen:
                seen.add(mark)
                waiting.append(before)


def _picks_rows(scene: Scene, index: ast.expr) -> bool:
    if isinstance(index, ast.Subscript):
        index = index.slice
    return isinstance(index, ast.Slice) or scene.live(index).get("ndim") == 1


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)


def _makes(node: ast.AST) -> bool:
    """A name or an item that leads nowhere was made out of sight."""
    return isinstance(node, ast.Call | ast.BinOp)


def _is_sample(step: Step) -> bool:
    return any(callee(each.node) == "DataLoader" for each in step.trail())


def _of_sample(scene: Scene, step: Step, form: str) -> list[Edit | None]:
    made = scene.flow.back_from([replace(step, previous=None)])
    if form.startswith("{}.") and _MAKES_TENSORS.isdisjoint(callee(each.node) for each in made):
        form = form.replace("{}", "torch.as_tensor({})")
    return scene.rewrite(step.node, form)


def _is_used_before(scene: Scene, use: ast.Name) -> bool:
    """Whether other values are computed from it first, which an edit further up would change."""
    code = scene.code
    bindings = code.reaching(use, use.id)
    if not all(isinstance(code.statement(each), ast.Assign) for each in bindings):
        return False
    return any(
        isinstance(each, ast.Name)
        and code.scope(each) is code.scope(use)
        and start(each) < start(code.statement(use))
        and code.reaching(each, each.id) == bindings
        and callee(code.parent[each]) not in _PASSES_ON
        for each in code.read[use.id]
    )
