"""Readers for the first NaN or infinity."""

import ast
import re
from itertools import islice
from pathlib import Path

from rag.core.source import callee, calls_in, variables_in
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, SeenPlace
from rag.results import Edit

# The wording for each operation that can give a NaN from finite input.
_FORWARD = {
    "nan-division": "Div Reciprocal Rsqrt",
    "nan-log": "Log Log2 Log10 Log1P",
    "nan-root": "Sqrt",
    "nan-power": "Pow",
    "nan-spread": "Std Var",
    "nan-angle": "Acos Asin",
    "nan-exp": "Exp",
    "nan-softmax": "Softmax LogSoftmax",
    "nan-empty": "Mean NllLoss NllLoss2D",
}
_SPREAD = re.compile(r"\b(std|var|max|amax|ptp|norm)\(")
_GUARDED = re.compile(r"eps|e-\d|clamp|clip")
_LOGS = ("log", "log2", "log10")
# Inputs above this size make the usual learning rates too high.
_LARGE_INPUT = 20


def _clamped(at: SeenPlace, node: ast.expr, limits: str) -> Edit:
    return at.append(node, f".clamp({limits})")


def _root_input(at: SeenPlace) -> ast.expr | None:
    match at.node:
        case ast.BinOp(left=given, op=ast.Pow()):
            return given
    return at.argument("sqrt", "pow")


def _is_guarded(at: SeenPlace, node: ast.expr) -> bool:
    match at.value_of(node):
        case ast.BinOp(op=ast.Add(), right=ast.Constant()):
            return True
        case value:
            return bool(_GUARDED.search(ast.unparse(value)))


def _guard(at: SeenPlace) -> list[Edit]:
    """Keeps the input away from the one value at which the operation or its gradient breaks."""
    match at.node:
        # Only a sum has brackets of its own here.
        case ast.BinOp(op=ast.Div(), right=ast.BinOp(op=ast.Add() | ast.Sub()) as divisor):
            return [at.source.replace(divisor, f"{at.source.code(divisor)} + 1e-8")]
        case ast.BinOp(op=ast.Div(), right=divisor):
            return [at.source.replace(divisor, f"({at.source.code(divisor)} + 1e-8)")]
    if given := _root_input(at) or at.argument(*_LOGS):
        return [] if _is_guarded(at, given) else [_clamped(at, given, "min=1e-12")]
    if given := at.argument("acos", "asin", "arccos", "arcsin"):
        return [_clamped(at, given, "-1 + 1e-6, 1 - 1e-6")]
    return []


def _division(seen: Seen, at: SeenPlace) -> list[Edit]:
    match at.node:
        # A count is zero or at least one.
        case ast.BinOp(op=ast.Div(), right=count) if seen.record.get("whole"):
            if callee(at.value_of(count)) == "sum":
                return [_clamped(at, count, "min=1")]
    return _guard(at)


def _log(seen: Seen, at: SeenPlace) -> list[Edit]:
    """Each log of the statement, since `log(1 - p)` would be the next to fail."""
    # A negative input is another mistake, which a clamp would only hide.
    if seen.record["negative"] or not at.statement:
        return []
    logs = [at.at(each) for each in calls_in(at.statement, *_LOGS)]
    logs = [each for each in logs if not re.match(r"(math|np)\.", each.code)]
    return [edit for log in logs for edit in _exact_log(log) or _guard(log)]


def _exact_log(log: SeenPlace) -> list[Edit]:
    """Unlike a clamp, these keep the gradient of a sample that the model gets badly wrong."""
    given, sign = log.argument("log"), ""
    match given:
        case ast.BinOp(left=ast.Constant(value=1), op=ast.Sub(), right=rest):
            given, sign = rest, "-"
    if not (given and log.node):
        return []
    made = log.at(log.value_of(given))
    logits = made.argument("softmax", "sigmoid")
    # From a variable, the logits are read a second time, and must still be there.
    is_lost = (
        made.node is not given
        and logits
        and (calls_in(logits) or variables_in(given) & variables_in(logits))
    )
    # An entropy multiplies 0 by the -inf of a masked class either way.
    is_entropy = f"{log.source.code(given)} * {log.code}" in log.source.line(log.line)
    if not logits or is_lost or is_entropy or made.code.startswith("self."):
        return []
    if made.call("sigmoid"):
        exact = f"{log.spelt('functional.logsigmoid')}({sign}{log.operand(logits)})"
    else:
        exact = "log_softmax(".join(made.code.rsplit("softmax(", 1))
    return [] if sign and made.call("softmax") else [log.source.replace(log.node, exact)]


def _root(seen: Seen, at: SeenPlace) -> list[Edit]:
    """Only a difference can fall below zero by rounding."""
    given = _root_input(at)
    return _guard(at) if given and " - " in ast.unparse(at.value_of(given)) else []


