"""Readers for mistakes in the training loop."""

import ast

from rag.core.source import callee
from rag.diagnosis.watched.seen import Place, Reader, Reading, Seen


def _beside(seen: Seen) -> tuple[Place, Place] | None:
    """The finding's place and the optimizer's step, if they are in one function."""
    at, stepped = seen.place(), seen.place("stepped")
    return (at, stepped) if at and stepped and at.node and at.scope is stepped.scope else None


def _never_cleared(seen: Seen) -> Reading:
    stepped = seen.place("stepped")
    if not (stepped and stepped.statement and (name := stepped.receiver("step"))):
        return Reading()
    if isinstance(stepped.node, ast.Call) and stepped.node.args:  # As in `scaler.step(optimizer)`.
        if not any(callee(each) == "scale" for each in ast.walk(stepped.scope)):
            return Reading()
        name = stepped.source.code(stepped.node.args[0])
    edit = stepped.source.insert(stepped.statement, f"{name}.zero_grad()", after=True)
    return Reading([edit], stepped)


def _clear_after_step(seen: Seen) -> Reading:
    both = _beside(seen)
    return Reading(both[0].moved(both[1].statement, after=True) if both else ())


def _clip_before_step(seen: Seen) -> Reading:
    both = _beside(seen)
    is_plain = both and isinstance(both[1].node, ast.Call) and not both[1].node.args
    return Reading(both[0].moved(both[1].statement, after=False) if both and is_plain else ())


def _step_each_epoch(seen: Seen) -> Reading:
    at = seen.place()
    return Reading(at.moved(at.loops[0], after=True) if at and len(at.loops) > 1 else ())


def _step_each_batch(seen: Seen) -> Reading:
    both = _beside(seen)
    return Reading(both[0].moved(both[1].statement, after=True) if both else ())


def _make_once(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.node and at.loops):
        return Reading()
    stored = (each for each in ast.walk(at.loops[-1]) if isinstance(each, ast.Name))
    changing = {each.id for each in stored if isinstance(each.ctx, ast.Store)}
    read = {each.id for each in ast.walk(at.node) if isinstance(each, ast.Name)}
    return Reading(() if read & changing else at.moved(at.loops[-1], after=False))


def _make_after_model(seen: Seen) -> Reading:
    """The optimizer moves below the line that makes the model, or the new part of it."""
    made = seen.place("made")
    later = [*seen.places("model"), *seen.places()]
    if made and made.node:
        for each in later:
            if each.scope is made.scope and each.line > made.line and not each.loops:
                return Reading(made.moved(each.statement, after=True))
    return Reading()


def _register(seen: Seen) -> Reading:
    for at in seen.places():
        statement = at.statement
        if not isinstance(statement, ast.Assign | ast.Expr):
            continue
        match statement.value:
            case ast.Call(func=ast.Attribute(value=owner, attr="append")):
                held = at.value_of(owner)
            case held:
                pass
        kind = {ast.List: "List", ast.ListComp: "List", ast.Dict: "Dict", ast.DictComp: "Dict"}
        if type(held) in kind:
            nn = "nn" if "nn" in at.source.names else "torch.nn"
            wrapped = f"{nn}.Module{kind[type(held)]}({at.source.code(held)})"
            return Reading([at.source.replace(held, wrapped)], at.at(held))
    return Reading()


def _train_again(seen: Seen) -> Reading:
    at, stepped = seen.place(), seen.place("stepped")
    name = at and at.receiver("eval")
    if not (at and name and stepped and stepped.loops) or at.scope is not stepped.scope:
        return Reading()
    return Reading([at.source.insert(stepped.loops[-1].body[0], f"{name}.train()")])


def _set_epoch(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.loops):
        return Reading()
    calls = [each for each in ast.walk(at.source.tree) if isinstance(each, ast.Assign)]
    names = [each.targets[0] for each in calls if callee(each.value) == "DistributedSampler"]
    match at.loops[-1]:
        case ast.For(target=ast.Name(id=epoch), iter=over, body=[first, *_]) if len(names) == 1:
            if callee(over) == "range":
                return Reading(
                    [at.source.insert(first, f"{ast.unparse(names[0])}.set_epoch({epoch})")]
                )
    return Reading()


def _call_wrapper(seen: Seen) -> Reading:
    at, made = seen.place(), seen.place("made")
    if not (
        at and made and isinstance(at.node, ast.Call) and isinstance(made.statement, ast.Assign)
    ):
        return Reading()
    called, wrapper = at.node.func, ast.unparse(made.statement.targets[0])
    if isinstance(called, ast.Attribute) and called.attr == "module":
        wrapper = at.source.code(called.value)
    elif wrapper.startswith("self.") != ast.unparse(called).startswith("self."):
        return Reading()
    return Reading([at.source.replace(called, wrapper)])


def _copy_state(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and (call := at.call("state_dict"))):
        return Reading()
    copied = f"{{k: v.clone() for k, v in {at.code}.items()}}"
    return Reading([at.source.replace(call, copied)])


def _functional_dropout(seen: Seen) -> Reading | None:
    for method in seen.places():
        function = method.scope
        if not isinstance(function, ast.FunctionDef) or "training" in ast.unparse(function):
            continue
        for call in ast.walk(function):
            match call:
                case ast.Call(func=ast.Attribute(value=owner, attr=name), args=[_] | [_, _]) if (
                    name.startswith("dropout") and ast.unparse(owner).endswith(("F", "functional"))
                ):
                    edit = method.source.set_keyword(call, "training", "self.training")
                    return Reading([edit], method.at(call))
    return None


def _release_graph(seen: Seen) -> Reading:
    """The place is that of the last operation that stays alive."""
    at = seen.place()
    match at and at.node:
        case ast.AugAssign(op=ast.Add(), value=term) | ast.BinOp(op=ast.Add(), right=term) if at:
            total = at.node.target if isinstance(at.node, ast.AugAssign) else at.node.left  # type: ignore[union-attr]
            is_running = isinstance(at.node, ast.AugAssign) or (
                isinstance(at.statement, ast.Assign)
                and ast.unparse(at.statement.targets[0]) == ast.unparse(total)
            )
            if is_running:
                return Reading([at.append(term, ".detach()")])
    for place in seen.places():
        names = place.statement.targets if isinstance(place.statement, ast.Assign) else []
        kept = {place.code, *map(ast.unparse, names)}
        for call in ast.walk(place.scope):
            match call:
                case ast.Call(func=ast.Attribute(attr="append"), args=[item]):
                    if place.source.code(item) in kept:
                        return Reading([place.append(item, ".detach()")], place.at(call))
    return Reading()


READERS: dict[str, Reader] = {
    "never-cleared": _never_cleared,
    "cleared-before-step": _clear_after_step,
    "accumulation-lost": _clear_after_step,
    "clipped-nothing": _clip_before_step,
    "scheduler-per-batch": _step_each_epoch,
    "cosine-per-batch": _step_each_epoch,
    "scheduler-per-epoch": _step_each_batch,
    "optimizer-made-each-step": _make_once,
    "made-after-optimizer": _make_after_model,
    "other-model-in-optimizer": _make_after_model,
    "unregistered-module": _register,
    "trained-in-eval-mode": _train_again,
    "set-epoch-missing": _set_epoch,
    "wrapper-bypassed": _call_wrapper,
    "state-not-copied": _copy_state,
    "functional-dropout": _functional_dropout,
    "graphs-kept": _release_graph,
}
