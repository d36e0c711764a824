"""Lines that give a value of another type than their author meant."""

import ast
import difflib

from rag.core.source import Span, callee, parameters
from rag.diagnosis.origin.code import exits, is_self, keyword, last_name
from rag.diagnosis.origin.flow import Item, Step
from rag.diagnosis.origin.scene import Blame, Scene
from rag.results import Edit

_NONE = ["NoneType"]
_METHODS = ["method", "builtin_function_or_method", "function"]
_IN_PLACE = {"append", "extend", "insert", "remove", "reverse", "sort", "shuffle", "update"}
_IN_PLACE |= {"clear", "backward", "zero_grad", "add_module", "register_buffer", "thumbnail"}
_FOR_EFFECT = {*_IN_PLACE, "print", "info", "debug", "log", "train", "eval", "step"}
_MAY_GIVE_NONE = {
    "get": "the key is missing. Check its spelling, or give a default",
    "getenv": "the variable is not set. Set it, or give a default",
    "imread": "the file is missing or is no image. Check the path",
    "match": "the text does not match. Handle that case, or correct the pattern",
    "search": "the text does not match. Handle that case, or correct the pattern",
}
_GIVES_PAIR = {"LSTM", "GRU", "RNN", "MultiheadAttention"}
_LAZY = {"map", "filter", "zip"}


def trailing_comma(step: Step, scene: Scene) -> Blame | None:
    node = step.node
    if step.path or not isinstance(node, ast.Tuple) or len(node.elts) != 1:
        return None
    source = scene.code.source(node)
    if not source.code(node).endswith(","):
        return None
    end = source.span(node).end
    return Blame(
        "trailing-comma",
        node,
        f"A trailing comma makes {scene.name(step)} a tuple",
        f"Remove the comma after `{scene.text(node.elts[0])}`. "
        "With it, Python makes a tuple of one item.",
        [source.replace(Span(end - 1, end), "")],
        gives=["tuple"],
    )


def no_return(step: Step, scene: Scene) -> Blame | None:
    function = step.node
    if not isinstance(function, ast.FunctionDef) or len(step.path) != 1:
        return None
    ends = exits(function)
    if not isinstance(step.path[0], ast.Call) or any(isinstance(e, ast.Yield) for e in ends):
        return None
    name, last = function.name, function.body[-1]
    empty = [e for e in ends if isinstance(e, ast.Return) and _is_none(e.value)]
    if len(empty) < len(ends):
        if not empty and not _falls_through(function.body):
            return None
        how = "reaches this `return`" if empty else "takes none of the branches that return"
        advice = (
            f"It returns None when it {how}, and the caller uses the result. Check what it was "
            "given. Then return a value for that case too, or raise an error that names it."
        )
        title = f"`{name}()` returns None on one of its paths"
        edits = [] if empty else _passed_through(function, step.path[0], scene)
        return Blame("no-return", empty[0] if empty else last, title, advice, edits, _NONE)
    edits = _return_of(function, scene)
    title = f"`{name}()` returns nothing, so its caller gets None"
    advice = f"Add a `return` statement with the result at the end of `{name}`."
    return Blame("no-return", last, title, advice, edits, _NONE)


def _passed_through(function: ast.FunctionDef, call: ast.Call, scene: Scene) -> list[Edit | None]:
    """In `x = f(x)`, an `f` that is one `if` means to leave `x` alone in the other case."""
    line, last, names = scene.code.parent.get(call), function.body[-1], parameters(function)
    if not (isinstance(line, ast.Assign) and isinstance(last, ast.If) and names and call.args):
        return []
    is_chained = ast.unparse(line.targets[0]) == ast.unparse(call.args[0])
    is_alone = not last.orelse and len(exits(function)) == 1
    source = scene.code.source(function)
    return [source.insert(last, f"return {names[0]}", after=True)] if is_chained & is_alone else []


