"""Finds the line of the user's source that builds a torch module or a DataLoader."""

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from rag.core.source import Source, callee, calls_in
from rag.evidence.source_files import Access, read_source

_MAX_STEPS = 12
# Calls that return the module they are given, or a copy or a wrapper of it.
_METHODS = {"to", "cuda", "cpu", "eval", "train", "float", "double", "half", "bfloat16"}
_WRAPPERS = {"DataParallel", "DistributedDataParallel"}
_STACKS = {"TransformerEncoder", "TransformerDecoder"}
_COLLECTIONS = {"ModuleList", "ModuleDict", "OrderedDict"}
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.GeneratorExp)

_Names = tuple[str, ...]


class _Match(NamedTuple):
    source: Source
    scope: ast.AST
    value: ast.expr
    # From the assigned value down to the module.
    rest: _Names


class ConstructionSites:
    """Searches the scopes that the probe named. A notebook's globals may come from any cell."""

    def __init__(self, cells: Mapping[str, str], stack: Sequence[Mapping[str, Any]] = ()) -> None:
        self._cells, self._stack = cells, stack
        self._sources: dict[str, Source | None] = {}
        self._scopes: dict[ast.AST, list[tuple[_Names, ast.expr]]] = {}

    def find(self, kind: str, origins: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
        """The `file`, `line` and `code` that build a module of the class named `kind`.

        It has a `span` too if the very call is known.
        """
        scopes = [list(self._matches(origin)) for origin in origins]
        # `model.fc = ...` in an outer scope replaces what the model's own class built.
        ordered = [match for matches in reversed(scopes) for match in matches if not match.rest]
        ordered += [match for matches in scopes for match in matches]
        found = [
            (source, self._narrow(value, rest, kind, scope, source))
            for source, scope, value, rest in ordered
        ]
        # A mere alias, such as `self.encoder = encoder`, builds nothing.
        found = [pair for pair in found if not isinstance(pair[1], ast.Name | ast.Subscript)]
        found.sort(key=lambda pair: callee(pair[1]) != kind)
        found = found or self._unassigned(kind, origins) or self._inline(kind)
        if not found:
            return None
        source, node = found[0]
        site = asdict(source.location(node.lineno))
        is_exact = callee(node) == kind and _builds_one(source, node)
        return site | {"span": list(source.span(node))} if is_exact else site

    def _unassigned(
        self, kind: str, origins: Sequence[Mapping[str, Any]]
    ) -> list[tuple[Source, ast.expr]]:
        """The only call of its class, for one that is built as an argument: `train(Net())`."""
        files = dict.fromkeys(origin["file"] for origin in origins)
        sources = filter(None, map(self._source, files))
        calls = [(source, call) for source in sources for call in calls_in(source.tree, kind)]
        return [*calls] if len(calls) == 1 else []

    def _inline(self, kind: str) -> list[tuple[Source, ast.expr]]:
        """One that a running line builds and calls at once: `Linear(4, 2)(x)`."""
        found = [
            (source, call.func)
            for frame in self._stack
            if frame.get("node") and (source := self._source(frame["file"]))
            for call in list(source.around(source.span_at(*frame["node"])))[-1:]
            if isinstance(call, ast.Call) and callee(call.func) == kind
        ]
        return found if len(found) == 1 else []

    def _matches(self, origin: Mapping[str, Any]) -> Iterator[_Match]:
        """Assignments to the module or to what holds it, the likeliest first."""
        wanted = (*_names(ast.parse(origin["name"], mode="eval").body), *origin["path"])
        is_global = origin["function"] is None
        for file in dict.fromkeys((origin["file"], *(self._cells if is_global else ()))):
            source = self._source(file)
            scope = _scope(source.tree, origin["function"]) if source else None
            if source is None or scope is None:
                continue
            # One below the failing line has run only if both are in a loop.
            reached = (file == origin["file"] and origin.get("line")) or math.inf
            for target, value in sorted(
                self._assignments(scope), key=lambda pair: pair[1].lineno > reached
            ):
                if target and wanted[: len(target)] == target:
                    yield _Match(source, scope, value, wanted[len(target) :])

    def _narrow(
        self, node: ast.expr, path: _Names, kind: str, scope: ast.AST, source: Source
    ) -> ast.expr:
        """Follows the path into containers, variables and helper functions as far as it goes."""
        start = node
        for _ in range(_MAX_STEPS):
            name = callee(node)
            arguments = node.args if isinstance(node, ast.Call) else []
            helper = _function_named(source.tree, name)
            if isinstance(node, ast.Name):
                given = [v for target, v in self._assignments(scope) if target == (node.id,)]
                if not given:
                    break
                node = given[0]
            elif name in _METHODS and isinstance(node, ast.Call):
                node = getattr(node.func, "value", node)
            elif name == kind and not path:
                return node
            elif name in _COLLECTIONS | _WRAPPERS and arguments:
                node, path = arguments[0], path[1:] if name in _WRAPPERS else path
            elif name in _STACKS and path[:1] == ("layers",) and arguments:
                node, path = arguments[0], path[2:]
            elif path and (member := _member(node, path[0])):
                node, path = member, path[1:]
            elif helper and (returned := _returned(helper)):
                node, scope = returned, helper
            else:
                break
        calls = calls_in(node, kind)
        if not calls and (callee(node) == "Sequential" or isinstance(node, ast.List)):
            calls = calls_in(scope, kind)  # Its layers are gathered in a loop.
        if len(calls) == 1:
            return calls[0]
        return node if isinstance(node, ast.Call) else start

    def _assignments(self, scope: ast.AST) -> list[tuple[_Names, ast.expr]]:
        """Last first, since the last one stands."""
        if scope not in self._scopes:
            self._scopes[scope] = list(_assigned(scope))[::-1]
        return self._scopes[scope]

    def _source(self, file: str) -> Source | None:
        if file not in self._sources:
            self._sources[file] = _parse(file, self._cells.get(file))
        return self._sources[file]


def _parse(file: str, cell: str | None) -> Source | None:
    text = cell or read_source(Path(file), Access())
    return Source(file, text) if text else None


def _builds_one(source: Source, node: ast.expr) -> bool:
    """In a loop it builds others too, which an edit for this one might break."""
    return not any(isinstance(each, _LOOPS) for each in source.around(source.span(node)))


def _assigned(scope: ast.AST) -> Iterator[tuple[_Names, ast.expr]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Tuple):
                    parts = getattr(node.value, "elts", [node.value] * len(target.elts))
                    yield from zip(map(_names, target.elts), parts, strict=False)
                # `model = model.to(device)` builds nothing.
                elif callee(node.value) not in _METHODS or not _names(_receiver(node.value)):
                    yield _names(target), node.value
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
            yield from _assigned(node)


def _receiver(call: ast.expr) -> ast.expr:
    return getattr(getattr(call, "func", None), "value", call)


def _names(node: ast.expr) -> _Names:
    """`self.blocks[0]` as ("self", "blocks", "0"); empty for anything but such a chain."""
    match node:
        case ast.Name(id=name):
            return (name,)
        case ast.Attribute(value=owner, attr=name) if above := _names(owner):
            return (*above, name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)) if above := _names(owner):
            return (*above, str(key))
    return ()


