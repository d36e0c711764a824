"""Readers for mistakes in what the model and the loss are given."""

import ast
import re

from rag.core.source import callee, calls_in
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, SeenPlace

_ADDS_DIMENSION = re.compile(r"None|unsqueeze|newaxis|\.T\b|\.t\(\)|\((-1, 1|1, -1)\)$")
_PAIRS = re.compile(r"pair|outer|every|kernel|matrix|broadcast|energy", re.IGNORECASE)
_LAYERS = {"Softmax": "Softmax", "Sigmoid": "Sigmoid", "Relu": "ReLU"}
_SEQUENCE_LAYERS = {
    "MultiheadAttention": (
        "MultiheadAttention",
        "Transformer",
        "TransformerEncoderLayer",
        "TransformerDecoderLayer",
    ),
}


def _activated(at: SeenPlace, kind: str) -> ast.expr | None:
    """`x` for `softmax(x)`, `self.act(x)` and `x.softmax(1)`."""
    match at.node:
        case ast.Call(func=function, args=[given, *_]) if made := _assigned(at, function):
            # It may instead be a whole model, with the activation as its last layer.
            return given if all(callee(each) == kind for each in made) else None
    return at.argument(kind.lower())


def _assigned(at: SeenPlace, target: ast.expr) -> list[ast.expr]:
    every = (each for each in ast.walk(at.source.tree) if isinstance(each, ast.Assign))
    return [each.value for each in every if ast.unparse(each.targets[0]) == ast.unparse(target)]


def _remove_activation(seen: Seen) -> Reading:
    at, key = seen.place(), seen.record["key"]
    kind = _LAYERS[seen.record.get("given") or key.partition("-")[0].capitalize()]
    if at and at.node and (given := _activated(at, kind)):
        is_part = (
            not isinstance(at.statement, ast.Assign | ast.Return)
            or at.statement.value is not at.node
        )
        return Reading(
            [at.source.replace(at.node, at.operand(given) if is_part else at.source.code(given))]
        )
    stacks = (each for each in seen.everywhere() if each.call("Sequential"))
    last = [each.at(layer) for each in stacks for layer in getattr(each.node, "args", [])[-1:]]
    match [each for each in last if each.call(kind)]:
        case [SeenPlace(node=ast.Call(func=function) as layer) as place]:
            identity = place.source.code(function).replace(kind, "Identity") + "()"
            return Reading([place.source.replace(layer, identity)], place)
    return Reading()


def _sigmoid_twice(seen: Seen) -> Reading:
    """Code that compares the output with 0.5 needs it to stay a probability."""
    every, loss = list(seen.everywhere()), seen.place("loss_at")
    is_compared = any(isinstance(x.node, ast.Compare) and x.code.endswith(".5") for x in every)
    sigmoids = [each for each in every if each.call("sigmoid", "Sigmoid")]
    if (
        not (
            is_compared
            or any(each.call("round") and not each.code.startswith("round") for each in every)
        )
        or len(sigmoids) > 1
    ):
        return _remove_activation(seen)
    is_function = loss and loss.call("binary_cross_entropy_with_logits")
    at = loss if is_function else seen.only_call("BCEWithLogitsLoss")
    if not at or "pos_weight" in at.code or any(each.call("autocast") for each in every):
        return Reading()
    return Reading([at.renamed("binary_cross_entropy" if is_function else "BCELoss")])


def _take_log(seen: Seen) -> Reading:
    at = seen.place("source") or seen.place()
    if at and at.call("softmax") and not at.code.startswith("self.softmax"):
        return Reading([at.renamed("log_softmax")], at)
    if layer := seen.only_call("Softmax"):
        return Reading([layer.renamed("LogSoftmax")], layer)
    return Reading()