def _return_of(function: ast.FunctionDef, scene: Scene) -> list[Edit | None]:
    """The edit that returns what the function works out and then leaves unused."""
    body, source = function.body, scene.code.source(function)
    while isinstance(body[-1], ast.With):
        body = [*body[:-1], *body[-1].body]
    last = body[-1]
    if scene.says("unpack") and (wanted := _unpacked(function, scene)):
        return [source.insert(function.body[-1], f"return {', '.join(wanted)}", after=True)]
    for line in reversed(body):
        value = getattr(line, "value", None)
        is_forwarded = any(isinstance(each, ast.Starred) for each in getattr(value, "args", ()))
        if isinstance(line, ast.Expr) and is_forwarded and line is not last:
            added = source.insert(function.body[-1], "return result", after=True)
            return [source.wrap(line, "result = {}"), added]
        match line:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
                later = [each for each in body if each.lineno > line.lineno]
                is_logged = all(isinstance(each, ast.Expr) for each in later)
                is_unused = not any(getattr(n, "id", 0) == name for e in later for n in ast.walk(e))
                is_wrapper = bool(function.args.vararg)
                if is_forwarded or (not is_wrapper and (is_logged or is_unused)):
                    return [source.insert(function.body[-1], f"return {name}", after=True)]
            case ast.Expr() if line is last and callee(line.value) not in _FOR_EFFECT:
                return scene.rewrite(line, "return {}")
            case ast.Expr():
                pass
            case _:
                break
    return []


def _unpacked(function: ast.FunctionDef, scene: Scene) -> list[str]:
    """Its variables whose names end those that the caller unpacks: `loss` for `val_loss`."""
    targets = getattr(scene.code.statement(scene.running[0]), "targets", [None])[0]
    names = [last_name(each).rpartition("_")[2] for each in getattr(targets, "elts", ())]
    return names if all(scene.code.bound.get((function, name)) for name in names) else []


def class_as_layer(step: Step, scene: Scene) -> Blame | None:
    """Calling `nn.ReLU` on a tensor builds a layer, which fails only in the next one."""
    node, name = step.node, last_name(step.node)
    is_kept = isinstance(scene.code.parent[node], ast.Assign) and isinstance(node, ast.Attribute)
    if not is_kept or _is_target(node) or len(step.path) != 1 or not name[:1].isupper():
        return None
    call = step.path[0]
    if not isinstance(call, ast.Call) or not call.args or not scene.says(rf"\b{name}\b"):
        return None
    advice = f"Write `{scene.text(node)}()`. As it is, `{scene.text(call)}` builds a new layer."
    title = f"`{scene.text(node)}` is the class, not an instance"
    edits = scene.rewrite(node, "{}()")
    return Blame("not-instantiated", node, title, advice, edits, [name])


