"""Lists and dicts whose items, keys or length are not what the failing line expects."""

import ast
import json
import re
from collections.abc import Iterator

from rag.core.source import Span, callee
from rag.diagnosis.origin.code import keyword, last_name
from rag.diagnosis.origin.flow import Item, Key, Step, key_of
from rag.diagnosis.origin.scene import EMPTY, Blame, Live, Scene
from rag.results import Edit


def key_of_another_type(step: Step, scene: Scene) -> Blame | None:
    lookup = scene.running[0]
    if scene.type != "KeyError" or scene.is_in_library or not isinstance(lookup, ast.Subscript):
        return None
    key, table = scene.text(lookup.slice), scene.text(lookup.value)
    if step.node is lookup.slice and re.match(r"tensor\(-?\d+[,)]", scene.message):
        advice = f"Look up `{key}.item()`. A dict never finds a tensor under the number it holds."
        edits = scene.rewrite(lookup.slice, "{}.item()")
        return Blame("key-type", lookup, f"The key `{key}` is a tensor", advice, edits)
    *_, first = step.same()
    is_json = isinstance(step.node, ast.Call) and ast.unparse(step.node.func).startswith(
        "json.load"
    )
    keys = (each.get("keys", ()) for each in scene.raised_on if each.get("name") == table)
    number = re.fullmatch(r"(?:np\.\w+\()?(-?\d+)\)?", scene.message.strip())
    if not (is_json and number and first.node is lookup.value):
        return None
    known = [str(each) for each in next(keys, ())]
    are_numbers = all(re.fullmatch(r"-?\d+", each) for each in known)
    return Blame(
        "key-type",
        step.node,
        f"The keys of `{table}` are strings, because it was read from JSON",
        "JSON turns integer keys into strings. Convert them back with `int(k)` after loading.",
        _with_integer_keys(step, scene) if are_numbers else [],
        is_sure=number[1] in known,
    )


def _with_integer_keys(loading: Step, scene: Scene) -> list[Edit | None]:
    """Once for every use: as the table is loaded, or taken out of what is loaded."""
    code, converted = scene.code, "{int(k): v for k, v in {}.items()}"
    line = code.statement(loading.node)
    table = next((each.node for each in loading.same() if not each.path), None)
    if table and code.statement(table) is line:
        return scene.rewrite(table, converted)
    is_by_name = all(isinstance(key, str) for key in loading.path)
    if isinstance(line, ast.Assign) and line.value is loading.node and is_by_name:
        part = ast.unparse(line.targets[0]) + "".join(f"[{json.dumps(k)}]" for k in loading.path)
        again = f"{part} = {converted.replace('{}', part)}"
        return [code.source(line).insert(line, again, after=True)]
    is_named = table and isinstance(code.parent[table], ast.Assign | ast.Return)
    return scene.rewrite(table, converted) if table and is_named else []


def unseen_in_key(step: Step, scene: Scene) -> Blame | None:
    """A file's header gave the key a character that does not print."""
    if scene.type != "KeyError" or step.node not in scene.code.calls.get("DictReader", ()):
        return None
    wanted, reader, code = scene.message.strip("'\n"), step.node, scene.code
    keys = {key for each in scene.raised_on for key in each.get("keys", ())}
    if f" {wanted}" in keys and isinstance(reader, ast.Call):
        title = f"The column is named `' {wanted}'`, with the space that follows the comma"
        edits = [code.source(reader).set_keyword(reader, "skipinitialspace", "True")]
        return Blame("unseen-in-key", reader, title, "Pass `skipinitialspace=True`.", edits)
    calls = (each.node for each in scene.steps if step in each.trail())
    opened = next((each for each in calls if callee(each) == "open"), None)
    if f"\ufeff{wanted}" not in keys or not isinstance(opened, ast.Call):
        return None
    return Blame(
        "unseen-in-key",
        opened,
        f"The file starts with a byte order mark, which became part of the name `{wanted}`",
        'Open it with `encoding="utf-8-sig"`, which drops the mark.',
        [code.source(opened).set_keyword(opened, "encoding", '"utf-8-sig"')],
    )