def _nll_without_log(seen: Seen) -> Reading:
    at = seen.place()
    if seen.record["given"] == "Softmax":
        return _take_log(seen)
    if seen.record["given"] in ("Relu", "Sigmoid"):
        return Reading()
    if at and at.call("nll_loss"):
        return Reading([at.renamed("cross_entropy")])
    made = seen.only_call("NLLLoss")
    return Reading([made.renamed("CrossEntropyLoss")], made) if made else Reading()


def _over_classes(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.node):
        return Reading()
    own, shape = at.call("softmax", "log_softmax"), seen.record["shape"]
    layers = calls_in(at.source.tree, "Softmax", "LogSoftmax")
    for call in [*filter(None, [own]), *layers]:
        for value in [*call.args, *(each.value for each in call.keywords)]:
            if ast.unparse(value) == "0":
                right = "1" if len(shape) == 2 or shape[-1] == 1 else "-1"
                return Reading([at.source.replace(value, right)], at.at(call))
    return Reading()


def _broadcast(seen: Seen) -> Reading | None:
    at = seen.place()
    match at and at.node:
        case ast.BinOp(left=left, right=right) | ast.Call(args=[left, right, *_]) if at:
            values = [ast.unparse(at.value_of(each)) for each in (left, right)]
            words = f"{getattr(at.scope, 'name', '')} {at.source.line(at.line)}"
            is_meant = _PAIRS.search(words) or any(map(_ADDS_DIMENSION.search, values))
            if is_meant and not seen.record["is_loss"]:
                return None
            if isinstance(left, ast.Name):
                return Reading([at.append(right, f".reshape_as({left.id})")])
            return Reading([at.append(each, ".flatten()") for each in (left, right)])
    return Reading()


def _reshape(seen: Seen) -> Reading | None:
    """Sizes that are computed, as in merging tokens, may fall in that order by chance."""
    at, before, after = seen.place(), seen.record["before"], seen.record["after"]
    call = at and at.call("view", "reshape")
    if not (at and call and len(call.args) == len(after)):
        return None
    sizes = [at.value_of(each) for each in call.args]
    moved = [size for size, old, new in zip(sizes, before, after, strict=True) if old != new]
    if any(isinstance(each, ast.BinOp) for each in moved):
        return None
    is_named = any(not isinstance(each, ast.Constant | ast.UnaryOp) for each in moved)
    tensor = at.argument("view", "reshape")
    if not (tensor and is_named and len(set(before)) == len(before)):
        return Reading()
    order = ", ".join(str(before.index(each)) for each in after)
    return Reading([at.source.replace(call, f"{at.operand(tensor)}.permute({order})")])


def _batch_first(seen: Seen) -> Reading:
    kind = seen.record["kind"]
    names = _SEQUENCE_LAYERS.get(kind, (kind,))
    made = [
        each
        for each in seen.everywhere()
        if each.call(*names) and "batch_first=True" not in each.code
    ]
    edits = [
        each.source.set_keyword(each.node, "batch_first", "True")
        for each in made
        if isinstance(each.node, ast.Call)
    ]
    return Reading(edits, made[0] if made else None)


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
                found.append((SeenPlace(source, 1).at(given["labels"]), given))
    if len(found) != 1:
        return Reading()
    at, given = found[0]
    if isinstance(given["labels"], ast.List | ast.ListComp | ast.BinOp):
        return Reading(place=at)
    mask = at.operand(given["attention_mask"])
    return Reading([at.append(given["labels"], f".masked_fill({mask} == 0, -100)")], at)


READERS: dict[str, FindingReader] = {
    "softmax-twice": _remove_activation,
    "sigmoid-twice": _sigmoid_twice,
    "logits-squashed": _remove_activation,
    "nll-without-log": _nll_without_log,
    "kl-without-log": _take_log,
    "softmax-over-batch": _over_classes,
    "broadcast": _broadcast,
    "reshape-for-transpose": _reshape,
    "batch-as-sequence": _batch_first,
    "padding-in-labels": _mask_padding,
}
