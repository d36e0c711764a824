"""A stalled job beside its source."""

import ast
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rag.core.changes import change_of
from rag.core.source import Source, callee, names_in
from rag.evidence.stall import Stall, Waiter
from rag.results import Cause, Change, Edit, Location

LOOPS = (ast.For, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class WaitSite(NamedTuple):
    source: Source
    node: ast.stmt | ast.expr

    @property
    def location(self) -> Location:
        return self.source.location(self.node.lineno)

    def holds(self, waiter: Waiter) -> bool:
        return any(map(self.spans, waiter.places))

    def spans(self, place: Location | None) -> bool:
        lines = range(self.node.lineno, (self.node.end_lineno or 0) + 1)
        return place is not None and place.file == self.source.file and place.line in lines


@dataclass(frozen=True)
class StallScene:
    stall: Stall
    sources: Mapping[str, Source]

    def around(self, waiter: Waiter) -> list[WaitSite]:
        """The statements that it is inside, through all its calls, outermost first."""
        return [
            WaitSite(source, node)
            for place in waiter.places
            if (source := self.sources.get(place.file))
            for node in _in_function(source.statements_at(place.line))
        ]

    def innermost_loop(self, waiter: Waiter) -> WaitSite | None:
        return next((x for x in reversed(self.around(waiter)) if isinstance(x.node, LOOPS)), None)

    def everything(self) -> Iterator[WaitSite]:
        for source in self.sources.values():
            for node in ast.walk(source.tree):
                if isinstance(node, ast.stmt | ast.expr):
                    yield WaitSite(source, node)

    def calls(self, *names: str) -> list[WaitSite]:
        return [each for each in self.everything() if callee(each.node) in names]

    def reached_by(self, *nodes: ast.AST) -> set[str]:
        """The names that they call, also through the user's own functions."""
        found: set[str] = set()
        pending = list(nodes)
        while pending:
            names = {name for part in ast.walk(pending.pop()) if (name := callee(part))} - found
            found |= names
            pending += [each for name in names for each in self._functions.get(name, ())]
        return found

    def change(self, *edits: Edit | None) -> Change | None:
        return change_of(self.sources, edits)

    @cached_property
    def _functions(self) -> dict[str, list[ast.FunctionDef]]:
        found: dict[str, list[ast.FunctionDef]] = {}
        for _, node in self.everything():
            if isinstance(node, ast.FunctionDef):
                found.setdefault(node.name, []).append(node)
        return found


def cause(
    key: str,
    title: str,
    advice: str,
    location: Location | None,
    *evidence: str,
    is_sure: bool = True,
    change: Change | None = None,
    check: str = "If this is only slow, the job goes on by itself.",
) -> Cause:
    """Who waits where is no part of the evidence, since the answer shows it anyway."""
    return Cause(
        key=f"stall/{key}",
        title=title,
        advice=advice,
        confidence="high" if is_sure else "low",
        evidence=list(evidence),
        check=None if is_sure else check,
        location=location,
        change=change,
    )


def text_of(source: Source, statements: Sequence[ast.stmt]) -> str:
    """The same lines, without their indent."""
    lines = range(statements[0].lineno, (statements[-1].end_lineno or 0) + 1)
    return textwrap.dedent("\n".join(map(source.line, lines)))


def siblings(site: WaitSite) -> list[ast.stmt]:
    """The block that a statement is in."""
    blocks = (
        getattr(node, name, None)
        for node in site.source.statements()
        for name in ("body", "orelse", "finalbody")
    )
    return next((each for each in blocks if isinstance(each, list) and site.node in each), [])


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


def _in_function(around: list[ast.stmt]) -> list[ast.stmt]:
    scopes = [at for at, node in enumerate(around) if isinstance(node, _SCOPES)]
    return around[max(scopes, default=0) :]
