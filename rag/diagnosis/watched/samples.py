"""Readers for samples that repeat, or come in a bad order."""

import ast
import re

from rag.core.source import callee
from rag.diagnosis.watched.seen import Place, Reader, Reading, Seen


def _set_epoch(seen: Seen) -> Reading:
    for at in seen.places():
        epochs = [
            each for each in at.loops if isinstance(each, ast.For) and callee(each.iter) == "range"
        ]
        if epochs and isinstance(epochs[-1].target, ast.Name) and (sampler := _sampler(at)):
            code = f"{sampler}.set_epoch({epochs[-1].target.id})"
            return Reading([at.source.insert(epochs[-1].body[0], code)])
    return Reading()


def _sampler(at: Place) -> str | None:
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


READERS: dict[str, Reader] = {
    "set-epoch-missing": _set_epoch,
    "sorted-by-class": _shuffle,
    "same-batch": _same_batch,
}
