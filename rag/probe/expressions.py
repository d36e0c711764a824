"""Finds a frame's failing expression, and the values in it, without evaluating user code."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from .passive import MISSING, Record, attribute, container, entries, is_a, is_code, is_tensor
from .stack import LiveFrame
from .tensors import plain, read
from .values import Values

_MAX_OPERANDS = 16
_MAX_SEARCHED = 10_000
_TENSOR_PROPERTIES = ("shape", "ndim", "dtype", "device", "requires_grad", "T", "data")
_NUMBERED = ("torch.nn.Sequential", "torch.nn.ModuleList")


def operands(frame: LiveFrame, values: Values) -> list[Record]:
    """The values in the expression that failed. Before Python 3.11, in its whole statement."""
    node = running(frame)
    # A failed unpacking is marked at its targets, which still hold their old values.
    if node is None or (isinstance(node, (ast.Tuple, ast.List)) and type(node.ctx) is ast.Store):
        return line_values(frame, values)
    return _described(node, frame, values)


def within(expression: ast.AST, frame: LiveFrame) -> Iterator[tuple[ast.AST, Any]]:
    """The largest parts of an expression whose values can be read."""
    holder = ast.Expr(expression)  # type: ignore[arg-type]
    return ((part, value) for part, value, _, _ in _inside(holder, frame))


def line_values(frame: LiveFrame, values: Values) -> list[Record]:
    statements = [node for node in enclosing(frame) if isinstance(node, ast.stmt)]
    return _described(statements[-1], frame, values) if statements else []


def enclosing(frame: LiveFrame) -> list[ast.AST]:
    return blocks_at(frame.tree, frame.line)


def blocks_at(node: ast.AST | None, line: int) -> list[ast.AST]:
    """The statements and handlers around a line, outermost first."""
    found: list[ast.AST] = []
    while node is not None:
        found.append(node)
        node = next((c for c in ast.iter_child_nodes(node) if _holds(c, line)), None)
    return found


def _holds(node: Any, line: int) -> bool:
    if type(node).__name__ == "match_case":  # It has no position of its own.
        return any(_holds(statement, line) for statement in node.body)
    is_block = isinstance(node, (ast.stmt, ast.ExceptHandler))
    return is_block and bool(node.lineno <= line <= node.end_lineno)


def running(frame: LiveFrame) -> ast.AST | None:
    if not hasattr(frame.code, "co_positions") or frame.tree is None:
        return None
    span = next(itertools.islice(frame.code.co_positions(), frame.instruction // 2, None))
    for node in _on_line(frame.tree, frame.line):
        parts = (n.value if isinstance(n, ast.keyword) else n for n in ast.iter_child_nodes(node))
        if _covers(node, span) and not any(_covers(part, span) for part in parts):
            return node
    return None


def position(node: Any) -> list[int]:
    return [node.lineno, node.col_offset, node.end_lineno, node.end_col_offset]


def _on_line(node: ast.AST, line: int) -> Iterator[ast.AST]:
    """The nodes of every statement that holds the line, outermost first."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt) or _holds(child, line):
            yield child
            yield from _on_line(child, line)


def _covers(node: ast.AST, span: tuple[Any, ...]) -> bool:
    """A method call that spans lines is reported from its name on, so only the end is sure."""
    return (
        isinstance(node, ast.expr)
        and (node.end_lineno, node.end_col_offset) == (span[1], span[3])
        and (node.lineno, node.col_offset) <= (span[0], span[2])
    )


def _described(node: ast.AST, frame: LiveFrame, values: Values) -> list[Record]:
    found = []
    for part, value, direct, keyword in itertools.islice(_inside(node, frame), _MAX_OPERANDS):
        record = {**values.describe(value, ast.unparse(part)), "direct": direct}
        found.append({**record, "keyword": keyword} if keyword else record)
    return found


