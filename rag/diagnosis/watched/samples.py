"""Readers for samples that repeat, or come in a bad order."""

import ast
import re
from itertools import pairwise

from rag.core.source import callee
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, SeenPlace
from rag.results import Edit

_ORDERS = ("randperm", "permutation")


def _set_epoch(seen: Seen) -> Reading:
    for at in seen.places():
        epochs = [
            each for each in at.loops if isinstance(each, ast.For) and callee(each.iter) == "range"
        ]
        if epochs and isinstance(epochs[-1].target, ast.Name) and (sampler := _sampler(at)):
            code = f"{sampler}.set_epoch({epochs[-1].target.id})"
            return Reading([at.source.insert(epochs[-1].body[0], code)])
    return Reading()


def _sampler(at: SeenPlace) -> str | None:
    """The one that may shuffle, by its own name or through its loader."""
    found = []
    for node in ast.walk(at.scope):
        match node:
            case ast.Assign(targets=[name], value=ast.Call() as call):
                code = ast.unparse(call)
                if "DistributedSampler(" in code and "shuffle=False" not in code:
                    found.append(ast.unparse(name) + ".sampler" * (callee(call) == "DataLoader"))
    trained = [each for each in found if "train" in each] or found
    return trained[0] if len(trained) == 1 else None


def _shuffle(seen: Seen) -> Reading:
    at = seen.place()
    match at and at.call("DataLoader"):
        case ast.Call(args=[] | [_] | [_, _]) as call if at and "sampler" not in at.code:
            return Reading([at.source.set_keyword(call, "shuffle", "True")])
    return Reading()


def _same_batch(seen: Seen) -> Reading | None:
    """Fitting one batch is also a test that people run."""
    text = " ".join(
        at.source.line(n) for at in seen.places() for n in range(at.line - 4, at.line + 1)
    )
    return None if re.search(r"overfit|sanity|single|one.batch", text, re.IGNORECASE) else Reading()


def _shuffled(node: ast.AST) -> tuple[ast.expr, ast.Call] | None:
    """What it shuffles, and the call that draws the order."""
    match node:
        case ast.Subscript(value=value, slice=ast.Call() as order) if callee(order) in _ORDERS:
            return value, order
        case ast.Call(args=[value]) if callee(node) == "shuffle":
            return value, node
    return None


def _shuffled_apart(seen: Seen) -> Reading | None:
    found = [(at, pair) for at in seen.everywhere() if at.node and (pair := _shuffled(at.node))]
    found.sort(key=lambda each: (each[0].source.file, each[0].line, each[1][0].col_offset))
    for (at, (one, order)), (later, (other, again)) in pairwise(found):
        is_beside = at.source is later.source and later.line - at.line <= 1
        if is_beside and ast.unparse(one) != ast.unparse(other) and at.statement:
            edits: list[Edit | None] = []
            if callee(order) in _ORDERS and "order" not in at.source.names:
                edits = [at.source.insert(at.statement, f"order = {at.source.code(order)}")]
                edits += [at.source.replace(each, "order") for each in (order, again)]
            facts = {"one": ast.unparse(one), "other": ast.unparse(other)}
            return Reading(edits, later, facts, key="shuffled-apart")
    return None


READERS: dict[str, FindingReader] = {
    "set-epoch-missing": _set_epoch,
    "sorted-by-class": _shuffle,
    "loss-at-chance": lambda seen: _shuffled_apart(seen) or Reading(),
    "loss-near-chance": _shuffled_apart,
    "same-batch": _same_batch,
}
