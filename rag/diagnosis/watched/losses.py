"""Readers for mistakes in what the loss is given."""

import ast
import re
from collections.abc import Iterator

from rag.core.source import callee
from rag.diagnosis.watched.seen import Place, Reader, Reading, Seen

_CUTS = ("detach", "item", "numpy", "tolist", "tensor", "Tensor", "FloatTensor", "Variable")
_ADDS_DIMENSION = re.compile(r"None|unsqueeze|newaxis|\.T\b|\.t\(\)")


def _activated(at: Place) -> ast.expr | None:
    """`x` for `softmax(x)`, `self.act(x)` and `x.softmax(1)`."""
    match at.node:
        case ast.Call(func=ast.Attribute(value=owner, attr="softmax" | "sigmoid")) if not (
            ast.unparse(owner).endswith(("F", "functional", "torch", "self"))
        ):
            return owner
        case ast.Call(func=function, args=[given, *_]):
            # It may instead be a whole model, with the activation as its last layer.
            made = [each.value for each in _assignments(at, ast.unparse(function))]
            names = [callee(each) or "" for each in made or [at.node]]
            return given if all(name.lower() in ("softmax", "sigmoid") for name in names) else None
    return None


def _assignments(at: Place, name: str) -> list[ast.Assign]:
    every = (each for each in ast.walk(at.source.tree) if isinstance(each, ast.Assign))
    return [each for each in every if ast.unparse(each.targets[0]) == name]


def _remove_activation(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.node):
        return Reading()
    if given := _activated(at):
        return Reading([at.source.replace(at.node, at.source.code(given))])
    kind = "Softmax" if seen.record["key"] == "softmax-twice" else "Sigmoid"
    stacks = (each for each in ast.walk(at.source.tree) if isinstance(each, ast.Call))
    last = [each.args[-1] for each in stacks if callee(each) == "Sequential" and each.args]
    match [each for each in last if callee(each) == kind]:
        case [ast.Call(func=function) as layer]:
            identity = at.source.code(function).replace(kind, "Identity") + "()"
            return Reading([at.source.replace(layer, identity)], at.at(layer))
    return Reading()


def _take_log(seen: Seen) -> Reading:
    at = seen.place("source") or seen.place()
    match at and at.call("softmax"):
        case ast.Call(func=ast.Attribute(value=owner) as function) if (
            at and "self" not in at.code[:5]
        ):
            return Reading([at.source.replace(function, f"{at.operand(owner)}.log_softmax")], at)
    return Reading()


def _over_classes(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.node):
        return Reading()
    own = at.call("softmax", "log_softmax")
    layers = [n for n in ast.walk(at.source.tree) if callee(n) in ("Softmax", "LogSoftmax")]
    for call in [*filter(None, [own]), *layers]:
        assert isinstance(call, ast.Call)
        for value in [*call.args, *(each.value for each in call.keywords)]:
            if ast.unparse(value) == "0":
                return Reading([at.source.replace(value, "1")], at.at(call))
    return Reading()


def _broadcast(seen: Seen) -> Reading | None:
    at = seen.place()
    match at and at.node:
        case ast.BinOp(left=left, right=right) | ast.Call(args=[left, right, *_]) if at:
            if any(_ADDS_DIMENSION.search(ast.unparse(each)) for each in (left, right)):
                return None
            edits = [at.append(each, ".flatten()") for each in (left, right)]
            return Reading(edits)
    return Reading()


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


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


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
            if callee(cut) not in ("float", "tensor") and callee(at.value_of(inner)):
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
            if each is not at.statement and not _names(each.value) & tainted:
                continue
            for cut, inner in _cuts(each.value) if not found else ():
                if at.node in ast.walk(inner) or _names(inner) & tainted:
                    found, tainted = _mended(at, cut, inner), set()
                    break
            span = range(each.lineno, (each.end_lineno or 0) + 1)
            is_used = isinstance(each, ast.Return) and getattr(at.scope, "name", "") == "forward"
            if found and (is_used or any((at.source.file, line) in lines for line in span)):
                return found
            tainted |= {name for target in getattr(each, "targets", []) for name in _names(target)}
    return None


def _mask_padding(seen: Seen) -> Reading:
    """Finds the one place that gives both the labels and the mask."""
    found = []
    for source in seen.sources.values():
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Dict):
                given = dict(
                    zip((getattr(k, "value", "") for k in node.keys), node.values, strict=True)
                )
            else:
                given = {each.arg: each.value for each in getattr(node, "keywords", ())}
            if "labels" in given and "attention_mask" in given:
                found.append((Place(source, 1).at(given["labels"]), given))
    if len(found) != 1:
        return Reading()
    at, given = found[0]
    if isinstance(given["labels"], ast.List | ast.ListComp | ast.BinOp):
        return Reading(place=at)
    mask = at.operand(given["attention_mask"])
    return Reading([at.append(given["labels"], f".masked_fill({mask} == 0, -100)")], at)


READERS: dict[str, Reader] = {
    "softmax-twice": _remove_activation,
    "sigmoid-twice": _remove_activation,
    "nll-without-log": _take_log,
    "kl-without-log": _take_log,
    "softmax-over-batch": _over_classes,
    "broadcast": _broadcast,
    "constant-term": _constant_term,
    "cut-from-loss": _cut_from_loss,
    "padding-in-labels": _mask_padding,
}
