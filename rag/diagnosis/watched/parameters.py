"""Readers for parameters that do not train, and for weights that are saved or loaded."""

import ast
import json
import re
from dataclasses import replace

from rag.core.source import callee, calls_in, variables_in
from rag.diagnosis.watched.seen import FindingReader, Reading, Seen, is_meant_frozen


def _make_once(seen: Seen) -> Reading:
    at = seen.place()
    if not (at and at.node and at.loops):
        return Reading()
    stored = (each for each in ast.walk(at.loops[-1]) if isinstance(each, ast.Name))
    changing = {each.id for each in stored if isinstance(each.ctx, ast.Store)}
    return Reading(() if variables_in(at.node) & changing else at.moved(at.loops[-1], after=False))


def _make_after_model(seen: Seen) -> Reading:
    """The optimizer moves below the line that makes the model, or the new part of it."""
    made = seen.place("made")
    if not (made and isinstance(made.statement, ast.Assign)):
        return Reading()
    name = ast.unparse(made.statement.targets[0])
    for each in seen.places("model"):
        if each.scope is made.scope and each.line > made.line and each.loops == made.loops:
            between = " ".join(made.source.lines[made.line : each.line])
            if not re.search(rf"\b{re.escape(name)}\b", between):
                return Reading(made.moved(each.statement, after=True))
            # A scheduler needs the optimizer, so the layer moves up.
            lines = made.source.lines[made.line - 1 : each.line - 1]
            assigned = re.findall(r"^\s*(\w+) = ", "".join(lines), re.MULTILINE)
            if each.statement and not variables_in(each.statement) & set(assigned):
                is_free = "load_state_dict" not in between
                return Reading(each.moved(made.statement, after=False) if is_free else ())
    return Reading()


def _add_to_optimizer(seen: Seen) -> Reading | None:
    # A trainer calls the parts of a model, so the watch may not see whose part this is.
    listed = _register(seen, "model")
    if listed.place and listed.place.source.line(listed.place.line).lstrip().startswith("self."):
        return replace(listed, key="unregistered-module")
    made, call = seen.place("made"), seen.place("call")
    if any(is_meant_frozen(each.source.text) for each in (made, call) if each):
        return None
    match made and made.node, call and call.node:
        case ast.Call(args=[given, *_]), ast.Call(func=module) if made and call:
            chosen, name = made.value_of(given), ast.unparse(module)
            owner = made.at(chosen).receiver("parameters")
            if owner and name.startswith("self.") and owner.count(".") == 1:
                return Reading(
                    [made.source.replace(chosen, f"{owner.partition('.')[0]}.parameters()")]
                )
            above = "".join(made.source.lines[: made.line - 1])
            if (
                owner
                and re.search(rf"(?<![\w.]){re.escape(name)}\b", above)
                and made.scope is call.scope
            ):
                both = f"[*{made.source.code(given)}, *{name}.parameters()]"
                return Reading([made.source.replace(given, both)])
    return Reading()


def _add_features(seen: Seen) -> Reading | None:
    """Training in stages may begin with the head alone."""
    made = seen.place("made")
    kind = made and made.node and callee(made.node)
    is_staged = (
        not kind
        or not seen.only_call(kind)
        or any(x.call("add_param_group") for x in seen.everywhere())
    )
    return None if is_staged else _add_to_optimizer(seen)


def _take_all(seen: Seen) -> Reading:
    """An optimizer passes over a parameter for as long as it is frozen."""
    made = seen.place("made")
    match made and made.node:
        case ast.Call(args=[given, *_]) if made:
            chosen = made.value_of(given)
            every = calls_in(chosen, "parameters")
            if "requires_grad" in ast.unparse(chosen) and len(every) == 1:
                is_bare = isinstance(chosen, ast.GeneratorExp) and made.code.endswith(
                    made.source.code(chosen)
                )
                code = ast.unparse(every[0])
                return Reading([made.source.replace(chosen, f"({code})" if is_bare else code)])
    return Reading()


def _freeze(seen: Seen) -> Reading | None:
    for at in seen.everywhere():
        match at.node:
            case ast.Assign(
                targets=[ast.Attribute(value=owner, attr=name)], value=ast.Constant(value=False)
            ):
                # `p.requires_grad = False` is right for a tensor.
                is_tensor = name == "requires_grad" and any(
                    "parameters" in ast.unparse(each.iter)
                    for each in at.loops
                    if isinstance(each, ast.For)
                )
                is_tensor |= name == "requires_grad" and ast.unparse(owner).endswith(
                    ("weight", "bias")
                )
                if name == seen.record["attribute"] and not is_tensor:
                    return Reading(
                        [at.source.replace(at.node, f"{at.operand(owner)}.requires_grad_(False)")],
                        at,
                    )
    return None


def _register(seen: Seen, places: str = "at") -> Reading:
    for at in seen.places(places):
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
            wrapped = f"{at.spelt('Module' + kind[type(held)])}({at.source.code(held)})"
            return Reading([at.source.replace(held, wrapped)], at.at(held))
    return Reading()


def _register_tensor(seen: Seen) -> Reading:
    init = seen.place()
    for node in ast.walk(init.scope) if init else ():
        match node:
            case ast.Assign(targets=[ast.Attribute(attr=name)], value=value) if (
                init and name == seen.record["attribute"]
            ):
                is_list = isinstance(value, ast.List | ast.ListComp)
                kind = init.spelt("ParameterList" if is_list else "Parameter")
                edit = init.source.replace(value, f"{kind}({init.source.code(value)})")
                return Reading([edit], init.at(node))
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
    for each in at.around():
        if isinstance(each, ast.DictComp):
            return Reading([at.append(each.value, ".clone()")])
    copied = f"{{k: v.clone() for k, v in {at.code}.items()}}"
    return Reading([at.source.replace(call, copied)])


def _match_keys(seen: Seen) -> Reading:
    at, given, wanted = seen.place(), seen.record["given"], seen.record["wanted"]
    match at and at.call("load_state_dict"):
        case ast.Call(args=[state, *_]) if at:
            if len(inner := seen.record["inner"]) == 1:
                return Reading([at.append(state, f"[{json.dumps(inner[0])}]")])
            if given.endswith(f".{wanted}"):
                key = f"k.removeprefix({json.dumps(given.removesuffix(wanted))})"
            elif wanted.endswith(f".{given}"):
                key = f"{json.dumps(wanted.removesuffix(given))} + k"
            elif given.partition(".")[2] == wanted.partition(".")[2] != "":
                old, new = (json.dumps(each.partition(".")[0] + ".") for each in (given, wanted))
                key = f"k.replace({old}, {new}, 1)"
            else:
                return Reading()
            return Reading(
                [at.source.replace(state, f"{{{key}: v for k, v in {at.operand(state)}.items()}}")]
            )
    return Reading()


READERS: dict[str, FindingReader] = {
    "optimizer-made-each-step": _make_once,
    "made-after-optimizer": _make_after_model,
    "other-model-in-optimizer": _make_after_model,
    "not-in-optimizer": _add_to_optimizer,
    "features-not-in-optimizer": _add_features,
    "unfrozen-after-optimizer": _take_all,
    "freeze-ignored": _freeze,
    "unregistered-module": _register,
    "unregistered-tensor": _register_tensor,
    "wrapper-bypassed": _call_wrapper,
    "state-not-copied": _copy_state,
    "keys-not-loaded": _match_keys,
}
