"""Values that are not what their author thinks: used up, shared, swapped or bound late."""

import ast
import re

from rag.core.source import callee, parameters
from rag.diagnosis.origin.code import Comprehension, exits, is_self, last_name
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import EMPTY, Blame, Scene

_MISMATCH = "size|shape|length|number|second time"
_MUTABLE = (ast.List, ast.Dict, ast.Set)


def exhausted(step: Step, scene: Scene) -> Blame | None:
    node, code = step.node, scene.code
    if not isinstance(node, ast.Call | ast.GeneratorExp) or not step.previous:
        return None
    holders = [each.node for each in step.same() if _is_named(each.node)]
    seen = [live for each in holders if (live := scene.live(each))]
    is_spent = any(each.get("exhausted") for each in seen)
    is_lazy = isinstance(node, ast.GeneratorExp) or callee(node) in ("zip", "map", "filter")
    is_lazy |= any(_yields(each) for each in code.bindings(node, callee(node) or ""))
    if not holders or not (is_spent or (is_lazy and not seen)) or not scene.says(EMPTY):
        return None
    name = scene.text(holders[0])
    if scene.type == "StopIteration" and callee(node) == "iter":
        advice = "Catch `StopIteration` and make the iterator again, or take fewer items."
        return Blame("exhausted", node, f"`{name}` has run out of items", advice, is_plain=True)
    is_repeated = False
    for holder in (each for each in holders if not isinstance(vars(each).get("ctx"), ast.Load)):
        uses = [
            each
            for each in code.read[last_name(holder)]
            if isinstance(each, ast.Attribute) or holder in code.reaching(each, each.id)
        ]
        is_repeated |= len(uses) > 1 or any(code.loops(use) - code.loops(holder) for use in uses)
        is_repeated |= any(code.function(use) is not code.function(holder) for use in uses)
    if not is_repeated:
        return None
    return Blame(
        "exhausted",
        node,
        f"`{name}` is an iterator, and its first use exhausted it",
        f"Wrap `{scene.text(node)}` in `list(...)`, or make it anew for each use. "
        "An iterator gives its items once, and is empty after that.",
        scene.rewrite(node, "list({})"),
        is_sure=is_spent,
    )


def _is_named(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.arg)


