"""The `if` or `assert` that raised, its values, and the user's arguments behind them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from .expressions import enclosing, position, resolve, running, within
from .passive import MISSING, Record, entries, is_code
from .stack import LiveFrame
from .values import Values

_MAX_VALUES = 6
_OPPOSITES: dict[type, type] = {
    ast.Eq: ast.NotEq,
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.Is: ast.IsNot,
    ast.In: ast.NotIn,
}
_OPPOSITES.update({second: first for first, second in _OPPOSITES.items()})
# Equal values of these types are often one object, so identity says nothing of their origin.
_SHARED = (type(None), bool, int, float, str)


def requirement(blocks: list[ast.AST]) -> ast.expr | None:
    """What had to be true for the last of these nested statements not to raise."""
    if not blocks:
        return None
    around: list[Any] = blocks[:-1]
    statement = blocks[-1]
    if isinstance(statement, ast.Assert) and not isinstance(statement.test, ast.Constant):
        return statement.test
    if not (isinstance(statement, (ast.Raise, ast.Assert)) and isinstance(around[-1], ast.If)):
        return None
    if statement in around[-1].body:
        return _negated(around[-1].test)
    # After `if`, `elif` and `else`, any of the tests would have done.
    tests = [around.pop().test]
    chain = blocks[-2]
    while isinstance(outer := around.pop(), ast.If) and outer.orelse == [chain]:
        tests.insert(0, outer.test)
        chain = outer
    return ast.BoolOp(ast.Or(), tests) if len(tests) > 1 else tests[0]


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        return ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators)
    if isinstance(test, ast.BoolOp):
        joint = ast.And() if isinstance(test.op, ast.Or) else ast.Or()
        return ast.BoolOp(joint, list(map(_negated, test.values)))
    return ast.UnaryOp(ast.Not(), test)


def guard(frames: list[LiveFrame], values: Values) -> Record | None:
    frame = frames[-1]
    blocks = enclosing(frame)
    needed = requirement(blocks)
    if needed is None:
        return None
    read = dict(_read(needed, frame))
    found: Record = {"requires": ast.unparse(needed), "values": []}
    for name, value in list(read.items())[:_MAX_VALUES]:
        number = {"number": repr(value)} if type(value) is float else {}
        found["values"].append({**values.describe(value, name), **number})
    callers = [at for at, each in enumerate(frames[:-1]) if each.is_user]
    if callers:
        behind = {**_behind(needed, blocks, frame), **read}
        found["arguments"] = list(_concerned(frames[callers[-1] :], behind, values))
    return found


def _read(node: ast.AST, frame: LiveFrame) -> Iterator[tuple[str, Any]]:
    for part, value in within(node, frame):
        if not isinstance(part, (ast.Constant, ast.UnaryOp)):
            yield ast.unparse(part), value


def _behind(needed: ast.expr, blocks: list[ast.AST], frame: LiveFrame) -> dict[str, Any]:
    """The variables in the condition, and those that the function made them from."""
    functions = [block for block in blocks if isinstance(block, ast.FunctionDef)]
    earlier = [
        node
        for function in functions[-1:]
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and node.lineno < frame.line
    ]
    names = _variables(needed)
    for node in sorted(earlier, key=lambda node: -node.lineno):
        if any(names.keys() & _variables(target).keys() for target in node.targets):
            names.update(_variables(node.value))
    found = {name: resolve(node, frame) for name, node in names.items()}
    return {name: v for name, v in found.items() if v is not MISSING and not is_code(v)}


def _variables(node: ast.AST) -> dict[str, ast.AST]:
    named = (each for each in ast.walk(node) if isinstance(each, (ast.Name, ast.Attribute)))
    found: dict[str, ast.AST] = {ast.unparse(each): each for each in named}
    found.pop("self", None)
    return {name: each for name, each in found.items() if name.removeprefix("self.").isidentifier()}


def _concerned(frames: list[LiveFrame], behind: dict[str, Any], values: Values) -> Iterator[Record]:
    """The arguments of the first frame's call that the condition's variables still hold."""
    caller, *below = frames
    call = running(caller)
    if not isinstance(call, ast.Call):
        return
    # Wrappers take `*args`, so the first frame with named parameters is the callee's.
    named = ([name for name in each.parameters if name not in ("self", "cls")] for each in below)
    parameters = next(filter(None, named), [])
    starred = any(isinstance(node, ast.Starred) for node in call.args)
    given = [] if starred else list(zip(parameters, call.args))
    given += [(each.arg, each.value) for each in call.keywords if each.arg]
    for parameter, node in given:
        passed = resolve(node, caller)
        for name, held in behind.items():
            if name.removeprefix("self.") == parameter:
                is_same = _may_be(passed, held)
            else:
                inside = [item for _, item in entries(held, 8)]
                is_same = type(passed) not in _SHARED and any(passed is v for v in (held, *inside))
            if is_same:
                place = position(node)
                value = values.describe(held if passed is MISSING else passed, parameter)
                yield {"parameter": parameter, "file": caller.file, "node": place, "value": value}
                break


def _may_be(passed: Any, held: Any) -> bool:
    """Libraries convert arrays and lists as they pass them on, but not numbers or strings."""
    return type(passed) not in _SHARED or (type(passed) is type(held) and passed == held)
