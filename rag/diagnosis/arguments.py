"""Finds where the user passes what a library's check or message names."""

import ast
import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from rag.core.changes import change_of
from rag.core.source import Source, Span, callee, calls_in, keyword_of
from rag.evidence.failure import Failure
from rag.results import Change, Location


class Passed(NamedTuple):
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
        Passed(function, name, node, source.location(node.lineno))
        for source in failure.sources.values()
        for function, name, node in _keywords(source, names)
    ]
    return elsewhere if len(elsewhere) == 1 else in_call


def call_named_in(failure: Failure, text: str) -> Location | None:
    """The user's one call of a function that both the text and the library's frames name."""
    inside = (each for each in failure.facts["calls"] if not each.startswith("user."))
    names = set(re.findall(r"\w{4,}", text)) & {name for e in inside for name in e.split(".")[1:]}
    found = [
        source.location(call.lineno)
        for source in failure.sources.values()
        for call in calls_in(source.tree)
        if callee(call) in names
    ]
    return found[0] if len(found) == 1 else None


def with_keyword(failure: Failure, name: str, value: str) -> Change | None:
    """Sets it where the user passes it, or else in the failing call, if that takes it."""
    places = [
        (source, call)
        for source in failure.sources.values()
        for call in calls_in(source.tree)
        if keyword_of(call, name)
    ]
    here = failure.facts.get("here", {})
    below = takewhile(lambda f: not f["is_user"], reversed(failure.facts.get("frames", ())))
    taken: list[str] = next(reversed([each.get("parameters", []) for each in below]), [])
    if name in taken and "span" in here:
        source = failure.sources[here["file"]]
        *_, call = source.around(Span(*here["span"]))
        position = taken.index(name) - ("self" in taken)
        places = [(source, call)] if isinstance(call, ast.Call) and not call.args[position:] else []
    if len(places) != 1:
        return None
    source, call = places[0]
    return change_of(failure.sources, [source.set_keyword(call, name, value)])


def failing_place(failure: Failure) -> Location | None:
    here = failure.facts.get("here", {})
    return Location(here["file"], here["line"], here["code"]) if here.get("line") else None


def failing_callee(failure: Failure) -> str:
    """What the user's line calls, if the error came from inside that call."""
    here = failure.facts.get("here", {})
    if failure.facts.get("raised_in", "user") == "user":
        return ""
    calls = calls_in(Source("", here.get("marked") or here.get("statement", "")).tree)
    is_certain = len(calls) == 1 or (calls and here.get("marked"))
    return callee_name(calls[0]) if is_certain else ""


def callee_name(call: ast.Call) -> str:
    match call.func:
        case ast.Attribute(value=ast.Name()):
            return ast.unparse(call.func)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return "the call"


def _keywords(source: Source, names: Collection[str]) -> Iterator[tuple[str, str, ast.expr]]:
    for call in calls_in(source.tree):
        for each in call.keywords:
            if each.arg and each.arg in names:
                yield callee_name(call), each.arg, each.value
