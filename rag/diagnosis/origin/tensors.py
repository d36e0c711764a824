"""Lines that leave a tensor with the wrong dtype, shape or graph, or a batch with wrong indices."""

import ast
import math
import re

from rag.core.source import callee
from rag.diagnosis.origin.code import Comprehension, keyword, last_name, start
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.scene import Blame, Scene

_CASTS = {"half": "float16", "double": "float64", "bfloat16": "bfloat16", "float": "float32"}
_CASTS |= {"long": "int64", "int": "int32", "byte": "uint8", "bool": "bool"}
_DTYPE = (
    r"dtype|scalar type|input type|(?-i:\b(Half|Double|BFloat16|Float|Long|Int|Byte)(Tensor)?\b)"
)
_INTEGER = r"\b(Byte|Long|Int|Bool)(Tensor)?\b|u?int\d"
_SHAPE = r"shape|size|dim|channel|\d-?D\b"
# What a method is for, by the messages that follow when its result is dropped.
_COPYING = {
    **dict.fromkeys([*_CASTS, "type", "astype"], _DTYPE),
    **dict.fromkeys(["view", "reshape", "squeeze", "unsqueeze", "permute"], _SHAPE),
    **dict.fromkeys(["transpose", "flatten", "expand", "repeat", "contiguous"], _SHAPE),
    **dict.fromkeys(["cuda", "cpu"], "device"),
    "to": f"device|{_DTYPE}",
    "detach": "grad|graph",
    "clamp": "range|between|bounds",
}
_NUMPY_FLOAT64 = {"rand", "randn", "normal", "uniform", "zeros", "ones", "linspace", "loadtxt"}