def _inside(
    node: ast.AST, frame: LiveFrame, direct: bool = True
) -> Iterator[tuple[ast.AST, Any, bool, str | None]]:
    for part, keyword in _parts(node, frame):
        value = resolve(part, frame)
        if value is MISSING:
            is_display = isinstance(part, (ast.List, ast.Tuple, ast.Starred))
            is_whole = isinstance(node, ast.stmt) and not isinstance(node, ast.AugAssign)
            yield from _inside(part, frame, direct and (is_display or is_whole))
        # A literal string or number would be its own name, and so be recorded.
        elif not is_code(value) and (type(value) in (int, bool) or _is_named(part)):
            yield part, value, direct, keyword


def _is_named(node: ast.AST) -> bool:
    return isinstance(node, (ast.Name, ast.Attribute, ast.Subscript, ast.Call))


def _parts(node: ast.AST, frame: LiveFrame) -> list[tuple[ast.AST, str | None]]:
    """What an operation works on, in reading order, with each argument's keyword."""
    parts: list[ast.AST]
    if isinstance(node, ast.Call):
        callee = node.func
        target = resolve(callee, frame)
        if isinstance(callee, ast.Attribute) and (target is MISSING or is_code(target)):
            callee = callee.value
        named = [(argument.value, argument.arg) for argument in node.keywords]
        return [(callee, None), *((argument, None) for argument in node.args), *named]
    if isinstance(node, ast.Assign):
        parts = [target for target in node.targets if isinstance(target, ast.Subscript)]
        parts.append(node.value)
    elif isinstance(node, ast.AnnAssign):
        parts = [node.value] if node.value else []
    elif isinstance(node, ast.For):
        parts = [node.iter]
    elif isinstance(node, ast.With):
        parts = [item.context_expr for item in node.items]
    else:
        kinds = (ast.expr, ast.comprehension)
        parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, kinds)]
    return [(part, None) for part in parts]


def resolve(node: ast.AST, frame: LiveFrame) -> Any:
    """The value of a name, a literal, an attribute chain or a subscript; otherwise MISSING."""
    try:
        return _resolve(node, frame)
    except Exception:  # Such as an index out of range, which may be the failure itself.
        return MISSING


def _resolve(node: ast.AST, frame: LiveFrame) -> Any:
    if isinstance(node, ast.Name):
        return frame.lookup(node.id)
    if isinstance(node, (ast.Constant, ast.UnaryOp)):
        return ast.literal_eval(node)
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, frame)
        if node.attr in _TENSOR_PROPERTIES and (plain(owner) or _is_array(owner)):
            return getattr(owner, node.attr)
        return MISSING if owner is MISSING else attribute(owner, node.attr)
    if isinstance(node, ast.Subscript):
        return _item(_resolve(node.value, frame), _index(node.slice, frame))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        owner = _resolve(node.func.value, frame) if node.func.attr == "size" else None
        if is_tensor(owner) and not node.keywords:
            return read(owner, "size")(*(_index(argument, frame) for argument in node.args))
    return MISSING


def _index(node: ast.AST | None, frame: LiveFrame) -> Any:
    if isinstance(node, ast.Tuple):
        return tuple(_index(part, frame) for part in node.elts)
    if isinstance(node, ast.Slice):
        return slice(*(_index(part, frame) for part in (node.lower, node.upper, node.step)))
    value = None if node is None else _resolve(node, frame)
    if value is None or value is Ellipsis or type(value) in (int, str):
        return value
    raise LookupError("not a constant index")


def _item(owner: Any, index: Any) -> Any:
    if plain(owner) or _is_array(owner):
        return owner[index]  # Constant indexes make a view: no contents are read.
    if any(is_a(owner, kind) for kind in _NUMBERED):
        owner = list(attribute(owner, "_modules").values())
    stored = container(owner)
    if stored is None:
        return MISSING
    base, store = stored
    if base is not dict:
        return base.__getitem__(store, index)
    # A lookup would call the `__missing__` of a defaultdict.
    pairs = entries(owner, _MAX_SEARCHED)
    return next((item for key, item in pairs if type(key) is type(index) and key == index), MISSING)


def _is_array(value: object) -> bool:
    return is_a(value, "numpy.ndarray") and type(value).__module__ == "numpy"
