"""Readers that find where the autograd graph is cut."""

import ast
import re
from collections.abc import Iterator

from rag.core.source import callee
from rag.diagnosis.watched.seen import Place, Reader, Reading, Seen, names_in

_CUTS = ("detach", "item", "numpy", "tolist", "tensor", "Tensor", "FloatTensor", "Variable")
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


def _mended(at: Place, cut: ast.expr, inner: ast.expr) -> Reading:
    is_whole = callee(cut) not in ("numpy", "tolist") and not any(_cuts(inner))
    is_whole &= not isinstance(inner, ast.List | ast.ListComp)
    edits = [at.source.replace(cut, at.operand(inner))] if is_whole else []
    return Reading(edits, at.at(cut), {"cut": at.source.code(cut)})


def _constant_term(seen: Seen) -> Reading | None:
    at = seen.place()
    match at and at.node:
        case ast.BinOp(left=left, right=right) if at:
            terms = [left, right]
        case ast.AugAssign(value=value) if at:
            terms = [value]
        case _:
            return None
    for term in terms:
        is_scaled = isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult)
        factors = [term.left, term.right] if isinstance(term, ast.BinOp) and is_scaled else [term]
        values = [at.value_of(each) for each in factors]
        cuts = [(cut, inner) for each in values for cut, inner in _cuts(each) if cut is each]
        # A product of a cut weight and a live loss is fine. So is a number from the settings.
        live = [each for each in values if isinstance(each, ast.Call) and not any(_cuts(each))]
        for cut, inner in cuts if not live else ():
            if seen.has_gradient(at.at(at.value_of(inner))):
                return _mended(at, cut, inner)
    return None


def _cut_from_loss(seen: Seen) -> Reading | None:
    """A finding only if a layer's result is cut, and the loss is computed from what is left."""
    lines = {tuple(each) for each in seen.record["lines"]}
    for at in seen.places():
        if not (at.node and at.statement):
            continue
        body = [each for each in ast.walk(at.scope) if isinstance(each, ast.Assign | ast.Return)]
        tainted: set[str] = set()
        found = None
        for each in sorted(body, key=lambda each: each.lineno):
            if each.lineno < at.statement.lineno or not each.value:
                continue
            if each is not at.statement and not names_in(each.value) & tainted:
                continue
            for cut, inner in _cuts(each.value) if not found else ():
                if at.node in ast.walk(inner) or names_in(inner) & tainted:
                    found, tainted = _mended(at, cut, inner), set()
                    break
            span = range(each.lineno, (each.end_lineno or 0) + 1)
            is_used = isinstance(each, ast.Return) and getattr(at.scope, "name", "") == "forward"
            if found and (is_used or any((at.source.file, line) in lines for line in span)):
                return found
            tainted |= {
                name for target in getattr(each, "targets", []) for name in names_in(target)
            }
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
        while deeper := [each for cut, each in _cuts(inner) if cut is inner]:
            inner = deeper[0]
        value = at.value_of(inner)
        if seen.has_gradient(at.at(value)):
            is_whole = not any(_cuts(value)) and not _DISCRETE.search(ast.unparse(value))
            edit = at.source.replace(at.node, at.operand(inner))
            return Reading([edit] if is_whole else (), at)
    return Reading()


READERS: dict[str, Reader] = {
    "constant-term": _constant_term,
    "cut-from-loss": _cut_from_loss,
    "no-gradient": _no_gradient,
}
