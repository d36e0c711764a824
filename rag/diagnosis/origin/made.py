"""When no trap is known, says which line made the value that Python refused."""

import ast

from rag.core.source import Node
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Blame, Scene

_CARRIERS = ast.Name | ast.Attribute | ast.Subscript | ast.arg | ast.alias | ast.IfExp


def maker(scene: Scene) -> tuple[Blame, Step] | None:
    here = scene.running[0] if scene.running else None
    value: Node
    is_zero = scene.type == "ZeroDivisionError" and not scene.is_in_library
    if is_zero and isinstance(here, ast.BinOp):
        value, what = here.right, "0"
    elif scene.blamed and (kind := scene.live(scene.blamed[0]).get("type")) in scene.named_types:
        value, what = scene.blamed[0], "None" if kind == "NoneType" else f"of type {kind}"
    else:
        return None
    steps = scene.flow.same_as(value)
    passing = {each.node for step in steps for each in list(step.trail())[1:]}
    ends = [s for s in steps if s.node not in passing and not isinstance(s.node, _CARRIERS)]
    # A variable that is added to has more makers than its first value.
    is_counted = any(isinstance(scene.code.parent[each.node], ast.AugAssign) for each in steps)
    if len(ends) != 1 or ends[0].node is value or is_counted:
        return None
    name, made = scene.text(value), ends[0].node
    advice = f"`{name}` is {what}. Change this line, or how the failing line uses it."
    edits = []
    if is_zero and isinstance(made, ast.BinOp) and isinstance(made.op, ast.FloorDiv):
        advice = f"`//` rounds `{name}` down to 0. If it must be at least 1, use `max(1, ...)`."
        if isinstance(getattr(here, "op", None), ast.Mod):  # An interval, and not a count.
            edits = scene.rewrite(made, "max(1, {})")
    title = f"The value that fails is made in line {made.lineno}"
    return Blame("made", made, title, advice, edits, is_sure=False, is_plain=True), ends[0]