def popped(step: Step, scene: Scene) -> Blame | None:
    """An earlier `pop` took the key out of the same dict."""
    if scene.type != "KeyError" or step is not scene.steps[0]:
        return None
    key, code = scene.message.strip("'\" \n"), scene.code

    def makers(table: ast.expr) -> set[ast.AST]:
        same = (each.node for each in scene.flow.same_as(table))
        return {each for each in same if isinstance(each, ast.Dict | ast.Call)}

    match scene.running[0]:
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(value=table, attr="pop")):
            wanted = makers(table)
        case _:
            return None
    for call in code.calls.get("pop", ()):
        if not call.args or key_of(call.args[0]) != key or not isinstance(call.func, ast.Attribute):
            continue
        function, table = code.function(call), call.func.value
        # The failing `pop` itself has run before on a record that had the key, and outlives it.
        is_kept = any(
            key in map(key_of, filter(None, getattr(each, "keys", ())))
            and code.function(each) is not function
            for each in wanted
        )
        is_refetched = is_kept and getattr(function, "name", "") == "__getitem__"
        is_repeated = is_refetched or (function and scene.is_repeated(function))
        if call is scene.running[0] and not is_repeated:
            continue
        if not wanted.isdisjoint(makers(table)):
            name = scene.text(table)
            is_given = any(isinstance(each, ast.arg) for each in code.bindings(call, name))
            copied = code.source(call).insert(code.statement(call), f"{name} = dict({name})")
            return Blame(
                "popped",
                call,
                f"`{scene.text(call)}` has already taken the key out of the dict",
                f"Pop from a copy, `dict({name})`. A dict that is passed on is still the same one.",
                [copied] if is_given or (is_refetched and name.isidentifier()) else [],
            )
    return None


def missing_comma(step: Step, scene: Scene) -> Blame | None:
    """Python joins two strings that stand side by side."""
    items = step.node.elts if isinstance(step.node, ast.List | ast.Tuple) else []
    if len(items) < 2 or not all(type(getattr(each, "value", 0)) is str for each in items):
        return None
    source = scene.code.source(step.node)
    for item in items:
        if pair := re.fullmatch(
            r"""((["'])([\w.-]+)\2)(?:\s|#.*)++(["'])([\w.-]+)\4""", source.code(item)
        ):
            at = source.span(item).start + pair.end(1)
            words = {pair[3], pair[5], pair[3] + pair[5], str(len(items))}
            # A size within a shape, such as the 4 of `4x12`, counts beside the size that was meant.
            sizes = set(map(int, re.findall(r"\d{1,9}", scene.message)))
            is_short = {len(items), len(items) + 1} <= sizes
            return Blame(
                "missing-comma",
                item,
                f"A missing comma joins `{pair[3]}` and `{pair[5]}` into one string",
                f"Put a comma after `{pair[1]}`.",
                [source.replace(Span(at, at), ",")],
                is_sure=is_short or not words.isdisjoint(re.findall(r"[\w-]+", scene.message)),
            )
    return None


def not_for_json(step: Step, scene: Scene) -> Blame | None:
    refused = re.match(r"Object of type (\w+) is not JSON serializable", scene.message)
    call = scene.running[0]
    if not refused or step is not scene.steps[0] or not isinstance(call, ast.Call):
        return None
    given = {n: ast.unparse(n) for each in call.args[:1] for n in ast.walk(each)}
    for value in scene.failure.facts.get("line_values", ()):
        holder = next((node for node, text in given.items() if text == value.get("name")), None)
        for path, item in _items(value):
            if item["type"] != refused[1] or not isinstance(holder, ast.expr):
                continue
            if not (stored := next((s.node for s in scene.flow.same_as(holder, *path)), None)):
                continue
            form = "{}.tolist()" if item.get("shape") else "{}.item()"
            form = form if "shape" in item else "list({})" if refused[1] == "set" else "str({})"
            return Blame(
                "not-for-json",
                stored,
                f"`{scene.text(stored)}` is of type {refused[1]}, which JSON cannot hold",
                f"Store a plain Python value: `{form.format(scene.text(stored))}`.",
                scene.rewrite(stored, form) if "shape" in item or "Path" in refused[1] else [],
            )
    return None