def _is_none(node: ast.AST | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def _falls_through(body: list[ast.stmt]) -> bool:
    match body[-1] if body else None:
        case ast.Return() | ast.Raise() | ast.While(test=ast.Constant()):
            return False
        case ast.If(body=one, orelse=other):
            return _falls_through(one) or _falls_through(other)
        case ast.With(body=inside):
            return _falls_through(inside)
        case ast.Try(body=one, orelse=other, handlers=handlers):
            return any(map(_falls_through, [other or one, *(each.body for each in handlers)]))
    return True


def in_place_result(step: Step, scene: Scene) -> Blame | None:
    call = step.node
    if step.path or not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    name = call.func.attr
    is_load = name == "load_state_dict"
    if not (is_load or name in _IN_PLACE or getattr(keyword(call, "inplace"), "value", 0) is True):
        return None
    changed = call.args[0] if name == "shuffle" and call.args else call.func.value
    source, holder = scene.code.source(call), scene.code.parent[call]
    edits: list[Edit | None] = []
    if isinstance(holder, ast.Assign) and ast.unparse(holder.targets[0]) == ast.unparse(changed):
        edits = [source.replace(holder, source.code(call))]
    elif isinstance(holder, ast.Assign | ast.Return) and isinstance(changed, ast.Name):
        edits = [source.insert(holder, source.code(call)), source.replace(call, changed.id)]
    return Blame(
        "in-place-result",
        call,
        f"`{name}()` works in place and returns {'a report of keys' if is_load else 'None'}",
        f"Call `{scene.text(call)}` on a line of its own, without assigning its result. "
        f"Then go on with `{scene.text(changed)}` itself.",
        edits,
        gives=["_IncompatibleKeys"] if is_load else _NONE,
    )


def given_none(step: Step, scene: Scene) -> Blame | None:
    node, code = step.node, scene.code
    if step.path:
        return None
    why = _MAY_GIVE_NONE.get(callee(node) or "")
    if (
        why
        and isinstance(node, ast.Call)
        and not (callee(node) in ("get", "getenv") and node.args[1:])
    ):
        advice = f"It returns None when {why}."
        return Blame("none", node, f"`{scene.text(node)}` returned None", advice, gives=_NONE)
    if not _is_none(node) or not step.previous:
        return None
    holder, target, name = code.parent[node], step.previous.node, scene.name(step)
    if isinstance(holder, ast.arguments) and isinstance(
        function := code.parent[holder], ast.FunctionDef
    ):
        calls = scene.flow.callers(step, function)
        call = calls[0] if len(calls) == 1 else None
        advice = f"Pass {name} in the call of `{callee(call) if call else function.name}`."
        title = f"{name} is not passed, so it keeps its default of None"
        return Blame(
            "none", call or node, title, advice, (), _NONE, not scene.is_in_library, is_plain=True
        )
    if isinstance(holder, ast.Return):
        return None
    later = (code.function(n) for n in code.stored.get(last_name(target), ()) if n is not target)
    setters = [each.name for each in later if isinstance(each, ast.FunctionDef)]
    advice = "Give it a value here, or before the failing line runs."
    if setters and isinstance(target, ast.Attribute) and is_self(target.value):
        advice = f"`{setters[0]}()` is what sets it. Call that before the failing line runs."
    title = f"{name} is still the None that this line gave it"
    return Blame("none", node, title, advice, gives=_NONE, is_plain=True)


def output_not_asked_for(step: Step, scene: Scene) -> Blame | None:
    """A model of transformers leaves None in each field that the call did not ask for."""
    node = step.node
    if step.path or not isinstance(node, ast.Attribute):
        return None
    if node.attr not in ("hidden_states", "attentions", "loss"):
        return None
    wanted = "labels" if node.attr == "loss" else f"output_{node.attr}"
    calls = [s.node for s in scene.steps if isinstance(s.node, ast.Call)]
    given = {each.arg: (call, each) for call in calls for each in call.keywords if each.arg}
    made = [s.node for s in scene.steps if s.path == (node.attr,) and isinstance(s.node, ast.Call)]
    if wanted in given or not made:
        return None
    # Arguments of a config reach the model through its constructor.
    given |= {
        k.arg: (c, k) for cs in scene.code.calls.values() for c in cs for k in c.keywords if k.arg
    }
    near = difflib.get_close_matches(wanted, given, 1, 0.9)
    if near and near[0] != wanted:
        call, typo = given[near[0]]
        title = f"`{near[0]}` is misspelt, so `{node.attr}` is None"
        advice = f"Write `{wanted}`. An unknown name is accepted there, and has no effect."
        edits = [scene.code.source(call).rename_keyword(call, near[0], wanted)]
        return Blame("not-asked-for", typo, title, advice, edits, _NONE)
    title = f"`{node.attr}` is None because the model was called without `{wanted}`"
    if node.attr == "loss":
        advice = "Pass the targets as `labels=...`, or compute the loss from the logits."
        return Blame("not-asked-for", made[0], title, advice, gives=_NONE, is_plain=True)
    edits = [scene.code.source(made[0]).set_keyword(made[0], wanted, "True")]
    return Blame("not-asked-for", made[0], title, f"Pass `{wanted}=True`.", edits, _NONE)


def not_called(step: Step, scene: Scene) -> Blame | None:
    node, holder = step.node, scene.code.parent[step.node]
    if step.path or not isinstance(node, ast.Attribute | ast.Name) or _is_target(node):
        return None
    if isinstance(holder, ast.Call) and holder.func is node:
        return None
    # A variable only passes on what another line left uncalled.
    if isinstance(node, ast.Name):
        bindings = scene.code.bindings(node, node.id)
        kinds = ast.FunctionDef | ast.ClassDef | ast.alias
        if not bindings or not all(isinstance(each, kinds) for each in bindings):
            return None
        if node in scene.blamed:  # More likely, the wrong thing was imported.
            return None
    elif node.attr in scene.code.stored:
        return None
    text, held = scene.text(node), scene.held(step)
    edits = scene.rewrite(node, "{}()")
    if held and all(each.get("is_class") for each in held):
        *_, first = step.same()
        user = scene.code.parent[first.node]
        is_run = isinstance(user, ast.Call) and user.func is first.node and first is not step
        is_built = any(frame.function == "__init__" for frame in scene.frames[-3:])
        # Calling a class is how it is meant to be used, unless it is fed data.
        is_fed = is_run and any(
            "dtype" in scene.live(a) or callee(a) for a in getattr(user, "args", ())
        )
        is_fed = is_fed and (is_built or scene.says("__init__"))
        is_named = scene.says(rf"'self'|'type' object|\b{last_name(node)}\b.* is not a")
        # What a class method goes on to call may lack an argument too.
        is_unbound = isinstance(user, ast.Attribute) and scene.says(rf"\b{user.attr}\(\) missing")
        if first.previous or not (is_fed or is_named or is_unbound):
            return None
        advice = f"Write `{text}()`, with any arguments that it needs, to make an instance."
        return Blame(
            "not-instantiated", node, f"`{text}` is the class, not an instance", advice, edits
        )
    if last_name(node)[:1].isupper() or not (
        held or next(reversed([*step.same()])).node in scene.blamed
    ):
        return None
    advice = f"Write `{text}()`. Without the brackets it is the function, not its result."
    return Blame("not-called", node, f"`{text}` is never called", advice, edits, _METHODS)


def _is_target(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def float_size(step: Step, scene: Scene) -> Blame | None:
    node = step.node
    if step.path or not scene.says(r"\bints?\b|integer|indices|SymInt"):
        return None
    if not isinstance(node, ast.BinOp | ast.Constant):
        return None
    # Arithmetic keeps a float a float, and anything else may not.
    makers = [each.previous.node for each in step.trail() if each.previous and not each.is_same]
    if any(callee(each) in ("int", "round", "ceil", "floor", "len") for each in makers):
        return None
    if any(isinstance(each.node, ast.Subscript) and not each.is_same for each in step.trail()):
        return None
    held = [live for each in step.trail() if not each.path and (live := scene.live(each.node))]
    is_direct = all(isinstance(n, ast.BinOp | ast.Tuple | ast.List | ast.Slice) for n in makers)
    was_met = "float" in scene.named_types or any(v["type"] == "float" for v in scene.raised_on)
    is_seen = any(each["type"] == "float" for each in held)
    if any(each.is_control for each in step.trail()) or any("dtype" in v for v in held):
        return None
    if not (was_met or is_seen) or (
        held and is_direct and not is_seen and held[0]["type"] == "int"
    ):
        return None
    source, text = scene.code.source(node), scene.text(node)
    is_sure = is_direct and (is_seen or not held)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        at = source.text.index("/", source.span(node.left).end)
        advice = "Divide with `//`. In Python, `/` gives a float even when nothing is left over."
        title = f"`{text}` is a float, where an integer is needed"
        edits: list[Edit | None] = [source.replace(Span(at, at + 1), "//")]
        return Blame("float-size", node, title, advice, edits, is_sure=is_sure)
    parts = [node.left, node.right] if isinstance(node, ast.BinOp) else [node]
    is_float = any(type(getattr(each, "value", 0)) is float for each in parts)
    holder = scene.code.parent[node]
    if not (is_float and is_sure and is_seen) or isinstance(holder, ast.BinOp | ast.keyword):
        return None
    title = f"`{source.code(node)}` is a float, where an integer is needed"
    edits = scene.rewrite(node, "int({})")
    return Blame("float-size", node, title, "Wrap it in `int(...)`.", edits, is_plain=True)


def not_unpacked(step: Step, scene: Scene) -> Blame | None:
    """A call gives several values, and one name takes them all."""
    node, gives = step.node, ["tuple"]
    call: object
    if isinstance(node, ast.Call) and callee(node) in _GIVES_PAIR and len(step.path) == 1:
        call, parts = (
            step.path[0],
            "(output, weights)" if "Att" in str(callee(node)) else "(output, state)",
        )
    elif isinstance(node, ast.Tuple) and not step.path and len(node.elts) > 1:
        if not isinstance(scene.code.parent[node], ast.Return) or not step.entered:
            return None
        call, parts = step.entered[-1][1], scene.text(node)
    elif callee(node) in ("max", "min", "topk", "sort") and not step.path:
        call, parts, gives = node, "(values, indices)", [str(callee(node))]
        is_compared = any(isinstance(each.node, ast.Compare) for each in step.trail())
        has_dim = isinstance(node, ast.Call) and (keyword(node, "dim") or node.args[1:])
        if is_compared and has_dim and scene.says("'bool' object has no"):
            title = f"`{scene.text(node)}` returns `(values, indices)`, and that pair is compared"
            edits = scene.rewrite(node, "{}.indices")
            return Blame("not-unpacked", node, title, "Take its `.indices`.", edits)
        if "return_types" not in scene.message:
            return None
    elif callee(node) == "enumerate" and step.path == (Item.EACH,):
        advice = "Unpack them, as in `for i, item in enumerate(...)`, or drop `enumerate`."
        title = f"`enumerate` makes {scene.name(step)} a pair of (index, item)"
        return Blame("not-unpacked", node, title, advice, gives=gives)
    else:
        return None
    if not isinstance(call, ast.Call) or call not in scene.code.parent or scene.says("unpack"):
        return None
    title = f"`{scene.text(call)}` returns a tuple, `{parts}`, and it is used as one value"
    advice = "Unpack the tuple, or index the part that you need, as with `[0]` for the first."
    # Only a layer's output is surely the first.
    edits = scene.rewrite(call, "{}[0]") if callee(node) in _GIVES_PAIR else []
    return Blame("not-unpacked", call, title, advice, edits, gives, is_plain=True)


def dict_keys(step: Step, scene: Scene) -> Blame | None:
    """Looping over a dict, or unpacking one, gives its keys."""
    node, holder = step.node, scene.code.parent[step.node]
    is_loop = isinstance(holder, ast.For | ast.comprehension) and holder.iter is node
    is_unpacked = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Tuple)
    if not (is_loop or is_unpacked) or not step.path:
        return None
    target = holder.target if isinstance(holder, ast.For | ast.comprehension) else None
    text, is_dict = scene.text(node), scene.live(node).get("is_dict")
    if is_loop and is_dict:
        how = "items" if isinstance(target, ast.Tuple) else "values"
        gives = (
            [] if how == "items" and holder in scene.running and scene.says("unpack") else ["str"]
        )
        title = f"Looping over the dict `{text}` gives only its keys"
        edits = scene.rewrite(node, f"{{}}.{how}()")
        return Blame("dict-keys", node, title, f"Loop over `{text}.{how}()`.", edits, gives)
    if not is_dict:
        return None
    advice = f'Take each value by its key, as in `{text}["..."]`.'
    return Blame(
        "dict-keys", node, f"Unpacking the dict `{text}` gives its keys", advice, gives=["str"]
    )


def lazy_sequence(step: Step, scene: Scene) -> Blame | None:
    node = step.node
    kind = "generator" if isinstance(node, ast.GeneratorExp) else callee(node)
    if step.path or kind not in {*_LAZY, "generator", "keys", "values"}:
        return None
    title = f"{scene.name(step)} is an iterable, where a list is needed"
    advice = f"Wrap `{scene.text(node)}` in `list(...)`."
    gives = [f"dict_{kind}", f"odict_{kind}"] if kind in ("keys", "values") else [str(kind)]
    return Blame("not-a-list", node, title, advice, scene.rewrite(node, "list({})"), gives)


def collated_list(step: Step, scene: Scene) -> Blame | None:
    """A DataLoader batches each position of a list by itself, and leaves strings as they are."""
    node = step.node
    *_, first = step.same()
    loader = first.previous
    if step.path or not loader or callee(loader.node) != "DataLoader":
        return None
    if not isinstance(node, ast.List | ast.ListComp) and callee(node) not in ("list", "tolist"):
        return None
    if not isinstance(loader.node, ast.Call) or keyword(loader.node, "collate_fn"):
        return None
    agrees = scene.agrees(loader, ["list"])
    if agrees is False or len(loader.path) < 2:
        return None
    return Blame(
        "collated-list",
        node,
        f"The dataset returns {scene.name(step)} as a list, so the batch holds a list too",
        "Return `torch.tensor(...)` of it from `__getitem__`. The DataLoader stacks tensors into "
        "one, but turns a list into a list of tensors, one for each position.",
        scene.rewrite(node, "torch.tensor({})"),
        is_sure=bool(agrees),
    )


TRAPS = [
    trailing_comma,
    no_return,
    in_place_result,
    output_not_asked_for,
    given_none,
    not_called,
    float_size,
    not_unpacked,
    dict_keys,
    lazy_sequence,
    collated_list,
    class_as_layer,
]
