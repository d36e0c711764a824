"""The type of an expression, and what is plainly wrong in it. What may be right passes."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

from packaging.version import Version

from rag.environment.stack import MODULES
from rag.rules.expressions import did_you_mean
from rag.rules.schema import COMMON_SETTINGS, OPEN_RECORDS
from rag.rules.signatures import declaration, functions

Scope = Mapping[str, Any]

TEXT, NUMBER, LIST, RECORD = "text", "a number", "a list", "a record"
# One type of each kind of value.
_KINDS = {str: TEXT, int: NUMBER, float: NUMBER, bool: NUMBER, list: LIST, dict: RECORD}
_KINDS |= {Version: "a version"}
_PACKAGES = ("python", *(name.replace("-", "_") for name in MODULES))
# How like a known name another must be, where any name is allowed.
_MISSPELT = 0.88

fields_of = cache(get_type_hints)


def alternatives(of: Any) -> list[Any]:
    is_union = get_origin(of) in (Union, UnionType)
    return [each for each in get_args(of) if each is not NoneType] if is_union else [of]


def kinds(of: Any) -> set[str]:
    """What a value of this type may be."""
    found: set[str] = set()
    for each in alternatives(of):
        base = dict if is_typeddict(each) else get_origin(each) or each
        base = str if base is Literal else base
        is_class = isinstance(base, type) and base is not Any
        found |= {kind for one, kind in _KINDS.items() if is_class and issubclass(one, base)} or {
            *_KINDS.values()
        }
    return found


def choices(of: Any) -> list[str]:
    """The few texts that it may be, if it is such a type."""
    parts = alternatives(of)
    is_literal = all(get_origin(each) is Literal for each in parts)
    return [text for each in parts for text in get_args(each)] if is_literal else []


def either(*types: Any) -> Any:
    distinct = list(dict.fromkeys(each for each in types if each is not NoneType))
    return distinct[0] if len(distinct) == 1 else Any


def pattern_mistake(pattern: str) -> str | None:
    if "\b" in pattern:
        return r"`\b` is a backspace here. Write the pattern as r'...'."
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return f"`{pattern[:80]}` is not a valid pattern: {error}."
    return None


class TypeChecker:
    """Collects mistakes. A part that has one gets the type Any, so that it is reported once."""

    def __init__(self) -> None:
        self.mistakes: list[str] = []

    def type_of(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=constant):
                return type(constant)
            case ast.Name(id=name):
                if name in scope:
                    return scope[name]
                return self._wrong(f"`{name}` is not a fact, a blank or a `let` name.", name, scope)
            case ast.Attribute(value=owner, attr=key):
                return self._field(owner, self.type_of(owner, scope), key)
            case ast.Subscript():
                return self._indexed(node, scope)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return _list_of(either(*(self.type_of(item, scope) for item in items)))
            case ast.BoolOp(values=operands):
                return either(*(self.type_of(each, scope) for each in operands))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                self.type_of(operand, scope)
                return bool
            case ast.UnaryOp(operand=operand):
                return self.expect(operand, float, scope)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                first = self.type_of(left, scope)
                second = self.expect(right, first, scope)
                return float if kinds(first) == {NUMBER} else either(first, second)
            case ast.BinOp(left=left, right=right):
                self.expect(left, float, scope)
                self.expect(right, float, scope)
                return float
            case ast.Compare(left=left, ops=symbols, comparators=rest):
                sides = [(side, self.type_of(side, scope)) for side in (left, *rest)]
                for at, symbol in enumerate(symbols):
                    self._compare(*sides[at], symbol, *sides[at + 1])
                return bool
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                self.type_of(test, scope)
                return either(self.type_of(then, scope), self.type_of(otherwise, scope))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._call(name, arguments, scope)
            case ast.ListComp() | ast.GeneratorExp():
                (loop,) = node.generators
                item = _item(self.expect(loop.iter, Iterable, scope))
                inside = {**scope, ast.unparse(loop.target): item}
                for condition in loop.ifs:
                    self.type_of(condition, inside)
                return _list_of(self.type_of(node.elt, inside))
        return Any

    def expect(self, node: ast.expr, wanted: Any, scope: Scope) -> Any:
        found = self.type_of(node, scope)
        if kinds(found) & kinds(wanted):
            return found
        return self._wrong(f"{_is(node, found)}, where {_named(wanted)} is needed.")

    def _wrong(self, mistake: str, name: str = "", names: Iterable[str] = ()) -> Any:
        self.mistakes.append(mistake + did_you_mean(name, names))
        return Any

    def _field(self, owner: ast.expr, of: Any, key: str) -> Any:
        if RECORD not in kinds(of):
            return self._wrong(f"{_is(owner, of)}, so it has no field `{key}`.")
        of = either(*alternatives(of))
        if is_typeddict(of):
            fields, other = fields_of(of), Any
            fields = fields | dict.fromkeys(COMMON_SETTINGS if of in OPEN_RECORDS else (), Any)
        else:
            other = (get_args(of) or [Any])[-1] if get_origin(of) in (dict, Mapping) else Any
            fields = dict.fromkeys(_PACKAGES if other is Version else (), other)
        may_have_others = of in OPEN_RECORDS or not is_typeddict(of)
        if key in fields or (may_have_others and not did_you_mean(key, fields, _MISSPELT)):
            return fields.get(key, other)
        return self._wrong(f"{_quoted(owner)} has no field `{key}`.", key, fields)

    def _indexed(self, node: ast.Subscript, scope: Scope) -> Any:
        of, key = self.expect(node.value, Iterable, scope), node.slice
        if isinstance(key, ast.Slice):
            for part in filter(None, (key.lower, key.upper, key.step)):
                self.expect(part, int, scope)
            return of
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return self._field(node.value, of, key.value)
        if kinds(of) == {RECORD}:
            self.expect(key, str, scope)
            return Any if is_typeddict(of) else self._field(node.value, of, "")
        self.expect(key, Any if RECORD in kinds(of) else int, scope)
        return _item(of)

    def _compare(
        self, left: ast.expr, first: Any, symbol: ast.cmpop, right: ast.expr, second: Any
    ) -> None:
        is_search = isinstance(symbol, ast.In | ast.NotIn)
        if is_search and not kinds(second) & kinds(Iterable):
            self._wrong(f"{_is(right, second)}, so nothing is `in` it.")
        elif Version in (first, second) and not is_search:
            return  # The other side is read as a version.
        elif not kinds(first) & kinds(_item(second) if is_search else second):
            holds = f"{_quoted(right)} holds {_named(_item(second))}"
            self._wrong(f"{_is(left, first)}, but {holds if is_search else _is(right, second)}.")
        elif allowed := choices(first):
            for each in getattr(right, "elts", [] if is_search else [right]):
                if isinstance(each, ast.Constant) and each.value not in allowed:
                    text = str(each.value)
                    self._wrong(f"{_quoted(left)} is never `{text}`.", text, allowed)

    def _call(self, name: str, arguments: list[ast.expr], scope: Scope) -> Any:
        if name not in functions():
            return self._wrong(f"There is no function `{name}`.", name, functions())
        declared = declaration(name)
        try:
            bound = declared.signature.bind(*arguments).arguments
        except TypeError:
            wanted = ", ".join(declared.signature.parameters)
            return self._wrong(f"`{name}({wanted})` cannot take {len(arguments)} argument(s).")
        found = []
        for parameter, given in bound.items():
            for node in given if isinstance(given, tuple) else [given]:
                found.append(self.expect(node, declared.types[parameter], scope))
                is_pattern = parameter == "pattern" and isinstance(node, ast.Constant)
                if is_pattern and (mistake := pattern_mistake(str(node.value))):
                    self._wrong(mistake)
        result = declared.types["return"]
        if isinstance(result, TypeVar):
            return _item(found[0]) if len(found) == 1 else either(*found)
        if get_origin(result) is list and isinstance(get_args(result)[0], TypeVar):
            is_mapping = get_origin(next(iter(declared.types.values()))) is Mapping
            return _list_of((get_args(found[0]) or [Any])[-1] if is_mapping else _item(found[0]))
        return result


def _list_of(item: Any) -> Any:
    return list[item]


def _item(of: Any) -> Any:
    """What a loop over it gives."""
    of = either(*alternatives(of))
    if get_origin(of) is list:
        return get_args(of)[0]
    return str if kinds(of) in ({TEXT}, {RECORD}) else Any


def _named(of: Any) -> str:
    return " or ".join(sorted(kinds(of)))


def _quoted(node: ast.expr) -> str:
    return f"`{ast.unparse(node)[:80]}`"


def _is(node: ast.expr, of: Any) -> str:
    return f"{_quoted(node)} is {_named(of)}"
