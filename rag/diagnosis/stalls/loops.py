"""Loops that cannot end."""

import ast
from collections.abc import Iterator
from pathlib import Path

from rag.core.source import callee, calls_in, names_in, parameters
from rag.diagnosis.stalls.scene import StallScene, WaitSite, assigned_in, cause, own_parts
from rag.evidence.stall import BLOCKED, IDLE, RUNNING, SLEEPING, Waiter
from rag.results import Cause

_DRAINING = ("list", "tuple", "set", "sorted", "sum", "max", "min")
# These go on for as long as what they are given does.
_PASSING_ON = ("enumerate", "iter", "map", "filter", "tqdm", "DataLoader", "chain")
_DRAWS = {"choice", "randint", "randrange", "random", "rand", "sample", "integers", "multinomial"}
_LIMIT = "Give the loop a limit, so that it raises an error when it gets nowhere."


def loop_causes(scene: StallScene) -> Iterator[Cause]:
    for waiter in scene.stall.waiters:
        if waiter.is_still and waiter.state not in (RUNNING, SLEEPING, BLOCKED):
            continue
        # Threads and workers are often meant to read or poll until the job ends.
        is_main = waiter.role != "Thread" and not waiter.role.endswith("worker")
        found = _endless_reading(scene, waiter) if is_main else None
        if found := found or _endless_while(scene, waiter, is_main):
            yield found
            return


def _endless_reading(scene: StallScene, waiter: Waiter) -> Cause | None:
    for site in scene.around(waiter):
        for iterable in _drained(site.node):
            if endless := _endless(scene, iterable, set()):
                at = endless.location
                advice = "or make the iterable stop after one pass over the data."
                if isinstance(endless.node, ast.FunctionDef) and endless.node.name == "__getitem__":
                    advice = (
                        "or raise `IndexError` in `__getitem__` for an index past the end. A plain "
                        "loop over a dataset stops only at that error, and ignores `__len__`."
                    )
                return cause(
                    "endless-iterable",
                    f"This line reads all of `{site.source.code(iterable)}`, which never ends",
                    f"Take a fixed number of items with `itertools.islice(items, count)`, {advice}",
                    site.location,
                    f"Nothing ends it: `{at.code}`, in {Path(at.file).name}:{at.line}",
                )
    return None


def _endless_while(scene: StallScene, waiter: Waiter, is_main: bool) -> Cause | None:
    whiles = (each for each in reversed(scene.around(waiter)) if isinstance(each.node, ast.While))
    site = next((each for each in whiles if each.spans(waiter.lasting)), None)
    if not site or not isinstance(loop := site.node, ast.While):
        return None
    skip = _skips_update(loop)
    is_spinning = waiter.is_still and "(" not in waiter.places[-1].code
    if skip and is_spinning and waiter.places[-1].line <= skip[0].lineno and not _draws(loop):
        return cause(
            "endless-loop",
            "This `continue` skips the step that moves the loop on, so it never ends",
            f"Update what `{site.source.code(loop.test)}` reads before the `continue` too.",
            WaitSite(site.source, skip[0]).location,
            change=scene.change(site.source.insert(skip[0], site.source.code(skip[1]))),
        )
    others = [each for each in scene.stall.waiters if each is not waiter and each.state != IDLE]
    can_change = scene.stall.unanswered or any(
        not each.is_still or each.state in (RUNNING, SLEEPING) for each in others
    )
    if _yields(loop):
        return None
    if (is_main or waiter.role != "Thread") and waiter.places[1:] and _only_retries(loop):
        title = "This loop tries again without a limit, and has not succeeded"
        advice = "Look for an input for which no try can succeed, and handle it before the loop."
    elif is_main and not can_change and waiter.is_still and waiter.state == SLEEPING:
        title = "This loop waits for something that no other part of the job is doing"
        advice = "Check whether what should end the loop has failed, or has finished already."
    elif is_main and not can_change and _is_fixed(loop):
        title = "Nothing in this loop changes its condition"
        advice = f"Update what `{site.source.code(loop.test)}` reads inside the loop."
    else:
        return None
    return cause("endless-loop", title, f"{advice} {_LIMIT}", site.location, is_sure=False)


def _skips_update(loop: ast.While) -> tuple[ast.Continue, ast.AugAssign] | None:
    """A `continue`, and the only update of the loop's counter, which comes after it."""
    tested = names_in(loop.test)
    updates = [each for each in loop.body if assigned_in(each) & tested]
    skips = [each for each in own_parts(loop) if isinstance(each, ast.Continue)]
    match updates, skips:
        case [ast.AugAssign() as update], [skip] if skip.lineno < update.lineno:
            return skip, update
    return None


def _draws(loop: ast.While) -> bool:
    """Whether each round gets a new value, so that a skip is meant to try again."""
    return bool(calls_in(loop, *_DRAWS, "next", "get", "pop", "read"))


def _only_retries(loop: ast.While) -> bool:
    """It draws at random or catches errors, and keeps no count of its tries or its time."""
    parts = list(ast.walk(loop))
    retries = any(isinstance(each, ast.Try) or callee(each) in _DRAWS for each in parts)
    counts = any(isinstance(each, ast.AugAssign | ast.For) for each in parts)
    return retries and not counts and not calls_in(loop, "time", "monotonic", "backward")


