"""Readers for the order of a step, the learning rate, and what a loop keeps."""

import ast
import re
from dataclasses import replace

from rag.core.source import calls_in, parameters, variables_in
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, SeenPlace
from rag.results import Edit

_HIGHER = re.compile(r"acc|f1|auc|iou|dice|bleu|reward|precision|recall|psnr", re.IGNORECASE)
_LOWER = re.compile(r"loss|err|mse|mae|perplexity", re.IGNORECASE)


def _beside(seen: Seen) -> tuple[SeenPlace, SeenPlace] | None:
    """The finding's place and the optimizer's step, if they are in one function."""
    at, stepped = seen.place(), seen.place("stepped")
    return (at, stepped) if at and stepped and at.node and at.scope is stepped.scope else None


def _optimizer(stepped: SeenPlace) -> str | None:
    """From `optimizer.step()` or `scaler.step(optimizer)`."""
    match stepped.call("step"):
        case ast.Call(args=[]):
            return stepped.receiver("step")
        case ast.Call(args=[given]) if calls_in(stepped.scope, "scale"):
            return stepped.source.code(given)
    return None


def _after_step(seen: Seen, code: str) -> Edit | None:
    stepped = seen.place("stepped")
    if not (stepped and stepped.statement):
        return None
    return stepped.source.insert(stepped.statement, code, after=True)


def _never_cleared(seen: Seen) -> Reading:
    stepped = seen.place("stepped")
    if not (stepped and (name := _optimizer(stepped))):
        return Reading()
    return Reading([_after_step(seen, f"{name}.zero_grad()")], stepped)


def _move_after_step(seen: Seen) -> Reading:
    both = _beside(seen)
    return Reading(both[0].moved(both[1].statement, after=True) if both else ())


def _accumulation_lost(seen: Seen) -> Reading | None:
    """A loop that reads the gradients of each pass has a use for them."""
    at = seen.place()
    if at and re.search(r"\.grad\b", ast.unparse(next(iter(at.loops), at.scope))):
        return None
    return _move_after_step(seen)


def _clip_before_step(seen: Seen) -> Reading:
    both = _beside(seen)
    is_plain = both and isinstance(both[1].node, ast.Call) and not both[1].node.args
    return Reading(both[0].moved(both[1].statement, after=False) if both and is_plain else ())


def _unscale(seen: Seen) -> Reading:
    if not ((both := _beside(seen)) and (clip := both[0].statement)):
        return Reading()
    scaler, optimizer = both[1].receiver("step"), _optimizer(both[1])
    is_clear = scaler and optimizer and scaler != optimizer
    return Reading(
        [both[0].source.insert(clip, f"{scaler}.unscale_({optimizer})")] if is_clear else ()
    )


def _add_brackets(at: SeenPlace | None, name: str) -> Reading | None:
    for node in ast.walk(at.scope) if at else ():
        match node:
            case ast.Expr(value=ast.Attribute(attr=attribute) as method) if (
                at and attribute == name
            ):
                return Reading([at.append(method, "()")], at.at(node))
    return None


def _never_stepped(seen: Seen) -> Reading:
    at, cleared = seen.place(), seen.place("cleared")
    if called := _add_brackets(at, "step"):
        return called
    if not (at and cleared and at.statement and at.scope is cleared.scope and seen.record["alone"]):
        return Reading()
    body = [ast.unparse(each) for each in at.loops[0].body] if at.loops else []
    name = cleared.receiver("zero_grad")
    if not name or any("step(" in each or "clip_grad" in each for each in body):
        return Reading()
    return Reading([at.source.insert(at.statement, f"{name}.step()", after=True)])


def _never_backward(seen: Seen) -> Reading:
    at = seen.place()
    if called := _add_brackets(at, "backward"):
        return called
    body = at.loops[0].body if at and at.loops else []
    for number, each in enumerate(body):
        is_loss = isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == "loss"
        if at and is_loss and at.statement and at.statement in body[number:]:
            return Reading([at.source.insert(at.statement, "loss.backward()")])
    return Reading()


def _step_each_epoch(seen: Seen) -> Reading:
    at = seen.place()
    if at and len(at.loops) > 1:
        return Reading(at.moved(at.loops[0], after=True))
    # With one batch to an epoch, the schedule itself is too fast.
    is_flat = at and at.node and sum(len(each.loops) for each in seen.places()) < 2
    return Reading(key="rate-dead" if is_flat else "")


def _counts_epochs(seen: Seen) -> bool:
    """Whether a setting of the scheduler names epochs, or is the length of an outer loop."""
    made, loops = seen.place("made"), [loop for each in seen.places() for loop in each.loops][1:]
    if not (made and isinstance(made.node, ast.Call) and loops):
        return False
    given = [*made.node.args[1:], *(each.value for each in made.node.keywords)]
    settings = {ast.unparse(each) for each in given if not isinstance(each, ast.BinOp)}
    ranges = {ast.unparse(loop.iter) for loop in loops if isinstance(loop, ast.For)}
    return any(
        f"range({each})" in ranges or ("epoch" in each.lower() and "per" not in each.lower())
        for each in settings
    )


