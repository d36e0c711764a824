"""What the order in which cells ran has to do with a failure. Runs in the kernel."""

import ast
import json
import os
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rag.core.source import Source
from rag.probe.passive import Record, is_a, parents


def cell_order(
    error: BaseException, shell: Any, cells: Mapping[str, str], counts: Mapping[str, int]
) -> Record:
    """`cells` are those that ran, newest first, and `counts` their numbers."""
    if type(error) is NameError and error.name:
        return _unset(error.name, error, shell, cells, counts)
    return _outdated(error, shell.user_ns, counts)


def _unset(
    name: str, error: NameError, shell: Any, cells: Mapping[str, str], counts: Mapping[str, int]
) -> Record:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    running = [file for file in files if file in cells]
    if not running or files[-1] not in cells or name in shell.user_ns:
        return {}
    # IPython 9 keeps each cell's exception.
    failures = getattr(shell.history_manager, "exceptions", {})
    for file, text in cells.items():
        if line := _line_that_sets(name, text):
            failure = failures.get(counts[file], {}).get("ename")
            # A cell that ran to its end did not take that branch, or the name was deleted since.
            if text == cells[running[0]] or not failure:
                return {}
            place = {"file": file, "line": line, "code": Source(file, text).line(line).strip()}
            return {"failed": {"name": name, "cell": counts[file], "error": failure, **place}}
    for position, text in enumerate(_saved_cells(shell), 1):
        if _line_that_sets(name, shell.transform_cell(text)):
            return {"not_run": {"name": name, "position": position}}
    return {}


def _line_that_sets(name: str, cell: str) -> int | None:
    nodes: list[ast.AST] = [Source("", cell).tree]
    for node in nodes:
        match node:
            case ast.Name(id=bound, ctx=ast.Store()):
                pass
            case ast.alias():
                bound = node.asname or node.name.partition(".")[0]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                bound = node.name
            case _:
                if not isinstance(node, ast.comprehension | ast.Lambda):
                    nodes += ast.iter_child_nodes(node)
                continue
        if bound == name:
            return node.lineno
    return None


def _saved_cells(shell: Any) -> list[str]:
    """The notebook's code cells as last saved. VS Code and Jupyter tell the kernel its path."""
    path = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
    # Jupyter's path may be relative to the server's folder. The kernel starts in the notebook's.
    for file in (Path(path), Path(Path(path).name)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            cells = json.loads(file.read_bytes())["cells"]
            return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return []


def _outdated(error: BaseException, names: Mapping[str, Any], counts: Mapping[str, int]) -> Record:
    """An object whose class has since been defined again, with a change where it failed."""
    for value, used in _suspects(error):
        old = type(value)
        new = names.get(old.__name__)
        if old.__module__ != "__main__" or not is_a(new, type) or new in parents(value):
            continue
        before, now = _methods(old), _methods(new)
        changed = [m for m in (used, "__init__") if _body(before.get(m)) != _body(now.get(m))]
        cells = [counts.get(code.co_filename) for code in now.values()]
        if changed and cells and cells[0]:
            held = (name for name, each in names.items() if each is value and name[0] != "_")
            found = {"name": next(held, None), "class": old.__name__, "method": changed[0]}
            return {"outdated": found | {"cell": cells[0]}}
    return {}


def _suspects(error: BaseException) -> Iterator[tuple[object, str]]:
    """Each object whose method was running or was missing, with that method's name."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if "self" in frame.f_code.co_varnames[:1]:
            yield frame.f_locals.get("self"), frame.f_code.co_name
    if isinstance(error, AttributeError) and error.name:
        yield error.obj, error.name


def _methods(kind: Any) -> dict[str, types.CodeType]:
    return {n: each.__code__ for n, each in vars(kind).items() if type(each) is types.FunctionType}


def _body(code: object) -> object:
    """What a function does, wherever its lines stand."""
    if not isinstance(code, types.CodeType):
        return code
    return code.co_code, code.co_names, code.co_varnames, list(map(_body, code.co_consts))