def dropped_result(step: Step, scene: Scene) -> Blame | None:
    use, code = step.node, scene.code
    if step.path or not isinstance(use, ast.Name) or any(each.is_control for each in step.trail()):
        return None
    live = scene.live(use)
    if live and "dtype" not in live:  # A module's `to` does work in place.
        return None
    bindings = code.reaching(use, use.id)
    code.spend(len(code.read[use.id]) // 8)  # Most are dismissed at a glance.
    for earlier in code.read[use.id]:
        method = code.parent[earlier]
        call = code.parent[method]
        if not isinstance(method, ast.Attribute) or method.attr not in _COPYING:
            continue
        while isinstance(outer := code.parent.get(call), ast.Attribute) and outer.attr in _COPYING:
            call = code.parent[outer]
        line = code.parent.get(call)
        if not isinstance(line, ast.Expr) or not isinstance(earlier, ast.Name):
            continue
        if (
            start(line) >= start(code.statement(use))
            or code.reaching(earlier, use.id)[:1] != bindings[:1]
        ):
            continue
        is_for_tensors = method.attr not in {*_CASTS, "to", "cuda", "cpu", "type"}
        is_known = bool(live) or is_for_tensors or any("dtype" in v for v in scene.held(step))
        if is_known and scene.says(_COPYING[method.attr]):
            return Blame(
                "dropped-result",
                line,
                f"The result of `{scene.text(line)}` is dropped",
                f"Assign it: `{use.id} = {scene.text(line)}`. "
                f"`{method.attr}()` returns a new tensor, and leaves `{use.id}` as it was.",
                scene.rewrite(line, f"{use.id} = {{}}"),
                is_sure=any("dtype" in scene.live(each.node) for each in step.trail()),
            )
    return None


def _made_dtype(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return None
    name = node.func.attr
    given = keyword(node, "dtype") or (
        node.args[0] if name in ("to", "astype") and node.args else None
    )
    if given:
        spelt = last_name(given)
        return (
            _CASTS.get(spelt, spelt)
            if re.fullmatch(r"b?float\d*|u?int\d*|long|half|double", spelt)
            else None
        )
    if ast.unparse(node.func).startswith(("np.", "numpy.")):
        parts = [
            n.value for each in node.args for n in ast.walk(each) if isinstance(n, ast.Constant)
        ]
        is_float = name in _NUMPY_FLOAT64 or (name == "array" and float in map(type, parts))
        return "float64" if is_float else None
    return _CASTS.get(name) if not node.args else None


def wrong_dtype(step: Step, scene: Scene) -> Blame | None:
    made = _made_dtype(step.node)
    if not made or not scene.says(_DTYPE):
        return None
    trail = list(step.trail())
    if any(each.is_control or _made_dtype(each.node) for each in trail[1:]) or step.is_control:
        return None
    seen = [v["dtype"] for each in trail if "dtype" in (v := scene.live(each.node))]
    if not seen or seen[-1] != made:
        return None
    # These two are what most operations want, so only the message can call them wrong.
    word = {"float32": "Float", "int64": "Long"}.get(made)
    if word and not scene.says(rf"(found|got|for) '?(dtype |torch\.)?{word}"):
        return None
    text = scene.text(step.node)
    if made == "float64" and text.startswith(("np.", "numpy.")):
        advice = "NumPy makes float64 by default. Convert it with `.astype(np.float32)`."
        edits = scene.rewrite(step.node, '{}.astype("float32")')
        title = f"`{text}` makes the value float64"
        return Blame("dtype", step.node, title, advice, edits, is_sure=False, is_plain=True)
    advice = (
        f"The failing operation does not take {made} here. Cast to the dtype that the message asks "
        "for. If the line handles several tensors, cast only those that should change, such as "
        "the floating-point ones."
    )
    edits = []
    match step.node:
        case ast.Call(func=ast.Attribute(value=value)) if "float" in made and scene.says(_INTEGER):
            while isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
                value = value.func.value
            # A helper's parameter or a comprehension's variable stands for many tensors.
            bindings = scene.code.reaching(value, value.id) if isinstance(value, ast.Name) else []
            scopes = [scene.code.scope(each) for each in bindings]
            is_whole = isinstance(scene.code.parent[step.node], ast.Return | Comprehension)
            if is_whole and any(
                isinstance(e, ast.arg | Comprehension) for e in (*bindings, *scopes)
            ):
                kept = scene.code.source(value).code(value)
                edits = scene.rewrite(step.node, f"{{}} if {kept}.is_floating_point() else {kept}")
    title = f"`{text}` casts the value to {made}"
    return Blame("dtype", step.node, title, advice, edits, is_sure=bool(edits), is_plain=True)


def kept_graph(step: Step, scene: Scene) -> Blame | None:
    """A tensor is put away for later with its graph."""
    node, code = step.node, scene.code
    if not scene.says("numpy.. on Tensor that requires grad") or step.path:
        return None
    is_put = any(callee(code.parent[each.node]) == "append" for each in step.same())
    if not is_put or not scene.live(node).get("has_graph"):
        return None
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return None
    how = "detach" if scene.live(node)["shape"] else "item"
    return Blame(
        "kept-graph",
        node,
        f"`{scene.text(node)}` is stored with its autograd graph",
        f"Store it with `.{how}()`, unless gradients must flow through the stored value.",
        scene.rewrite(node, f"{{}}.{how}()"),
        is_plain=True,
    )


def aliased(step: Step, scene: Scene) -> Blame | None:
    """A marker such as -100 is written under one name, and turns up under the other."""
    node, code = step.node, scene.code
    copies = (n for n in code.read.get(last_name(node), ()) if code.scope(n) is code.scope(node))
    if step.path or not scene.says("out of (range|bounds)"):
        return None
    lowest = {str(each["min"]) for each in scene.raised_on if each.get("min", 0) < 0}
    for each in copies:
        alias = next((n for n in code.around(each) if isinstance(n, ast.Assign)), None)
        if not alias or not isinstance(alias.value, ast.Name | ast.Attribute | ast.Subscript):
            continue
        name, original = ast.unparse(alias.targets[0]), ast.unparse(alias.value)
        for write in code.filled.get(last_name(alias.targets[0]), ()):
            line = code.statement(write)
            if (
                original == ast.unparse(node)
                and isinstance(write, ast.Subscript)
                and isinstance(line, ast.Assign)
                and ast.unparse(write.value) == name
                and ast.unparse(line.value) in lowest
                and code.scope(line) is code.scope(alias)
                and start(alias) < start(line)
            ):
                return Blame(
                    "aliased",
                    alias,
                    f"`{name}` is no copy, so line {line.lineno} writes "
                    f"{scene.text(line.value)} into `{original}` too",
                    f"Copy it: `{name} = {original}.clone()`. An assignment only adds a name.",
                    scene.rewrite(alias.value, "{}.clone()"),
                )
    return None


def wrong_flatten(step: Step, scene: Scene) -> Blame | None:
    """`view(-1, n)` with a wrong `n` raises nothing, and the batch takes up the difference."""
    sizes = re.search(
        r"input batch_size \((\d+)\) to match target batch_size \((\d+)", scene.message
    )
    node, code = step.node, scene.code
    if not sizes or not isinstance(node, ast.Call) or callee(node) not in ("view", "reshape"):
        return None
    width = ast.unparse(node.args[-1]) if node.args else ""
    is_product = re.fullmatch(r"\d+( \* \d+)*", width) and ast.unparse(node.args[0]) == "-1"
    calls = (call for call in code.calls.get("Linear", ()) if code.owner(call) is code.owner(node))
    layers = [call for call in calls if call.args and ast.unparse(call.args[0]) == width]
    if not is_product or len(node.args) != 2 or len(layers) != 1 or not code.calls.get("Conv2d"):
        return None
    real, rest = divmod(math.prod(map(int, width.split("*"))) * int(sizes[1]), int(sizes[2]))
    if rest or not isinstance(node.func, ast.Attribute):
        return None
    source = code.source(node)
    flatten = source.replace(node, f"{source.code(node.func.value)}.flatten(1)")
    return Blame(
        "wrong-flatten",
        node,
        f"Each sample has {real} features, not `{width}`, so the reshape changes the batch size",
        f"Flatten with `.flatten(1)`, which keeps the batch, and set `in_features` of the Linear "
        f"layer in line {layers[0].lineno} to {real}.",
        [flatten, source.replace(layers[0].args[0], str(real))],
        is_plain=True,
    )


def kept_batch_axis(step: Step, scene: Scene) -> Blame | None:
    """A model of transformers takes ids of any shape, and fails further on in one of many ways."""
    if step is not scene.steps[0] or "transformers" not in scene.failure.facts["libraries"]:
        return None
    layers = scene.failure.facts.get("layers", ())
    given = [v for each in layers for v in each.get("inputs", ()) if v["name"] == "input_ids"]
    # The innermost counts, since an outer model may flatten them first.
    shape = given[-1].get("shape", []) if given else []
    if len(shape) != 3 or shape[1] != 1:
        return None
    calls = (each.node for each in scene.steps if isinstance(each.node, ast.Call))
    return Blame(
        "batch-axis",
        next((call for call in calls if keyword(call, "return_tensors")), scene.running[0]),
        f"`input_ids` is {shape}, with a dimension too many: the model takes [batch, tokens]",
        'With `return_tensors="pt"`, a tokenizer makes a batch even of one text, and stacking adds '
        "a second batch dimension. Call `.squeeze(0)` on each of a text's tensors, the attention "
        "mask too, or tokenize the whole batch in one call.",
    )


def sampler(step: Step, scene: Scene) -> Blame | None:
    """A dataset's index comes from its loader's sampler, through the library's frames."""
    drawn = scene.failure.inspection.get("drawn")
    if not drawn or step is not scene.steps[0] or not scene.says("ind(ex|ices)"):
        return None
    loaders = [c for c in scene.code.calls.get("DataLoader", ()) if keyword(c, "sampler")]
    running = scene.flow.back_from([Step(n.iter) for n in scene.running if isinstance(n, ast.For)])
    loaders = [each.node for each in running if each.node in loaders] or loaders
    call = loaders[0] if len(loaders) == 1 else None
    if not isinstance(call, ast.Call) or not (given := keyword(call, "sampler")):
        return None
    if drawn["type"] == "list":
        edit = scene.code.source(call).rename_keyword(call, "sampler", "batch_sampler")
        advice = "Pass it as `batch_sampler=`, with no `batch_size`, `shuffle` or `drop_last`."
        title = "The sampler yields whole batches, but `sampler=` must yield single indices"
        return Blame("sampler", given, title, advice, [] if keyword(call, "batch_size") else [edit])
    length = drawn.get("length", 2**63)
    if not scene.says("out of (range|bounds)") or drawn.get("largest", -1) < length:
        return None
    steps = scene.flow.back_from([Step(given)])
    made = next((each.node for each in steps if callee(each.node)), given)
    # One value for each sample of the full dataset, beside the subset that the loader gets.
    full = (
        each.node
        for each in steps
        if scene.live(each.node).get("shape", [0])[:1] > [drawn["largest"]]
        and isinstance(getattr(each.node, "ctx", None), ast.Load)
        and scene.code.scope(each.node) is scene.code.scope(call)
    )
    subset, wide = next(iter(call.args), None), next(full, None)
    is_subset = subset and wide and scene.live(subset).get("type") == "Subset"
    edits = (
        scene.rewrite(wide, f"{{}}[{scene.text(subset)}.indices]")
        if subset and wide and is_subset
        else []
    )
    return Blame(
        "sampler",
        made,
        f"The sampler draws index {drawn['largest']}, but the dataset has {drawn['length']} items",
        "Build the sampler, and any weights, from the same data that the DataLoader gets. "
        "For a subset, take the labels at `subset.indices`, not those of the full dataset.",
        edits,
    )


TRAPS = [dropped_result, wrong_dtype, kept_graph, aliased, wrong_flatten, kept_batch_axis, sampler]
