"""A source file as a flat list of statements, each with the names that it sets and reads."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rag.core.source import Source

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Block = ast.stmt | ast.excepthandler | ast.match_case
_LoopNode = ast.For | ast.AsyncFor | ast.While


@dataclass(frozen=True, eq=False)
class Statement:
    """A compound statement is its header alone."""

    file: str
    line: int
    # Its lines, without comments.
    lines: tuple[str, ...]
    # An attribute is named by its dot, as in ".fc1", whatever it is an attribute of.
    sets: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    function: str | None = None
    owner: str | None = None
    in_loop: bool = False
    returns: bool = False
    # The `with`, loop, condition or `def` that it stands in.
    parent: "Statement | None" = None

    @cached_property
    def text(self) -> str:
        return " ".join(line.strip() for line in self.lines)


def statements_of(source: Source) -> list[Statement]:
    """Empty if this Python cannot parse the file."""
    lines = [_without_comment(line.rstrip("\r\n")) for line in source.lines]
    try:
        return list(_walk(source.tree.body, source.file, lines, None, ()))
    except RecursionError:
        return []


def _without_comment(line: str) -> str:
    code = line.partition("#")[0]
    return code.rstrip() if code.count('"') % 2 == code.count("'") % 2 == 0 else line


def _walk(
    body: Sequence[ast.AST],
    file: str,
    lines: list[str],
    parent: Statement | None,
    around: tuple[ast.AST, ...],
) -> Iterator[Statement]:
    function = next((node for node in reversed(around) if isinstance(node, _Function)), None)
    owner = next((node for node in reversed(around) if isinstance(node, ast.ClassDef)), None)
    inside = around[around.index(function) :] if function else around
    for node in body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        children = list(ast.iter_child_nodes(node))
        nested = [child for child in children if isinstance(child, _Block)]
        header = [child for child in children if not isinstance(child, _Block)]
        statement = parent
        if isinstance(node, ast.stmt):
            parts = [part for each in header for part in ast.walk(each)]
            start = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
            ends = [node.lineno, *(getattr(part, "end_lineno", 0) for part in parts)]
            statement = Statement(
                file,
                start,
                tuple(lines[start - 1 : max(ends) if nested else node.end_lineno]),
                sets=frozenset(_set_by(node, parts)),
                reads=frozenset(_read_by(node, parts)),
                function=getattr(node if isinstance(node, _Function) else function, "name", None),
                owner=owner.name if owner else None,
                in_loop=any(isinstance(each, _LoopNode) for each in inside),
                returns=any(isinstance(each, ast.Return | ast.Yield) for each in (node, *parts)),
                parent=parent,
            )
            yield statement
        if nested:
            yield from _walk(nested, file, lines, statement, (*around, node))


def _set_by(node: ast.stmt, parts: list[ast.AST]) -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        yield node.name
    for part in parts:
        if isinstance(part, ast.arg) and isinstance(node, _Function):
            yield part.arg
        elif isinstance(part, ast.alias):
            yield part.asname or part.name
        elif isinstance(getattr(part, "ctx", None), ast.Store):
            yield from _changed(part)
    # As in `losses.append(loss)` or `x.relu_()`.
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield from _changed(getattr(node.value.func, "value", node))


def _changed(target: ast.AST) -> Iterator[str]:
    if isinstance(target, ast.Name) and target.id != "self":
        yield target.id
    elif isinstance(target, ast.Attribute):
        yield f".{target.attr}"
    if isinstance(target, ast.Attribute | ast.Subscript):
        yield from _changed(target.value)


def _read_by(node: ast.stmt, parts: list[ast.AST]) -> Iterator[str]:
    for part in parts:
        if isinstance(node, ast.AugAssign) or isinstance(getattr(part, "ctx", None), ast.Load):
            if isinstance(part, ast.Name) and part.id != "self":
                yield part.id
            elif isinstance(part, ast.Attribute):
                yield f".{part.attr}"
