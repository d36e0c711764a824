"""Whether the cells that ran after a failure have changed what its frames would show."""

import ast
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

# A module's methods that change it in place. Those of a tensor end in an underscore.
_IN_PLACE = ("to", "cuda", "cpu", "half", "float", "double", "bfloat16", "train", "eval")


def changed_since(error: BaseException, shell: Any) -> list[str]:
    """The variables that the failed code uses and that a later cell assigned or converted."""
    counts = getattr(shell.compile, "_filename_map", {})
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_cells = [code for code in codes if code.co_filename in counts]
    if not in_cells:
        return []
    used = {name for code in in_cells for name in code.co_names}
    later = shell.history_manager.input_hist_parsed[counts[in_cells[0].co_filename] + 1 :]
    changed: set[str] = set()
    for cell in later:
        with suppress(SyntaxError, ValueError):
            changed.update(_changed_by(ast.parse(cell)))
    return sorted(used & changed)


def _changed_by(cell: ast.AST) -> Iterator[str]:
    for node in ast.walk(cell):
        stored = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        method = node.attr if isinstance(node, ast.Attribute) else ""
        if stored or method in _IN_PLACE or (method.endswith("_") and not method.endswith("__")):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node.id
