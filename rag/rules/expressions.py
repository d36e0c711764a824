"""The expressions in notes: Python's syntax over JSON-like facts, with a third value, unknown.

Nothing is executed. A dot reads a key of a mapping, and only the listed functions can be called.
"""

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from packaging.version import Version

Facts = Mapping[str, Any]

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_ALLOWED = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.List, ast.Tuple),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.BinOp, ast.Compare),
    *(ast.Call, ast.IfExp, ast.ListComp, ast.GeneratorExp, ast.comprehension, ast.expr_context),
    *_ARITHMETIC,
    *_COMPARISONS,
)
_LONGEST = 2000
# As wikis and word processors rewrite what was typed.
_STRAIGHT = str.maketrans("“”„‘’\xa0", '"""\'\' ')


class Written(str):
    """Text that stands in the note itself. Whatever is made from it is a plain string again."""

    __slots__ = ()


class UnknownError(Exception):
    """The facts do not say."""


# A fact of another shape than the note expected is as good as a missing one.
_NOT_KNOWN = (UnknownError, LookupError, TypeError, ValueError, ArithmeticError, re.error)


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> ast.expr:
    """Raises SyntaxError for anything outside the language."""
    if len(text) > _LONGEST:
        raise SyntaxError("it is too long")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        tree = ast.parse(text.translate(_STRAIGHT).strip(), mode="eval").body
    for node in ast.walk(tree):
        if not isinstance(node, _ALLOWED):
            raise SyntaxError(f"{type(node).__name__} is not allowed")
        if isinstance(node, ast.Call) and not isinstance(node.func, ast.Name):
            raise SyntaxError("there are functions, but no methods")
        if isinstance(node, ast.comprehension) and not isinstance(node.target, ast.Name):
            raise SyntaxError("`for` takes one name")
        if len(getattr(node, "generators", ())) > 1:
            raise SyntaxError("a comprehension takes one `for`")
    return tree


def did_you_mean(name: str, names: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to add to a mistake, or nothing if no name is near."""
    from difflib import get_close_matches

    near = get_close_matches(name.lower(), list(names), 1, cutoff)
    return f" Did you mean `{near[0]}`?" if near else ""


def evaluate(text: str, facts: Facts) -> Any:
    """None if the value is unknown."""
    try:
        return _value(parse_expression(text), facts)
    except _NOT_KNOWN:
        return None


def _value(node: ast.expr, facts: Facts) -> Any:
    match node:
        case ast.Constant(value=constant):
            return Written(constant) if isinstance(constant, str) else constant
        case ast.Name(id=name):
            return facts[name]
        case ast.Attribute(value=owner, attr=key):
            return _value(owner, facts)[key]
        case ast.Subscript(value=owner, slice=key):
            return _value(owner, facts)[_value(key, facts)]
        case ast.Slice(lower=lower, upper=upper, step=step):
            return slice(*(part and _value(part, facts) for part in (lower, upper, step)))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, facts) for item in items]
        case ast.BoolOp(op=joiner, values=operands):
            return _decided(operands, facts, by=isinstance(joiner, ast.Or))
        case ast.UnaryOp(op=sign, operand=operand):
            value = _value(operand, facts)
            return not value if isinstance(sign, ast.Not) else -value
        case ast.BinOp(left=left, op=symbol, right=right):
            values = _value(left, facts), _value(right, facts)
            # Repeating or formatting a string could fill the memory.
            if not isinstance(symbol, ast.Add) and not all(map(_is_number, values)):
                raise UnknownError
            return _ARITHMETIC[type(symbol)](*values)
        case ast.Compare(left=left, ops=symbols, comparators=rest):
            sides = [_value(side, facts) for side in (left, *rest)]
            return all(map(_compare, symbols, sides, sides[1:]))
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return _value(then if _value(test, facts) else otherwise, facts)
        case ast.Call(func=ast.Name(id="known"), args=[argument]):
            try:
                return _value(argument, facts) is not None
            except _NOT_KNOWN:
                return False
        case ast.Call(func=ast.Name(id=name), args=arguments):
            # Under a key that is no name, so that a note's own names cannot hide a function.
            return facts[f"{name}()"](*(_value(argument, facts) for argument in arguments))
        case ast.ListComp() | ast.GeneratorExp():
            return list(_items(node.elt, node.generators[0], facts))
    raise UnknownError


def _decided(operands: list[ast.expr], facts: Facts, by: bool) -> Any:
    """Kleene's logic: one true operand decides an `or`, whatever else is unknown."""
    value, complete = None, True
    for operand in operands:
        try:
            value = _value(operand, facts)
        except _NOT_KNOWN:
            complete = False
            continue
        if bool(value) == by:
            return value
    if not complete:
        raise UnknownError
    return value


def _items(item: ast.expr, loop: ast.comprehension, facts: Facts) -> Iterator[Any]:
    """Leaves out the items of which the facts do not say."""
    assert isinstance(loop.target, ast.Name)
    for each in _value(loop.iter, facts):
        scope = ChainMap({loop.target.id: each}, facts)  # type: ignore[arg-type]
        try:
            if all(_value(condition, scope) for condition in loop.ifs):
                yield _value(item, scope)
        except _NOT_KNOWN:
            continue


def _compare(symbol: ast.cmpop, left: Any, right: Any) -> bool:
    if isinstance(left, Version) or isinstance(right, Version):
        left, right = Version(str(left)), Version(str(right))
    return bool(_COMPARISONS[type(symbol)](left, right))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)
