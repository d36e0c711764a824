"""Removed APIs that the user's source uses, found before it runs."""

import ast
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rag.core.source import Source
from rag.diagnosis.api.causes import table_cause
from rag.diagnosis.api.context import Context
from rag.diagnosis.api.errors import Missing
from rag.environment.api_changes import LIBRARIES, replacements, table
from rag.errors import RagError
from rag.evidence.failure import gather_evidence
from rag.evidence.source_files import Access, read_source
from rag.results import Cause
from rag.tracebacks import Error, Frame

log = logging.getLogger(__name__)
# Code under such a test may be meant for another release.
_VERSION_TEST = r"(?i)version|hasattr|available|TYPE_CHECKING"
_Use = tuple[ast.stmt | ast.expr, Missing]


def removed_apis(paths: Sequence[Path], python: Path) -> Iterator[Cause]:
    """Each use is explained as its failure would be."""
    base = gather_evidence("", Access(), python)
    installed = base.environment.packages if base.environment else {}
    libraries = [library for library, name in LIBRARIES.items() if name in installed]
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        text = read_source(file, Access())
        source = Source(str(file), text or "")
        if not source.tree.body and (fault := _fault(file, text)):
            if file in paths:
                raise RagError(f"{fault}. Give a valid .py file or a folder.")
            log.warning("%s, so it was not checked.", fault)
        failure = replace(base, sources={source.file: source})
        found: dict[object, Cause] = {}
        for node, missing in _uses(source, libraries):
            code = source.line(node.lineno).strip()
            frame = Frame(source.file, None, code, None, node.lineno)
            message = "has no attribute" if isinstance(node, ast.Attribute) else ""
            error = Error(None, message, "", "exception", (frame,), code)
            cause = table_cause(Context(failure, error, missing))
            if cause and cause.key == "versions/api-removed" and cause.confidence == "high":
                # One finding covers all the keywords of a call, or all the uses of a name.
                found.setdefault(node if missing.kind == "keyword" else cause.title, cause)
        yield from (replace(cause, origin="versions") for cause in found.values())


def _fault(file: Path, text: str | None) -> str | None:
    """Why a file gave no statements. None if it has only comments."""
    try:
        if text is not None:
            ast.parse(text.removeprefix("\ufeff"))
            return None
    except SyntaxError as error:
        return f"{file} is not valid Python at line {error.lineno or 1} ({error.msg})"
    except (ValueError, RecursionError, MemoryError):
        pass
    return f"{file} holds no Python that rag can read"


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, files in os.walk(path):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        kept = [name for name in folders if not name.startswith(".") and name != "site-packages"]
        folders[:] = [] if is_environment else sorted(kept)
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(".py"))


def _uses(source: Source, libraries: list[str]) -> Iterator[_Use]:
    imported: dict[str, str] = {}
    for node in _unguarded(source.tree):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for alias in node.names:
                module = getattr(node, "module", None)
                path = f"{module}.{alias.name}" if module else alias.name
                if (top := path.partition(".")[0]) in libraries:
                    name = alias.asname or alias.name.partition(".")[0]
                    imported[name] = path if module or alias.asname else top
                    yield from ((node, missing) for missing in _steps(path))
        elif isinstance(node, ast.Attribute) and (path := _path(node, imported)):
            owner, _, name = path.rpartition(".")
            yield node, Missing("name", owner, name)
        elif isinstance(node, ast.Call):
            yield from ((node, missing) for missing in _called(node, imported, source))


def _called(call: ast.Call, imported: dict[str, str], source: Source) -> Iterator[Missing]:
    if path := _path(call.func, imported):
        *_, owner, name = f".{path}".split(".")
        function = f"{name}.__init__" if name[0].isupper() else name
        function = f"{owner}.{name}" if owner[:1].isupper() else function
        yield from (Missing("keyword", function, each.arg) for each in call.keywords if each.arg)
    elif isinstance(call.func, ast.Attribute) and (name := call.func.attr) not in source.names:
        # An object's class is unknown, so only a method with a name of several words counts.
        for library in {path.partition(".")[0] for path in imported.values()}:
            for key in replacements()[library] if "_" in name else ():
                if re.fullmatch(rf"[A-Z]\w+\.{name}", key):
                    yield Missing("attribute", key.partition(".")[0], name)


def _steps(path: str) -> Iterator[Missing]:
    parts = path.split(".")
    for end in range(1, len(parts)):
        is_module = table(parts[0]).module(".".join(parts[: end + 1]))
        yield Missing("module" if is_module else "name", ".".join(parts[:end]), parts[end])


def _path(node: ast.expr, imported: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute) and (owner := _path(node.value, imported)):
        return f"{owner}.{node.attr}"
    return imported.get(node.id, "") if isinstance(node, ast.Name) else ""


def _unguarded(tree: ast.AST) -> Iterator[ast.AST]:
    """In reading order, without code that allows for a missing name."""
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        test = ast.unparse(node.test) if isinstance(node, ast.If | ast.IfExp) else ""
        if re.search(_VERSION_TEST, test) and "cuda" not in test:
            continue
        if isinstance(node, ast.Try) and any(map(_expects_absence, node.handlers)):
            continue
        yield node
        nodes += reversed(list(ast.iter_child_nodes(node)))


def _expects_absence(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    return bool(
        re.search(r"\b(?:(?:Import|ModuleNotFound|Attribute|Type)Error|Exception)\b", caught)
    )
