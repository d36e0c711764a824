"""A stalled job beside its source."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rag.core.source import Source, callee
from rag.evidence.stall import Stall, Waiter
from rag.results import Cause, Change, Location

LOOPS = (ast.For, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Site(NamedTuple):
    source: Source
    node: ast.stmt | ast.expr

    @property
    def location(self) -> Location:
        line = self.node.lineno
        return Location(self.source.file, line, self.source.line(line).strip())

    def holds(self, waiter: Waiter) -> bool:
        lines = range(self.node.lineno, (self.node.end_lineno or 0) + 1)
        return any(each.file == self.source.file and each.line in lines for each in waiter.places)


@dataclass(frozen=True, slots=True)
class Scene:
    stall: Stall
    sources: Mapping[str, Source]

    def around(self, waiter: Waiter) -> list[Site]:
        """The statements that it is inside, through all its calls, outermost first."""
        return [
            Site(source, node)
            for place in waiter.places
            if (source := self.sources.get(place.file))
            for node in _enclosing(source.tree, place.line)
        ]

    def everything(self) -> Iterator[Site]:
        for source in self.sources.values():
            for node in ast.walk(source.tree):
                if isinstance(node, ast.stmt | ast.expr):
                    yield Site(source, node)

    def calls(self, *names: str) -> list[Site]:
        return [each for each in self.everything() if callee(each.node) in names]


def cause(
    key: str,
    title: str,
    advice: str,
    seen: Iterable[object],
    location: Location | None,
    is_sure: bool = True,
    change: Change | None = None,
) -> Cause:
    return Cause(
        key=f"stall/{key}",
        title=title,
        advice=advice,
        confidence="high" if is_sure else "low",
        evidence=list(map(str, seen))[:3],
        location=location,
        change=change,
    )


def names_in(*nodes: ast.AST) -> set[str]:
    """Variables and attributes alike."""
    parts = (part for node in nodes for part in ast.walk(node))
    named = (part for part in parts if isinstance(part, ast.Name | ast.Attribute))
    return {part.id if isinstance(part, ast.Name) else part.attr for part in named}


def assigned_in(*nodes: ast.AST) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    stored = (part for part in parts if isinstance(getattr(part, "ctx", None), ast.Store))
    return names_in(*stored) - {"self"}


def own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """What is inside a loop, but not inside a loop or function of its own."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, LOOPS + _SCOPES):
            yield from own_parts(child)


def _enclosing(tree: ast.Module, line: int) -> list[ast.stmt]:
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    scopes = [at for at, node in enumerate(around) if isinstance(node, _SCOPES)]
    return around[max(scopes, default=0) :]