def _drained(node: ast.AST) -> Iterator[ast.expr]:
    """The iterables that this statement reads until they end."""
    if isinstance(node, ast.For):
        if not may_leave(node) and not _yields(node):
            yield node.iter
    elif not hasattr(node, "body"):
        for part in ast.walk(node):
            if isinstance(part, ast.ListComp | ast.SetComp | ast.DictComp):
                yield part.generators[0].iter
            elif isinstance(part, ast.Call) and callee(part) in _DRAINING:
                for each in part.args[:1]:
                    yield each.generators[0].iter if isinstance(each, ast.GeneratorExp) else each


def _endless(scene: StallScene, value: ast.expr, seen: set[str]) -> WaitSite | None:
    """Where the iterable is made endless, following the names that it comes from."""
    if isinstance(value, ast.GeneratorExp):
        return _endless(scene, value.generators[0].iter, seen)
    name = callee(value) or getattr(value, "id", None) or getattr(value, "attr", None)
    if isinstance(value, ast.Call) and name in _PASSING_ON:
        given = [*value.args, *(each.value for each in value.keywords)]
        seen = seen | {"__getitem__"} if name == "DataLoader" else seen  # which reads `__len__`
        return next(filter(None, (_endless(scene, each, seen) for each in given)), None)
    if isinstance(value, ast.Call) and name == "zip":
        parts = [_endless(scene, each, seen) for each in value.args]
        return parts[0] if parts and all(parts) else None
    if isinstance(value, ast.Call) and name == "cycle":
        return next(each for each in scene.everything() if each.node is value)
    if not name or name in seen:
        return None
    found = [
        _endless(scene, each, seen | {name})
        for each in _values_of(scene, name)
        if getattr(each, "id", None) != name
    ]
    for site in scene.everything():
        if isinstance(site.node, ast.FunctionDef | ast.ClassDef) and site.node.name == name:
            found.append(_endless_body(scene, site, seen | {name}))
    # A name with several meanings counts only if each is endless.
    return found[0] if found and all(found) else None


def _values_of(scene: StallScene, name: str) -> Iterator[ast.expr]:
    """What is assigned to the name, or passed to a parameter of that name."""
    for _, node in scene.everything():
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                pairs = zip(targets, values, strict=False)
                yield from (value for target, value in pairs if name in names_in(target))
            case ast.Assign(targets=[ast.Name(id=target) | ast.Attribute(attr=target)]):
                yield from [node.value] if target == name else []
            case ast.FunctionDef() if name in (names := parameters(node)):
                for _, call in scene.calls(node.name):
                    assert isinstance(call, ast.Call)
                    yield from call.args[names.index(name) :][:1]
                    yield from (each.value for each in call.keywords if each.arg == name)


def _endless_body(scene: StallScene, definition: WaitSite, seen: set[str]) -> WaitSite | None:
    source, node = definition
    functions = [node]
    if isinstance(node, ast.ClassDef):
        methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        if (getter := methods.get("__getitem__")) and "__iter__" not in methods:
            is_endless = "__getitem__" not in seen and _takes_any_index(getter)
            return WaitSite(source, getter) if is_endless else None
        functions = [methods["__iter__"]] if "__iter__" in methods else []
    for statement in (each for function in functions for each in getattr(function, "body", [])):
        match statement:
            case ast.While(test=ast.Constant(value=True | 1)):
                if _yields(statement) and not may_leave(statement):
                    return WaitSite(source, statement)
            case ast.For(iter=inner) if _yields(statement) and not may_leave(statement):
                return _endless(scene, inner, seen)
            case ast.Return(value=ast.expr() as inner) | ast.Expr(ast.YieldFrom(value=inner)):
                return _endless(scene, inner, seen)
    return None


def _takes_any_index(getter: ast.FunctionDef) -> bool:
    """It raises nothing, and uses its index only as a remainder, as a seed, or not at all."""
    index, parts = getter.args.args[-1].arg, list(ast.walk(getter))
    harmless = (
        each
        for each in parts
        if isinstance(getattr(each, "op", None), ast.Mod) or "seed" in (callee(each) or "")
    )
    covered = {part for each in harmless for part in ast.walk(each)}
    uses = (each for each in parts if isinstance(each, ast.Name) and each.id == index)
    return covered.issuperset(uses) and not any(isinstance(each, ast.Raise) for each in parts)


def _yields(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))


def may_leave(loop: ast.AST) -> bool:
    ends = (isinstance(n, ast.Return | ast.Raise) or callee(n) == "exit" for n in ast.walk(loop))
    return any(ends) or any(isinstance(each, ast.Break) for each in own_parts(loop))


def _is_fixed(loop: ast.While) -> bool:
    """Its test reads only plain variables, and its body changes none of them."""
    is_plain = not any(isinstance(each, ast.Call | ast.Attribute) for each in ast.walk(loop.test))
    is_comparison = isinstance(loop.test, ast.Compare) and is_plain
    return is_comparison and not names_in(loop.test) & assigned_in(loop) and not may_leave(loop)