def _yields(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and any(isinstance(e, ast.Yield) for e in exits(node))


def same_list(step: Step, scene: Scene) -> Blame | None:
    match node := step.node:
        case ast.BinOp(left=ast.List(elts=[ast.List(elts=[])]), op=ast.Mult(), right=count):
            fresh = f"[[] for _ in range({ast.unparse(count)})]"
        case ast.Call(func=ast.Attribute(attr="fromkeys"), args=[keys, ast.List(elts=[])]):
            fresh = f"{{key: [] for key in {ast.unparse(keys)}}}"
        case _:
            return None
    return Blame(
        "shared",
        node,
        f"`{scene.text(node)}` holds one and the same list many times",
        f"Make a list for each entry: `{fresh}`.",
        [scene.code.source(node).replace(node, fresh)],
        is_sure=scene.says(_MISMATCH),
    )


def shared(step: Step, scene: Scene) -> Blame | None:
    """A list or dict that is made once, in a class body or as a default, and then filled."""
    node, code = step.node, scene.code
    is_mutable = isinstance(node, _MUTABLE) or callee(node) in ("list", "dict", "defaultdict")
    holder = code.parent[node]
    in_class = isinstance(holder, ast.stmt) and isinstance(code.parent[holder], ast.ClassDef)
    if not is_mutable or not step.previous or not (in_class or isinstance(holder, ast.arguments)):
        return None
    name = last_name(step.previous.node)
    aliases = {last_name(each.node) for each in step.same()}
    if not any(code.filled.get(each) for each in aliases - {""}):
        return None
    lengths = {str(each["length"]) for each in scene.held(step) if each.get("length")}
    is_sure = not lengths.isdisjoint(re.findall(r"\d+", scene.message))
    source, fresh = code.source(node), scene.text(node)
    if not is_sure and not scene.says(f"{_MISMATCH}|range"):
        return None
    # A dict may be a cache, and meant to last.
    keeper = code.owner(node) if in_class else code.parent[holder]
    if isinstance(node, ast.List) and keeper and scene.is_repeated(keeper):
        is_sure |= scene.says(_MISMATCH) and not any(each.is_control for each in step.trail())
    if owner := code.owner(node) if in_class else None:
        if any(isinstance(each, ast.Attribute) for each in code.members(owner, name)):
            return None
        builders = [
            n for n in owner.body if isinstance(n, ast.FunctionDef) and n.name == "__init__"
        ]
        edits = [
            source.insert(each.body[0], f"self.{name} = {source.code(node)}") for each in builders
        ]
        title = (
            f"`{name}` is a class attribute, so every `{owner.name}` shares and fills the same one"
        )
        advice = f"Give each instance its own: set `self.{name} = {fresh}` in `__init__`."
        return Blame("shared", node, title, advice, edits, is_sure=is_sure)
    function = code.parent[holder]
    if not isinstance(function, ast.FunctionDef):
        return None
    renewed = f"{name} = {source.code(node)} if {name} is None else {name}"
    first = function.body[bool(ast.get_docstring(function))]
    return Blame(
        "shared",
        node,
        f"The mutable default `{name}={fresh}` is shared by every call, and keeps growing",
        f"Make the default None, and create `{fresh}` inside the function.",
        [source.replace(node, "None"), source.insert(first, renewed)],
        is_sure=is_sure,
    )


def swapped(step: Step, scene: Scene) -> Blame | None:
    """Two names stand each in the other's place, between a call and its function."""
    code, node = scene.code, step.node
    holder = code.parent[node]
    if not step.previous or any(each.is_control for each in step.trail()):
        return None
    here: list[ast.expr] = []
    if isinstance(step.previous.node, ast.arg) and isinstance(holder, ast.Call):
        function = code.function(step.previous.node)
        here, there = holder.args, parameters(function) if function else []
        whose = f"`{callee(holder)}` takes"
    elif isinstance(node, ast.Tuple) and step.path and isinstance(step.path[0], int):
        taken = next(
            (
                s.node
                for s in step.same()
                if len(s.path) < len(step.path) and _is_unpacked(s, scene)
            ),
            None,
        )
        if taken and isinstance(holder, ast.Return | ast.Yield):
            here = getattr(code.parent[taken], "elts", [])
        there = list(map(last_name, node.elts))
        whose = f"`{getattr(code.function(node), 'name', '')}` returns"
    names = [_stem(last_name(each)) for each in here]
    meant = [_stem(each) for each in there] if here else []
    pairs = [
        (here[i], here[j])
        for j in range(min(len(names), len(meant)))
        for i in range(j)
        if names[i] and names[j] and meant[j] == names[i] != names[j] == meant[i]
    ]
    on_trail = {each.node for each in step.same()}
    if not pairs or on_trail.isdisjoint(pairs[0]):
        return None
    one, other = pairs[0]
    source = code.source(one)
    *_, first = step.same()
    return Blame(
        "swapped",
        one,
        f"`{scene.text(one)}` and `{scene.text(other)}` are swapped",
        f"{whose} them in the order `{', '.join(there)}`. Swap the two here.",
        [source.replace(one, source.code(other)), source.replace(other, source.code(one))],
        is_sure=first.previous is None and bool(scene.held(step)),
    )


def split_order(step: Step, scene: Scene) -> Blame | None:
    """`train_test_split` gives both parts of one array before it turns to the next."""
    call, holder = step.node, scene.code.parent[step.node]
    if callee(call) != "train_test_split" or not isinstance(holder, ast.Assign):
        return None
    names = getattr(holder.targets[0], "elts", [])
    is_train = ["train" in last_name(each).lower() for each in names]
    if is_train != [True, True, False, False] or step.path[:1] not in ((1,), (2,)):
        return None
    source, (_, one, other, _) = scene.code.source(call), names
    return Blame(
        "swapped",
        holder,
        f"`{scene.text(one)}` and `{scene.text(other)}` are swapped",
        "`train_test_split` returns both parts of its first array, then both parts of its second. "
        "Swap the two here.",
        [source.replace(one, source.code(other)), source.replace(other, source.code(one))],
        is_sure=scene.says(f"{_MISMATCH}|target|dim|dtype"),
    )


def _is_unpacked(step: Step, scene: Scene) -> bool:
    holder = scene.code.parent[step.node]
    return isinstance(holder, ast.Tuple) and isinstance(holder.ctx, ast.Store)


_SYNONYMS = {"img": "image", "x": "input", "y": "label", "target": "label", "opt": "optimizer"}


def _stem(name: str) -> str:
    name = name.lower().removesuffix("s")
    return _SYNONYMS.get(name, name)


def late_binding(step: Step, scene: Scene) -> Blame | None:
    use, code = step.node, scene.code
    closure = code.function(use)
    if not isinstance(use, ast.Name) or not closure or is_self(use):
        return None
    loops = [each for each in code.around(closure) if isinstance(each, ast.For | Comprehension)]
    taken = [each for each in code.bindings(use, use.id) if code.function(each) is not closure]
    if not any(code.scope(b) in loops or code.statement(b) in loops for b in taken):
        return None
    # One that is used at once, as a sort's key is, sees the right item.
    holder = code.parent[closure]
    if isinstance(holder, ast.keyword) or callee(holder) in ("map", "filter"):
        return None
    edits = []
    if isinstance(closure, ast.Lambda) and closure.args.args and not closure.args.defaults:
        edits = scene.rewrite(closure.args.args[-1], f"{{}}, {use.id}={use.id}")
    return Blame(
        "late-binding",
        closure,
        f"Every function made in this loop sees the last `{use.id}`",
        f"Bind it now, as a default argument: `{use.id}={use.id}`. "
        "A closure reads a variable when it is called, not when it is made.",
        edits,
        is_sure=False,
    )


TRAPS = [exhausted, same_list, shared, swapped, split_order, late_binding]
