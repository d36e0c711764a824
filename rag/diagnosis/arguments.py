"""Finds where the user passes what a library's check or message names."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rag.core.source import Source
from rag.evidence.failure import Failure
from rag.results import Location


@dataclass(frozen=True, slots=True)
class Passed:
    """An argument in the user's code."""

    callee: str
    parameter: str
    node: ast.expr
    location: Location | None

    @property
    def code(self) -> str:
        """As it is written, if that is short and has no string, which may be private."""
        written = ast.unparse(self.node)
        is_literal = not any(isinstance(each, ast.Name) for each in ast.walk(self.node))
        if len(written) > 40 or "'" in written or '"' in written:
            return self.parameter
        return f"{self.parameter}={written}" if is_literal else written


def passed_by_keyword(failure: Failure, names: Collection[str]) -> list[Passed]:
    """In the failing statement, or else in the user's files if only one line there passes it."""
    here = failure.facts.get("here", {})
    statement = Source("", here.get("statement", ""))
    in_call = [Passed(*each, failing_place(failure)) for each in _keywords(statement, names)]
    elsewhere = [
        Passed(callee, name, node, place_in(source, node))
        for source in failure.sources.values()
        for callee, name, node in _keywords(source, names)
    ]
    return elsewhere if len(elsewhere) == 1 else in_call


def failing_place(failure: Failure) -> Location | None:
    here = failure.facts.get("here", {})
    return Location(here["file"], here["line"], here["code"]) if here.get("line") else None


def failing_callee(failure: Failure) -> str:
    """What the user's line calls, if the error came from inside that call."""
    here = failure.facts.get("here", {})
    if failure.facts.get("raised_in", "user") == "user":
        return ""
    tree = Source("", here.get("marked") or here.get("statement", "")).tree
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    is_certain = len(calls) == 1 or (calls and here.get("marked"))
    return callee_name(calls[0]) if is_certain else ""


def callee_name(call: ast.Call) -> str:
    match call.func:
        case ast.Attribute(value=ast.Name()):
            return ast.unparse(call.func)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return "the call"


def place_in(source: Source, node: ast.expr) -> Location:
    return Location(source.file, node.lineno, source.line(node.lineno).strip())


def _keywords(source: Source, names: Collection[str]) -> Iterator[tuple[str, str, ast.expr]]:
    for call in ast.walk(source.tree):
        if isinstance(call, ast.Call):
            for each in call.keywords:
                if each.arg and each.arg in names:
                    yield callee_name(call), each.arg, each.value
