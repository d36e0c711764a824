"""Readers for the first NaN or infinity."""

import ast
import re
from pathlib import Path

from rag.core.source import callee
from rag.diagnosis.watched.seen import Place, Reader, Reading, Seen
from rag.results import Edit

# The wording for each operation that can give a NaN from finite input.
_FORWARD = {
    "nan-division": "Div Reciprocal Rsqrt",
    "nan-log": "Log Log2 Log10 Log1P",
    "nan-root": "Sqrt",
    "nan-angle": "Acos Asin",
    "nan-exp": "Exp",
    "nan-softmax": "Softmax LogSoftmax",
    "nan-empty": "Mean NllLoss NllLoss2D",
}
_SPREAD = re.compile(r"\b(std|var|max|amax|ptp|norm)\(")
# Inputs above this size make the usual learning rates too high.
_LARGE_INPUT = 20


def _argument(at: Place, *names: str) -> ast.expr | None:
    """`x` for `torch.sqrt(x)`, `x.sqrt()` and `x ** 0.5`."""
    match at.call(*names) or at.node:
        case ast.Call(args=[given]) if at.call(*names):
            return given
        case ast.Call(func=ast.Attribute(value=given), args=[]) if at.call(*names):
            return given
        case ast.BinOp(left=given, op=ast.Pow()) if "sqrt" in names:
            return given
    return None


def _clamped(at: Place, node: ast.expr, limits: str) -> Edit:
    text = f"({at.source.code(node)})" if isinstance(node, ast.BinOp) else at.operand(node)
    return at.source.replace(node, f"{text}.clamp({limits})")


def _guard(at: Place | None, is_negative: bool = False) -> list[Edit]:
    """Keeps the input away from the one value at which the operation or its gradient breaks."""
    if at is None:
        return []
    if isinstance(at.node, ast.BinOp) and isinstance(at.node.op, ast.Div) and not is_negative:
        return [at.source.replace(at.node.right, f"({at.source.code(at.node.right)} + 1e-8)")]
    # A negative input is another mistake, which a clamp would only hide.
    if (given := _argument(at, "sqrt", "log", "log2", "log10")) and not is_negative:
        return [_clamped(at, given, "min=1e-12")]
    if given := _argument(at, "acos", "asin", "arccos", "arcsin"):
        return [_clamped(at, given, "-1 + 1e-6, 1 - 1e-6")]
    return []


def _forward(seen: Seen) -> Reading:
    operation, at = seen.record["operation"], seen.place()
    key = next(key for key, names in _FORWARD.items() if operation in names.split())
    edits = _guard(at, seen.record.get("negative", False))
    match at and at.node:
        # A count is zero or at least one.
        case ast.BinOp(op=ast.Div(), right=ast.Call(args=[]) as count) if at:
            if callee(count) == "sum" and seen.record.get("whole"):
                edits = [_clamped(at, count, "min=1")]
    return Reading(edits, key=key)


def _backward(seen: Seen) -> Reading:
    name = seen.record["operation"]
    others = [f"{Path(each.source.file).name}:{each.line}" for each in seen.places("others")]
    key = "nan-gradient-of-root" if name in ("Sqrt", "Pow", "Std") else ""
    evidence = [f"It could also come from {', '.join(others)}"] if others else []
    edits = [edit for at in (seen.place(), *seen.places("others")) for edit in _guard(at)]
    lines = {(edit.file, edit.line) for edit in edits}
    return Reading(edits if len(lines) == len(edits) else edits[:1], evidence=evidence, key=key)


def _data(seen: Seen) -> Reading:
    """A whole bad sample or feature is what scaling by a spread of zero gives."""
    rows, columns = seen.record["rows"], seen.record["columns"]
    part = "sample" if rows else "feature"
    if not (rows or columns):
        return Reading()
    methods = [(each, each.scope) for each in seen.places("dataset") if each.node]
    files = [(Place(source, 1), source.tree) for source in seen.sources.values()]
    whole = [f"All of {part} {(rows or columns)[0]} of the batch is NaN or infinite"]
    for owner, scope in [*methods, *files]:
        for node in ast.walk(scope):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                at = owner.at(node)
                divisor = ast.unparse(at.value_of(node.right))
                if _SPREAD.search(divisor) and not re.search(r"eps|e-\d|clamp|clip", divisor):
                    return Reading(_guard(at), at, {"part": part}, whole, "nan-scaling")
    return Reading(evidence=whole)


def _diverged(seen: Seen) -> Reading:
    if seen.record["largest_input"] > _LARGE_INPUT:
        return Reading(key="nan-diverged-unscaled")
    at = seen.place()
    is_literal = at and any(
        each.arg == "lr" and isinstance(each.value, ast.Constant)
        for each in getattr(at.node, "keywords", ())
    )
    if not (at and is_literal and isinstance(at.node, ast.Call)):
        return Reading()
    return Reading([at.source.set_keyword(at.node, "lr", f"{seen.record['rate'] / 10:g}")])


def _reached(seen: Seen) -> Reading:
    return Reading(key="nan-overflow" if seen.record["half"] else "")


READERS: dict[str, Reader] = {
    "nan-forward": _forward,
    "nan-backward": _backward,
    "nan-data": _data,
    "nan-diverged": _diverged,
    "nan-reached": _reached,
}