def _exp(seen: Seen, at: SeenPlace) -> list[Edit]:
    """The three forms that have an exact equal which does not overflow."""
    given, (_, outer, log, *_) = at.argument("exp"), [*map(at.at, at.around()), at, at]
    if not (given and at.node):
        return []
    code = at.source.code(given)
    if re.fullmatch(
        rf"1(\.0?)? \+ {re.escape(at.code)}|{re.escape(at.code)} \+ 1(\.0?)?", outer.code
    ):
        return (
            [log.source.replace(log.node, f"{at.spelt('functional.softplus')}({code})")]
            if log.node and log.call("log")
            else []
        )
    name = (
        ast.unparse(at.statement.targets[0])
        if isinstance(at.statement, ast.Assign) and at.statement.value is at.node
        else at.code
    )
    for total in map(at.at, calls_in(at.scope, "sum")):
        summed = total.argument("sum")
        if not (summed and at.source.code(summed) == name and isinstance(total.node, ast.Call)):
            continue
        rest = [each for each in [*total.node.args, *total.node.keywords] if each is not summed]
        settings, parent = ", ".join(map(ast.unparse, rest)), at.at(total.around()[1])
        if rest and parent.node and parent.call("log") and name == at.code:
            return [at.source.replace(parent.node, f"{at.operand(given)}.logsumexp({settings})")]
        is_softmax = ast.unparse(parent.node or given) == f"{name} / {ast.unparse(total.node)}"
        uses = [
            each for each in ast.walk(at.scope) if isinstance(each, ast.Name) and each.id == name
        ]
        if is_softmax and "keepdim=True" in settings and len(uses) == 3 and not calls_in(given):
            shifted = f"{at.operand(given)} - {at.operand(given)}.amax({settings})"
            return [at.source.replace(given, shifted)]
    return []


def _softmax(seen: Seen, at: SeenPlace) -> list[Edit]:
    """With a large number for -inf, a row that is all masked gets equal weights."""
    edits = []
    for node in ast.walk(at.scope):
        match node:
            case ast.Call(func=ast.Attribute(attr="masked_fill" | "masked_fill_"), args=[_, fill]):
                if "inf" in ast.unparse(fill) and node.lineno <= at.line:
                    edits.append(at.source.replace(fill, "-1e4"))
    return edits


def _empty(seen: Seen, at: SeenPlace) -> list[Edit]:
    match at.call("mean") and at.argument("mean"), at.node:
        case ast.Subscript() as chosen, ast.Call(keywords=[]) as call:
            if call.args in ([], [chosen]) and not calls_in(chosen):
                code = at.source.code(chosen)
                return [at.source.replace(call, f"({code}.sum() / max({code}.numel(), 1))")]
    return []


_MENDING = {
    "nan-division": _division,
    "nan-log": _log,
    "nan-root": _root,
    "nan-angle": lambda seen, at: _guard(at),
    "nan-exp": _exp,
    "nan-softmax": _softmax,
    "nan-empty": _empty,
}


def _forward(seen: Seen) -> Reading:
    operation, at = seen.record["operation"], seen.place()
    key = next(key for key, names in _FORWARD.items() if operation in names.split())
    return Reading(_MENDING[key](seen, at) if at and key in _MENDING else (), key=key)


def _backward(seen: Seen) -> Reading:
    name = seen.record["operation"]
    others = [f"{Path(each.source.file).name}:{each.line}" for each in seen.places("others")]
    key = "nan-gradient-of-root" if name in ("Sqrt", "Pow", "Std") else ""
    evidence = [f"It could also come from {', '.join(others)}"] if others else []
    edits = [
        edit for at in (*islice(seen.places(), 1), *seen.places("others")) for edit in _guard(at)
    ]
    lines = {(edit.file, edit.line) for edit in edits}
    return Reading(edits if len(lines) == len(edits) else edits[:1], evidence=evidence, key=key)


def _data(seen: Seen) -> Reading:
    """A whole bad sample or feature is what scaling by a spread of zero gives."""
    rows, columns = seen.record["rows"], seen.record["columns"]
    part = "sample" if rows else "feature"
    if seen.record["is_minus_infinity"]:
        logs = [
            at
            for at in seen.everywhere()
            if (given := at.argument(*_LOGS)) and not _is_guarded(at, given)
        ]
        if len(logs) == 1:
            return Reading(place=logs[0], key="nan-log-of-data")
    if not (rows or columns):
        return Reading()
    methods = [(each, each.scope) for each in seen.places("dataset") if each.node]
    files = [(SeenPlace(source, 1), source.tree) for source in seen.sources.values()]
    whole = [f"All of {part} {(rows or columns)[0]} of the batch is NaN or infinite"]
    for owner, scope in [*methods, *files]:
        for node in ast.walk(scope):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                at = owner.at(node)
                divisor = ast.unparse(at.value_of(node.right))
                if _SPREAD.search(divisor) and not _GUARDED.search(divisor):
                    return Reading(_guard(at), at, {"part": part}, whole, "nan-scaling")
    return Reading(evidence=whole)


def _diverged(seen: Seen) -> Reading:
    if seen.record["largest_input"] > _LARGE_INPUT:
        return Reading(key="nan-diverged-unscaled")
    # The optimizer's `lr=` is not what set this rate.
    if seen.record["rate"] > 2 * seen.record["first_rate"]:
        return Reading(key="nan-diverged-rising-rate")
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


READERS: dict[str, FindingReader] = {
    "nan-forward": _forward,
    "nan-backward": _backward,
    "nan-data": _data,
    "nan-diverged": _diverged,
    "loss-rises": _diverged,
    "nan-reached": _reached,
}
