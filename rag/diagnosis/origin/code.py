"""The user's files as one program: where each name is bound, filled and called."""

import ast
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from rag.core.source import Node, Source, callee, keyword_of
from rag.results import Location

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Loop = ast.For | ast.While
_Scope = Function | Comprehension | ast.ClassDef | ast.Module
_ADDERS = {"append", "add", "insert", "extend", "update", "setdefault"}


class TangledSourceError(Exception):
    """The look-ups in the code have used up `Code.work_left`."""


class Code:
    """Built in one pass, so that each later question is a look-up."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = {source.tree: source for source in sources}
        self.parent: dict[ast.AST, ast.AST] = {}
        self.bound: dict[tuple[ast.AST, str], list[Node]] = defaultdict(list)
        self.read: dict[str, list[ast.Name | ast.Attribute]] = defaultdict(list)
        # `x.name = ...`, by the name.
        self.stored: dict[str, list[ast.Attribute]] = defaultdict(list)
        # `name[...] = ...` and `name.append(...)`, by the name.
        self.filled: dict[str, list[ast.Subscript | ast.Call]] = defaultdict(list)
        self.calls: dict[str | None, list[ast.Call]] = defaultdict(list)
        self._globals: set[tuple[ast.AST, str]] = set()
        self._reaching: dict[tuple[Node, str], list[Node]] = {}
        self.work_left = math.inf
        for tree in self._sources:
            nodes: list[ast.AST] = [tree]
            for node in nodes:
                for child in ast.iter_child_nodes(node):
                    if not isinstance(child, ast.expr_context):
                        self.parent[child] = node
                        nodes.append(child)
                self._index(node)
        for bindings in self.bound.values():
            bindings.sort(key=start)

    def spend(self, work: int) -> None:
        """Raises only once, so that whoever catches it can still describe what was found."""
        self.work_left -= work
        if self.work_left < 0 <= self.work_left + work:
            raise TangledSourceError

    def _index(self, node: ast.AST) -> None:
        name: str | None = None
        match node:
            case ast.Global(names=names):
                self._globals |= {(self.scope(node), each) for each in names}
            case ast.Name(ctx=ast.Store()) | ast.arg():
                name = last_name(node)
            case ast.FunctionDef() | ast.ClassDef():
                name = node.name
            case ast.alias():
                name = node.asname or node.name.partition(".")[0]
            case ast.Attribute(ctx=ast.Store()):
                self.stored[node.attr].append(node)
            case ast.Name() | ast.Attribute():
                self.read[last_name(node)].append(node)
            case ast.Subscript(ctx=ast.Store()):
                self.filled[last_name(node)].append(node)
            case ast.Call():
                self.calls[callee(node)].append(node)
                if isinstance(node.func, ast.Attribute) and node.func.attr in _ADDERS:
                    self.filled[last_name(node.func.value)].append(node)
        if name and isinstance(node, Node):
            scope = self.scope(node)
            self.bound[self.module(node) if (scope, name) in self._globals else scope, name].append(
                node
            )

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        self.spend(1)
        while node in self.parent:
            node = self.parent[node]
            yield node

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """What holds the node inside its own function, innermost first."""
        for each in self.above(node):
            if isinstance(each, Function | ast.ClassDef):
                return
            yield each

    def scope(self, node: ast.AST) -> ast.AST:
        return next((each for each in self.above(node) if isinstance(each, _Scope)), node)

    def function(self, node: ast.AST) -> Function | None:
        return next((each for each in self.above(node) if isinstance(each, Function)), None)

    def owner(self, node: ast.AST) -> ast.ClassDef | None:
        return next((each for each in self.above(node) if isinstance(each, ast.ClassDef)), None)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.above(node)) if isinstance(each, ast.stmt))

    def loops(self, node: ast.AST) -> set[ast.AST]:
        """The loops that repeat the node."""
        chain = [node, *self.around(node)]
        return {n for n in chain[1:] if isinstance(n, Loop) and vars(n).get("iter") not in chain}

    def module(self, node: ast.AST) -> ast.Module:
        return next(each for each in (node, *self.above(node)) if isinstance(each, ast.Module))

    def modules(self, name: str) -> list[ast.Module]:
        """The files that an import of this dotted name may mean."""
        parts = tuple(name.split("."))
        return [
            tree
            for tree, source in self._sources.items()
            if (path := Path(source.file).with_suffix(""))
            and (path.parent if path.name == "__init__" else path).parts[-len(parts) :] == parts
        ]

    def source(self, node: ast.AST) -> Source:
        return self._sources[self.module(node)]

    def location(self, node: Node) -> Location:
        return self.source(node).location(node.lineno)

    def bindings(self, use: ast.AST, name: str) -> list[Node]:
        """Every binding of the name in the scope that `use` reads it from."""
        scopes = [each for each in self.above(use) if isinstance(each, _Scope)]
        visible = [*scopes[:1], *(s for s in scopes[1:] if not isinstance(s, ast.ClassDef))]
        found = next((self.bound[s, name] for s in visible if self.bound.get((s, name))), [])
        # A notebook's cells share their globals, and so may `import *`.
        return found or [n for tree in self._sources for n in self.bound.get((tree, name), ())]

    def reaching(self, use: Node, name: str) -> list[Node]:
        """The bindings whose value `use` may see, the nearest first."""
        if (use, name) not in self._reaching:
            self._reaching[use, name] = self._find_reaching(use, name)
        self.spend(len(self._reaching[use, name]))
        return self._reaching[use, name]

    def _find_reaching(self, use: Node, name: str) -> list[Node]:
        found: list[Node] = []
        holders, loops = set(self.above(use)), self.loops(use)
        home, own = self._home(use), self.statement(use)
        every = self.bindings(use, name)[::-1]
        for binding in every:
            statement = self.statement(binding)
            if isinstance(self.scope(binding), Comprehension):
                return [binding]
            is_here = self._home(binding) is home
            is_own = statement is own and not isinstance(binding, ast.arg)
            if is_here and (is_own or start(binding) > start(use)):
                continue
            if is_here and self._is_other_branch(statement, holders):
                continue
            found.append(binding)
            is_certain = not isinstance(statement, ast.For) or statement in holders
            if is_here and is_certain and self.parent[statement] in holders:
                loops -= self.loops(binding) | {statement}
                break
        again = [each for each in every if loops & self.loops(each)] if loops else []
        return list(dict.fromkeys([*found, *again]))

    def _home(self, node: ast.AST) -> ast.AST:
        return next(each for each in self.above(node) if isinstance(each, Function | ast.Module))

    def _is_other_branch(self, statement: ast.stmt, holders: set[ast.AST]) -> bool:
        branch = self.parent[statement]
        return (
            isinstance(branch, ast.If)
            and statement in branch.body
            and not holders.isdisjoint(branch.orelse)
        )

    def family(self, owner: ast.ClassDef) -> list[ast.ClassDef]:
        """The class, then those of the user's that it inherits from."""
        found = [owner]
        for each in found:
            for name in map(last_name, each.bases):
                bases = (n for tree in self._sources for n in self.bound.get((tree, name), ()))
                found += (n for n in bases if isinstance(n, ast.ClassDef) and n not in found)
        return found

    def members(self, owner: ast.ClassDef, name: str) -> list[Node]:
        """Where an instance gets this attribute: from `self.name = ...`, then from its class."""
        family = self.family(owner)
        own = [n for n in self.stored.get(name, ()) if is_self(n.value) and self.owner(n) in family]
        shared = next(filter(None, (self.bound.get((each, name)) for each in family)), [])
        return [*own, *shared]


def start(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset


def is_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"


def last_name(node: ast.AST) -> str:
    """`rows` for `rows`, `self.rows` and `self.rows[0]`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
            return name
        case ast.Subscript(value=value):
            return last_name(value)
    return ""


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    given = keyword_of(call, name)
    return given.value if given else None


def exits(function: Function) -> list[ast.Return | ast.Yield]:
    nodes: list[ast.AST] = list(ast.iter_child_nodes(function))
    for node in nodes:
        if not isinstance(node, Function | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return [node for node in nodes if isinstance(node, ast.Return | ast.Yield)]