def _cosine_per_batch(seen: Seen) -> Reading | None:
    return _step_each_epoch(seen) if _counts_epochs(seen) else None


def _early_decay(seen: Seen) -> Reading | None:
    """A rate that is low but alive is a mistake only if the schedule was meant for epochs."""
    loops = [loop for each in seen.places() for loop in each.loops]
    by_epochs = seen.record["scheduler"] in ("StepLR", "MultiStepLR", "ExponentialLR")
    if _counts_epochs(seen) or (by_epochs and len(loops) > 1):
        return replace(_step_each_epoch(seen), key="scheduler-per-batch")
    return None


def _counts_batches(made: SeenPlace | None) -> bool:
    code = made.code if made else ""
    if re.search(r"OneCycleLR|CyclicLR|with_warmup|get_scheduler", code):
        return True
    for each in ast.walk(made.source.tree) if made else ():
        if isinstance(each, ast.FunctionDef) and re.search(rf"\b{each.name}\b", code):
            code += ast.unparse(each)
    return "LambdaLR" in code and "step" in code and "epoch" not in code.lower()


def _step_each_batch(seen: Seen) -> Reading | None:
    return _move_after_step(seen) if _counts_batches(seen.place("made")) else None


def _step_scheduler(seen: Seen) -> Reading:
    """Only a schedule that surely counts batches has one right place."""
    at, stepped = seen.place(), seen.place("stepped")
    if not (at and stepped and isinstance(at.statement, ast.Assign) and at.scope is stepped.scope):
        return Reading()
    if not _counts_batches(at):
        return Reading()
    return Reading([_after_step(seen, f"{ast.unparse(at.statement.targets[0])}.step()")])


def _plateau(seen: Seen) -> Reading | None:
    at, is_min = seen.place(), seen.record["mode"] == "min"
    match at and at.call("step"):
        case ast.Call(args=[ast.Name() | ast.Attribute() | ast.Subscript() as metric]):
            name = ast.unparse(metric)
        case _:
            return None
    if (bool(_HIGHER.search(name)), bool(_LOWER.search(name))) != (is_min, not is_min):
        return None
    right, made = "max" if is_min else "min", seen.only_call("ReduceLROnPlateau")
    facts = {"metric": name, "right": right}
    if not (made and isinstance(made.node, ast.Call)):
        return Reading(facts=facts)
    edits = [made.source.replace(each, f'"{right}"') for each in made.node.args[1:2]]
    return Reading(edits or [made.source.set_keyword(made.node, "mode", f'"{right}"')], made, facts)


def _release_graph(seen: Seen) -> Reading:
    """The places are those of the last and of the first operation that stay alive."""
    for places in (list(seen.places()), list(seen.places("first"))):
        if places and (term := _running_term(places[0])):
            at, term = _passed(places, term)
            return Reading([at.append(term, ".detach()")], at)
    for place in seen.places():
        names = place.statement.targets if isinstance(place.statement, ast.Assign) else []
        kept = {place.code, *map(ast.unparse, names)}
        for call in ast.walk(place.scope):
            match call:
                case ast.Call(func=ast.Attribute(attr="append"), args=[item]):
                    if place.source.code(item) in kept:
                        return Reading([place.append(item, ".detach()")], place.at(call))
    return Reading()


def _running_term(at: SeenPlace) -> ast.expr | None:
    """What is added to a total that no backward pass uses."""
    match at.statement:
        case ast.AugAssign(target=total, op=ast.Add(), value=term):
            pass
        case ast.Assign(targets=[total], value=ast.BinOp(left=left, op=ast.Add(), right=term)) if (
            ast.unparse(total) == ast.unparse(left)
        ):
            pass
        case _:
            return None
    is_used = f"{ast.unparse(total)}.backward" in ast.unparse(at.scope)
    return None if is_used or getattr(at.scope, "name", "") == "forward" else term


def _passed(places: list[SeenPlace], term: ast.expr) -> tuple[SeenPlace, ast.expr]:
    """A meter takes plain numbers too, so the change belongs to the call that gives it a tensor."""
    function = places[0].scope
    if (
        isinstance(function, ast.FunctionDef)
        and places[1:]
        and isinstance(places[1].node, ast.Call)
    ):
        for name, given in zip(parameters(function), places[1].node.args, strict=False):
            if name in variables_in(term):
                return places[1], given
    return places[0], term


READERS: dict[str, FindingReader] = {
    "never-cleared": _never_cleared,
    "cleared-before-step": _move_after_step,
    "accumulation-lost": _accumulation_lost,
    "clipped-nothing": _clip_before_step,
    "clipped-while-scaled": _unscale,
    "never-stepped": _never_stepped,
    "never-backward": _never_backward,
    "scheduler-per-batch": _step_each_epoch,
    "scheduler-early": _early_decay,
    "cosine-per-batch": _cosine_per_batch,
    "scheduler-per-epoch": _step_each_batch,
    "scheduler-never-stepped": _step_scheduler,
    "plateau-wrong-way": _plateau,
    "graphs-kept": _release_graph,
}
