"""A name that two things share, so that the failing line gets the wrong one."""

import ast
import builtins
import re

from rag.core.source import Node
from rag.diagnosis.origin.code import Comprehension, is_self, last_name, start
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Blame, Scene

_DEFINITIONS = ast.alias | ast.FunctionDef | ast.ClassDef
_MODULE_METHODS = {"train", "eval", "forward", "parameters", "modules", "children", "apply", "cuda"}


def rebound(step: Step, scene: Scene) -> Blame | None:
    """A variable that takes the name of an import, a function or a builtin."""
    use, code = step.node, scene.code
    is_unbound = scene.type == "UnboundLocalError" and f"'{last_name(use)}'" in scene.message
    if step.previous or not isinstance(use, ast.Name) or not (use in scene.blamed or is_unbound):
        return None
    name, live = use.id, scene.live(use)
    outer = (n for scope in code.above(use) for n in code.bound.get((scope, name), ()))
    first = next((n for n in outer if isinstance(n, _DEFINITIONS)), None)
    bindings = code.bindings(use, name) if is_unbound else code.reaching(use, name)
    taker = next((n for n in bindings if isinstance(n, ast.Name | ast.arg)), None)
    is_builtin = hasattr(builtins, name) and scene.says("not callable|Unbound")
    if not taker or not (first or is_builtin) or live.get("type") in ("module", "function"):
        return None
    kind = "import" if isinstance(first, ast.alias) else "definition" if first else "builtin"
    own: list[Node] = [n for n in code.bound[code.scope(taker), name] if isinstance(n, ast.Name)]
    own += (
        each
        for each in code.read[name]
        if isinstance(each, ast.Name)
        and taker in code.bindings(each, name)
        and not _means_original(each, use, taker, scene)
    )
    source = code.source(taker)
    can_rename = isinstance(taker, ast.Name) and f"{name}_value" not in source.names
    return Blame(
        "rebound",
        taker,
        f"The variable `{name}` hides the {kind} of that name",
        f"Rename this variable. The failing line means the {kind} `{name}`, and gets the variable.",
        [source.replace(each, f"{name}_value") for each in own if can_rename],
        is_sure=is_unbound or live.get("type") in scene.named_types,
    )


def _means_original(read: ast.Name, failing: ast.Name, taker: Node, scene: Scene) -> bool:
    code = scene.code
    holder, failed = code.parent[read], code.parent[failing]
    if not isinstance(holder, ast.Attribute) or not isinstance(failed, ast.Attribute):
        return getattr(holder, "func", None) is read
    is_number = scene.live(failing).get("type") in ("int", "float")
    is_early = start(code.statement(read)) <= start(code.statement(taker))
    return is_number or is_early or holder.attr == failed.attr or holder.attr[0].isupper()


def member_for_module(step: Step, scene: Scene) -> Blame | None:
    """After `from time import time`, `time` is no longer the module."""
    alias, code = step.node, scene.code
    *_, first = step.same()
    line, use = code.parent[alias], code.parent[first.node]
    if not isinstance(alias, ast.alias) or not isinstance(line, ast.ImportFrom) or step.path:
        return None
    if line.module != alias.name or first.node not in scene.blamed or alias.asname:
        return None
    if not isinstance(use, ast.Attribute):
        return None
    name, source = alias.name, code.source(use)
    edits = [
        source.replace(use, use.attr),
        None if use.attr in source.names else source.import_beside(name, use.attr),
    ]
    return Blame(
        "rebound",
        line,
        f"`{name}` is `{name}.{name}` here, and not the module",
        f"Write `import {name}`, and `{name}.{name}` where you mean that member. "
        f"Or keep this import, and write `{use.attr}` for `{name}.{use.attr}`"
        f"{'' if use.attr == name else ', imported beside it'}.",
        edits[:1] if use.attr == name else edits,
    )


def attribute_hides_method(step: Step, scene: Scene) -> Blame | None:
    if step is not scene.steps[0] or not scene.says("object is not callable"):
        return None
    code = scene.code
    for name in re.findall(r"\.(\w+)\(", scene.frames[-1].code or ""):
        stores = [each for each in code.stored.get(name, ()) if is_self(each.value)]
        owner = code.owner(stores[0]) if stores else None
        if not owner:
            continue
        family = code.family(owner)
        is_own = any(isinstance(each, ast.FunctionDef) for each in code.members(owner, name))
        is_module = any("Module" in map(last_name, each.bases) for each in family)
        if not is_own and not (is_module and name in _MODULE_METHODS):
            continue
        reads = [each for each in code.read[name] if getattr(code.parent[each], "func", 0) != each]
        uses = [each for each in (*stores, *reads) if isinstance(each, ast.Attribute)]
        is_contained = all(is_self(each.value) and code.owner(each) is owner for each in uses)
        return Blame(
            "rebound",
            stores[0],
            f"`self.{name} = ...` hides the method `{name}()`",
            f"Rename the attribute. Once it is set, `.{name}()` calls its value.",
            [code.source(each).wrap(each, "{}_value") for each in uses if is_contained],
        )
    return None


def shadowed_by_loop(step: Step, scene: Scene) -> Blame | None:
    """A loop reuses a name, and code after that loop still wants the earlier value."""
    target, code = step.node, scene.code
    if not isinstance(target, ast.Name) or not isinstance(target.ctx, ast.Store):
        return None
    loop, use = code.statement(target), (step.previous or step).node
    if not isinstance(loop, ast.For) or loop in code.above(use):
        return None
    if isinstance(code.scope(target), Comprehension) or code.scope(use) is not code.scope(loop):
        return None
    earlier = [
        each
        for each in code.bindings(target, target.id)
        if start(each) < start(loop) and code.loops(each) <= code.loops(use)
    ]
    *_, first = step.same()
    source, live = code.source(loop), scene.live(use)
    rows = str(next(iter(live.get("shape", ())), ""))
    is_last_batch = scene.says("size|shape|samples") and rows in re.findall(r"\d+", scene.message)
    is_last_batch &= any(isinstance(code.statement(each), ast.Assign) for each in earlier)
    if not earlier or start(use) < start(loop) or (first.previous and not is_last_batch):
        return None
    inside = [n for part in (loop.target, *loop.body) for n in ast.walk(part)]
    names = [n for n in inside if isinstance(n, ast.Name) and n.id == target.id]
    is_named = first.node in scene.blamed and live.get("type") in scene.named_types
    return Blame(
        "shadowed",
        target,
        f"This loop overwrites `{target.id}`, which line {earlier[-1].lineno} had set",
        f"Rename the loop's variable. After the loop, `{target.id}` holds the loop's last item.",
        [source.replace(each, f"inner_{target.id}") for each in names],
        is_sure=is_named or is_last_batch,
    )


TRAPS = [rebound, member_for_module, attribute_hides_method, shadowed_by_loop]