def _member(node: ast.expr, key: str) -> ast.expr | None:
    """The part of a Sequential, a list or a dict that ends up under this key."""
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return next((value for k, value in pairs if getattr(k, "value", None) == key), None)
    if isinstance(node, ast.Call) and callee(node) == "Sequential":
        items = node.args
        if items and callee(items[0]) == "OrderedDict":
            return next((_member(part, key) for part in getattr(items[0], "args", [])), None)
    else:
        items = getattr(node, "elts", [])
    for position, item in enumerate(items):
        match item:
            case ast.Starred():
                break
            case ast.Tuple(elts=[ast.Constant(value=name), value]):
                if name == key:
                    return value
            case _ if str(position) == key:
                return item
    return None


def _functions(tree: ast.AST) -> Iterator[ast.FunctionDef]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.FunctionDef):
            yield node
        if isinstance(node, ast.stmt):
            yield from _functions(node)


def _scope(tree: ast.AST, line: int | None) -> ast.AST | None:
    """The function that starts at this line, decorators included. With no line, the file."""
    starts = {min([f.lineno, *(d.lineno for d in f.decorator_list)]): f for f in _functions(tree)}
    return tree if line is None else starts.get(line)


def _function_named(tree: ast.AST, name: str | None) -> ast.FunctionDef | None:
    return next((function for function in _functions(tree) if function.name == name), None)


def _returned(function: ast.FunctionDef) -> ast.expr | None:
    last = function.body[-1]
    return last.value if isinstance(last, ast.Return) else None
