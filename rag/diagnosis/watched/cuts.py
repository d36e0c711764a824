"""Readers that find where the autograd graph is cut."""

import ast
import re
from collections.abc import Iterator
from textwrap import dedent, indent

from rag.core.source import callee, calls_in, parameters, variables_in
from rag.diagnosis.watched.seen import (
    FindingReader,
    Reading,
    Seen,
    SeenPlace,
    is_meant_frozen,
)

_CUTS = ("detach", "item", "numpy", "tolist", "tensor", "Tensor", "FloatTensor", "Variable")
_LOSS = re.compile(r"loss|criterion|similarity|kl_div|entropy", re.IGNORECASE)
_DISCRETE = re.compile(r"argmax|round|sign\(|[=<>]= | [<>] ")


def _cuts(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each expression that drops a gradient, with what it drops it from."""
    for each in ast.walk(node):
        match each:
            case ast.Attribute(value=inner, attr="data"):
                yield each, inner
            case ast.Call(args=[inner, *_]) if callee(each) in (*_CUTS[4:], "float"):
                yield each, inner
            case ast.Call(func=ast.Attribute(value=inner)) if callee(each) in _CUTS[:4]:
                yield each, inner


def _mended(at: SeenPlace, cut: ast.expr, inner: ast.expr) -> Reading:
    edits = []
    if isinstance(at.value_of(inner), ast.List | ast.ListComp):
        if callee(cut) == "tensor" and not any(_cuts(inner)) and isinstance(inner, ast.ListComp):
            edits = [at.source.replace(cut, f"torch.stack({at.source.code(inner)})")]
    elif callee(cut) != "numpy" and "numpy" not in at.source.line(cut.lineno):
        whole = _uncut(inner)
        if callee(cut) != "tolist" and not any(_cuts(whole)):
            edits = [at.source.replace(cut, at.operand(whole))]
    return Reading(edits, at.at(cut), {"cut": at.source.code(cut)})


def _uncut(node: ast.expr) -> ast.expr:
    """`x` for `torch.tensor(x.item())`."""
    return next((_uncut(inner) for cut, inner in _cuts(node) if cut is node), node)


def _is_all_cut(node: ast.expr) -> bool:
    """Through any sum or mean around the cut."""
    match node:
        case _ if _uncut(node) is not node:
            return True
        case ast.Call(
            func=ast.Name(id="sum"), args=[ast.GeneratorExp(elt=x) | ast.ListComp(elt=x)]
        ):
            return _is_all_cut(x)
        case ast.Call(func=ast.Attribute(value=x, attr="sum" | "mean" | "pow" | "abs" | "norm")):
            return _is_all_cut(x)
    return False


def _constant_term(seen: Seen) -> Reading | None:
    at = seen.place()
    match at and at.node:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right) if at:
            terms = [(right, left), (left, right)]
        case _:
            return None
    for term, other in terms:
        is_scaled = isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult)
        factors = [term.left, term.right] if isinstance(term, ast.BinOp) and is_scaled else [term]
        values = [at.value_of(each) for each in factors]
        # A product of a cut weight and a live loss is fine.
        live = [each for each in values if isinstance(each, ast.Call) and not _is_all_cut(each)]
        cuts = [pair for each in values if _is_all_cut(each) for pair in _cuts(each)]
        for cut, inner in cuts if not live else ():
            # `soft + (hard - soft).detach()` changes only the value, on purpose.
            is_through = isinstance(other, ast.Name) and other.id in variables_in(inner)
            if seen.has_gradient(at.at(at.value_of(inner))) and not is_through:
                return _mended(at, cut, inner)
    return None


def _cut_from_loss(seen: Seen) -> Reading | None:
    """A finding only if a layer's result is cut, and the loss is computed from what is left."""
    for at in seen.places():
        if not (at.node and at.statement) or is_meant_frozen(
            at.source.line(at.line), *seen.record["names"]
        ):
            continue
        found, tainted = None, set[str]()
        for each in _statements_from(at):
            if each is not at.statement and not variables_in(each) & tainted:
                continue
            if not found and (found := _cut_in(at, each, tainted)):
                tainted = set()
            is_used = isinstance(each, ast.Return) and getattr(at.scope, "name", "") == "forward"
            if found and (is_used or seen.has_gradient(at.at(each))):
                return found
            tainted |= variables_in(*getattr(each, "targets", []))
    return None


def _statements_from(at: SeenPlace) -> list[ast.stmt]:
    every = (x for x in ast.walk(at.scope) if isinstance(x, ast.Assign | ast.Return | ast.Expr))
    first = at.statement.lineno if at.statement else at.line
    return sorted((each for each in every if each.lineno >= first), key=lambda each: each.lineno)


def _cut_in(at: SeenPlace, statement: ast.stmt, tainted: set[str]) -> Reading | None:
    def is_tainted(node: ast.expr) -> bool:
        return any(each is at.node for each in ast.walk(node)) or bool(variables_in(node) & tainted)

    # What goes straight into a loss is its target.
    targets = [
        x for call in calls_in(statement) if _LOSS.search(callee(call) or "") for x in call.args[1:]
    ]
    for cut, inner in _cuts(statement):
        if is_tainted(inner) and cut not in targets:
            return _mended(at, cut, inner)
    helpers = {x.name: x for x in ast.walk(at.source.tree) if isinstance(x, ast.FunctionDef)}
    for call in calls_in(statement):
        if (helper := helpers.get(callee(call) or "")) and any(map(is_tainted, call.args)):
            for cut, inner in _cuts(helper) if not _LOSS.search(helper.name) else ():
                if variables_in(inner).intersection(parameters(helper)):
                    return _mended(at, cut, inner)
    return None


def _no_grad_in_forward(seen: Seen) -> Reading | None:
    at, inner, part = seen.place(), seen.place("inner"), f"self.{seen.record['attribute']}("
    if not at or is_meant_frozen(at.source.text):
        return None
    for block in ast.walk(at.scope):
        match block:
            case ast.With(items=[only], body=[first, *_]) if callee(only.context_expr) == "no_grad":
                if part in ast.unparse(block):
                    lines = at.source.lines[first.lineno - 1 : block.end_lineno]
                    body = indent(dedent("".join(lines)), " " * block.col_offset).strip()
                    edit = at.source.replace(block, body)
                    return Reading(
                        [edit], at.at(block), {"cut": "torch.no_grad()"}, key="cut-from-loss"
                    )
    if inner and part in ast.unparse(at.scope) and "no_grad" in inner.source.line(inner.line):
        return Reading(place=inner, facts={"cut": "torch.no_grad()"}, key="cut-from-loss")
    return None


def _no_gradient(seen: Seen) -> Reading:
    """A loss that is cut off can only run backward if it is given `requires_grad` anew."""
    for at in seen.everywhere():
        match at.node:
            case ast.Call(func=ast.Attribute(value=inner, attr="requires_grad_")):
                pass
            case ast.Call(args=[inner, *_]) if "requires_grad=True" in ast.unparse(at.node):
                if callee(at.node) not in _CUTS:
                    continue
            case _:
                continue
        inner = _uncut(inner)
        value = at.value_of(inner)
        if seen.has_gradient(at.at(value)):
            is_whole = not any(_cuts(value)) and not _DISCRETE.search(ast.unparse(value))
            edit = at.source.replace(at.node, at.operand(inner))
            return Reading([edit] if is_whole else (), at)
    return Reading()


READERS: dict[str, FindingReader] = {
    "constant-term": _constant_term,
    "cut-from-loss": _cut_from_loss,
    "no-grad-in-forward": _no_grad_in_forward,
    "no-gradient": _no_gradient,
}
