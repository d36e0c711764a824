"""Tells a change that mends a failure from one that only keeps it from showing."""

import ast
from collections import Counter

from rag.core.guards import risks_of_edit
from rag.core.source import Source, callee

_CATCHING = {"suppress", "catch_warnings", "filterwarnings", "simplefilter"}
_LEAVING = {"exit", "_exit", "quit"}
_WORK = {"backward", "step", "load_state_dict", "save", "all_reduce"}


def how_it_silences(before: Source, after: Source, failing_line: int | None) -> str | None:
    """`failing_line` is of `before`, if the failure was in this file."""
    if risks := risks_of_edit(before.text, after.text):
        return f"it lowers a guard. {risks[0]}"
    old, new = _counts(before), _counts(after)
    if new["catch"] > old["catch"]:
        return "it catches the error"
    if new["leave"] > old["leave"]:
        return "it skips a part of the work"
    if old["check"] - new["check"] > 0 or _checks(before) - _checks(after):
        return "it removes or changes a check"
    if any(old[name] and not new[name] for name in _WORK):
        return "it removes a step of the training"
    if failing_line and _is_dropped(before, after, failing_line):
        return "it deletes the failing step"
    return None


def _counts(source: Source) -> Counter[str]:
    counts: Counter[str] = Counter()
    for node in ast.walk(source.tree):
        name = callee(node)
        counts["catch"] += isinstance(node, ast.Try | ast.TryStar) or name in _CATCHING
        counts["leave"] += (
            isinstance(node, ast.Continue | ast.Break | ast.Pass)
            or (isinstance(node, ast.Return) and node.value is None)
            or name in _LEAVING
        )
        counts["check"] += isinstance(node, ast.Raise)
        counts[name or ""] += name in _WORK
    return counts


def _checks(source: Source) -> Counter[str]:
    """The conditions that the user's own code insists on."""
    return Counter(
        ast.dump(node.test)
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Assert)
        or (isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise))
    )


def _is_dropped(before: Source, after: Source, line: int) -> bool:
    """Whether the line is gone, with fewer statements or calls left to do what it did."""
    if before.line(line).strip() in (each.strip() for each in after.lines):
        return False

    def size(source: Source) -> tuple[int, int]:
        nodes = list(ast.walk(source.tree))
        calls = sum(isinstance(node, ast.Call) for node in nodes)
        return sum(isinstance(node, ast.stmt) for node in nodes), calls

    (statements, calls), (statements_left, calls_left) = size(before), size(after)
    # One call fewer is a needless `.cuda()` or `.detach()`.
    return statements_left < statements or calls_left < calls - 1
