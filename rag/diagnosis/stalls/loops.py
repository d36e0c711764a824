"""Loops that cannot end."""

import ast
from collections.abc import Iterator

from rag.core.source import callee
from rag.diagnosis.stalls.scene import Scene, Site, assigned_in, cause, names_in, own_parts
from rag.evidence.stall import RUNNING, SLEEPING
from rag.results import Cause

_DRAINING = ("list", "tuple", "set", "sorted", "sum", "max", "min")
# These go on for as long as what they are given does.
_PASSING_ON = ("enumerate", "iter", "map", "filter", "tqdm", "DataLoader", "chain")


def loop_causes(scene: Scene) -> Iterator[Cause]:
    for waiter in scene.stall.waiters:
        if waiter.role == "Thread" or waiter.role.endswith("worker"):
            continue  # These are often meant to loop until the job ends.
        if waiter.is_still and waiter.state not in (RUNNING, SLEEPING):
            continue
        around = scene.around(waiter)
        for site in around:
            for iterable in _drained(site.node):
                if endless := _endless(scene, iterable, set()):
                    at = endless.location
                    yield cause(
                        "endless-iterable",
                        f"This line reads all of `{site.source.code(iterable)}`, which never ends",
                        "Take a fixed number of items with `itertools.islice(items, count)`, or "
                        "make the iterable stop after one pass over the data.",
                        [f"It never ends: `{at.code}`, in line {at.line} of {at.file}", waiter],
                        site.location,
                    )
                    return
        loops = [each for each in around if isinstance(each.node, ast.While)]
        if loops and isinstance(loop := loops[-1].node, ast.While) and not _yields(loop):
            is_polling = waiter.is_still and waiter.state == SLEEPING
            if is_polling or _is_fixed(loop):
                yield cause(
                    "endless-loop",
                    "This loop waits for a condition that does not change",
                    "Check what should end the loop, and whether that has failed or finished "
                    "already. Give the loop a limit, so that it raises an error instead.",
                    [waiter],
                    loops[-1].location,
                    is_sure=False,
                )
                return


def _drained(node: ast.AST) -> Iterator[ast.expr]:
    """The iterables that this statement reads until they end."""
    if isinstance(node, ast.For):
        if not _may_leave(node) and not _yields(node):
            yield node.iter
    elif not hasattr(node, "body"):
        for part in ast.walk(node):
            if isinstance(part, ast.ListComp | ast.SetComp | ast.DictComp):
                yield part.generators[0].iter
            elif isinstance(part, ast.Call) and callee(part) in _DRAINING:
                yield from part.args[:1]


def _endless(scene: Scene, value: ast.expr, seen: set[str]) -> Site | None:
    """Where the iterable is made endless, following the names that it comes from."""
    if isinstance(value, ast.GeneratorExp):
        return _endless(scene, value.generators[0].iter, seen)
    name = callee(value) or getattr(value, "id", None) or getattr(value, "attr", None)
    if isinstance(value, ast.Call) and name in _PASSING_ON:
        given = [*value.args, *(each.value for each in value.keywords)]
        return next(filter(None, (_endless(scene, each, seen) for each in given)), None)
    if isinstance(value, ast.Call) and name == "cycle":
        return next(each for each in scene.everything() if each.node is value)
    if not name or name in seen:
        return None
    found: list[Site | None] = []
    for site in scene.everything():
        match site.node:
            case ast.Assign(targets=[ast.Name(id=target) | ast.Attribute(attr=target)]):
                if target == name:
                    found.append(_endless(scene, site.node.value, seen | {name}))
            case ast.FunctionDef(name=defined) | ast.ClassDef(name=defined) if defined == name:
                found.append(_endless_body(scene, site, seen | {name}))
            case ast.FunctionDef(args=ast.arguments(args=parameters)):
                for at in (at for at, each in enumerate(parameters) if each.arg == name):
                    for _, call in scene.calls(site.node.name):
                        passed = getattr(call, "args", [])[at : at + 1]
                        fresh = (each for each in passed if getattr(each, "id", None) != name)
                        found += [_endless(scene, each, seen | {name}) for each in fresh]
    # A name with several meanings counts only if each is endless.
    return found[0] if found and all(found) else None


def _endless_body(scene: Scene, definition: Site, seen: set[str]) -> Site | None:
    source, node = definition
    functions = [node]
    if isinstance(node, ast.ClassDef):
        functions = [each for each in node.body if getattr(each, "name", "") == "__iter__"]
    for statement in (each for function in functions for each in getattr(function, "body", [])):
        match statement:
            case ast.While(test=ast.Constant(value=True | 1)):
                if _yields(statement) and not _may_leave(statement):
                    return Site(source, statement)
            case ast.For(iter=inner) if _yields(statement) and not _may_leave(statement):
                return _endless(scene, inner, seen)
            case ast.Return(value=ast.expr() as inner) | ast.Expr(ast.YieldFrom(value=inner)):
                return _endless(scene, inner, seen)
    return None


def _yields(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))


def _may_leave(loop: ast.AST) -> bool:
    ends = (isinstance(n, ast.Return | ast.Raise) or callee(n) == "exit" for n in ast.walk(loop))
    return any(ends) or any(isinstance(each, ast.Break) for each in own_parts(loop))


def _is_fixed(loop: ast.While) -> bool:
    """Its test reads only plain variables, and its body changes none of them."""
    is_plain = not any(isinstance(each, ast.Call | ast.Attribute) for each in ast.walk(loop.test))
    is_comparison = isinstance(loop.test, ast.Compare) and is_plain
    return is_comparison and not names_in(loop.test) & assigned_in(loop) and not _may_leave(loop)
