"""Turns edits into a `Change`, if they are safe to offer."""

import ast
import builtins
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rag.core.guards import risks_of_edit
from rag.core.patterns import lazy
from rag.core.source import Source, variables_in
from rag.results import Change, Edit

# As `patch` reads a file: only a line feed ends a line.
_LINE = lazy(r"[^\n]*\n|[^\n]+")
CONFIGS = (".yaml", ".yml", ".json")
_INSTALLED = {"site-packages", "dist-packages"}


def change_of(sources: Mapping[str, Source], edits: Iterable[Edit | None]) -> Change | None:
    """`sources` are the user's own files and cells, by name.

    None unless every edit is there, is of such a source, changes the code, leaves it valid, reads
    no undefined name, and lowers no guard.
    """
    given = list(edits)
    made = [edit for edit in given if edit and edit.file in sources]
    if not made or len(made) < len(given):
        return None
    diff = ""
    for file in dict.fromkeys(edit.file for edit in made):
        before = sources[file]
        after = Source(file, before.edited(edit for edit in made if edit.file == file))
        if _INSTALLED & set(Path(os.path.realpath(file)).parts) or not _is_sound(before, after):
            return None
        diff += diff_between(before, after)
    return Change(diff=diff, edits=made)


def diff_between(before: Source, after: Source) -> str:
    return "".join(_diff(before, after))


def undefined(source: Source) -> set[str]:
    """The names that it reads and does not define. A cell may have them from another."""
    return variables_in(source.tree) - source.names - set(dir(builtins))


def _is_sound(before: Source, after: Source) -> bool:
    if before.file.endswith(CONFIGS):
        return before.text != after.text and not risks_of_edit(before.text, after.text)
    if not after.tree.body or ast.dump(before.tree) == ast.dump(after.tree):
        return False
    try:
        # Only the compiler finds a repeated keyword. A notebook's cell may await.
        with warnings.catch_warnings(action="ignore"):
            compile(after.tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return undefined(after) <= undefined(before) and not risks_of_edit(before.text, after.text)


def _diff(before: Source, after: Source) -> Iterator[str]:
    import difflib

    name = _name(before.file)
    # A tab tells `patch` where a name with spaces ends.
    name += "\t" if " " in name else ""
    old, new = _LINE.findall(before.text), _LINE.findall(after.text)
    # A config's other lines may hold secrets.
    context = 0 if before.file.endswith(CONFIGS) else 1
    for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _name(file: str) -> str:
    """`patch` follows no link and no `..`, so a file elsewhere keeps its whole path."""
    path, folder = Path(os.path.realpath(file)), Path.cwd().resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