def _items(value: Live, path: tuple[Key, ...] = ()) -> Iterator[tuple[tuple[Key, ...], Live]]:
    yield path, value
    for item in value.get("items", ()):
        key = item.get("key")
        yield from _items(item, (*path, key if isinstance(key, str) else Item.ANY))


def changed_in_loop(step: Step, scene: Scene) -> Blame | None:
    loop = scene.running[0]
    if not scene.says("(size|mutated) during iteration") or scene.is_in_library:
        return None
    if not isinstance(loop, ast.For) or step.node is not loop.iter:
        return None
    text = scene.text(loop.iter)
    title = f"The loop adds or removes items of `{text}` while it runs over them"
    edits = scene.rewrite(loop.iter, "list({})")
    return Blame("changed-in-loop", loop, title, f"Loop over a copy: `list({text})`.", edits)


def left_empty(step: Step, scene: Scene) -> Blame | None:
    node = step.node
    if not scene.says(EMPTY):
        return None
    if isinstance(node, ast.Call) and callee(node) == "DataLoader":
        loader = scene.failure.facts.get("loader", {})
        size, samples = loader.get("batch_size") or 0, loader.get("length", 2**63)
        is_it = loader.get("built", {}).get("line") == node.lineno and keyword(node, "drop_last")
        if not (is_it and loader.get("drop_last") and 0 < samples < size):
            return None
        title = f"The loader gives no batch: `drop_last` drops all {samples} samples"
        advice = f"Remove `drop_last=True` here, or use a `batch_size` of at most {samples}."
        edit = scene.code.source(node).remove_keyword(node, "drop_last")
        return Blame("empty", node, title, advice, [edit])
    tests = [test for each in getattr(node, "generators", ()) for test in each.ifs]
    if step.path or not tests or not any(each.get("length") == 0 for each in scene.held(step)):
        return None
    title = f"{scene.name(step)} is empty, since no item passes `{scene.text(tests[0])}`"
    advice = "Compare that test with the items: print a few, and check that there are any."
    return Blame("empty", node, title, advice, is_plain=True)


def padded_only(step: Step, scene: Scene) -> Blame | None:
    """Padding by `limit - len(x)` adds nothing to an `x` that is longer, and leaves it so."""
    node, code = step.node, scene.code
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Sub):
        return None
    size = re.fullmatch(
        r"len\((\w+)\)|(\w+)\.(?:size\(|shape\[)(0|1|-1)[)\]]", ast.unparse(node.right)
    )
    if not size or not scene.says("equal size|sequence of length|inhomogeneous"):
        return None
    name, limit, statement = size[1] or size[2], scene.text(node.left), code.statement(node)
    scope = ast.unparse(code.function(node) or code.module(node))
    # Padding to the batch's longest needs no cut, and `F.pad` by a negative amount cuts.
    fixed = last_name(node.left) or isinstance(node.left, ast.Constant)
    if not fixed or re.search(
        rf":{re.escape(limit)}\]|\bmin\(|{re.escape(limit)} = .*max\(", scope
    ):
        return None
    branch = code.parent[statement]
    is_guarded = (
        isinstance(branch, ast.If) and not branch.orelse and limit in ast.unparse(branch.test)
    )
    is_repeated = getattr(code.parent[node], "op", None).__class__ is ast.Mult
    shown = {limit, str(scene.constant(node.left))} & set(re.findall(r"\d+", scene.message))
    if not (is_guarded or is_repeated or callee(code.parent[node]) == "max"):
        return None
    cut = f"{name} = {name}[{({'1': ':, ', '-1': '..., '}).get(size[3], '')}:{limit}]"
    first = branch if is_guarded and isinstance(branch, ast.If) else statement
    return Blame(
        "padded-only",
        first,
        f"`{name}` is padded to `{limit}` if it is shorter, but never truncated if it is longer",
        f"Cut it to that length first: `{cut}`. To keep all of it, pad each batch to its "
        "longest sample in a `collate_fn` instead.",
        [code.source(node).insert(first, cut)],
        is_sure=bool(shown),
    )


TRAPS = [
    key_of_another_type,
    unseen_in_key,
    popped,
    missing_comma,
    not_for_json,
    changed_in_loop,
    left_empty,
    padded_only,
]
