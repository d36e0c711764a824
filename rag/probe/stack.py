"""The frames of a failure, and which of them are the user's."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .installed import install_folder
from .passive import (
    MISSING,
    Record,
    entries,
    fields,
    is_code,
    is_module,
    is_tensor,
    key_name,
    parents,
)

_MAX_FRAMES = 120
_MAX_NAMES = 200
_MAX_SOURCE_LINES = 20_000
_STANDARD_LIBRARY = traceback.__file__.rpartition(os.sep)[0] + os.sep
_PROBE = __file__.rpartition(os.sep)[0] + os.sep
# IPython's own variables in a notebook's globals.
_SHELL_NAMES = ("In", "Out", "exit", "quit")


@functools.lru_cache(maxsize=1024)
def is_user_file(path: str) -> bool:
    return not (
        any(f"{os.sep}{kind}-packages{os.sep}" in path for kind in ("site", "dist"))
        or path.startswith((_STANDARD_LIBRARY, _PROBE, "<frozen "))
        or path.endswith(".pyx")
        or install_folder(Path(path))
    )


def user_methods(value: object) -> Iterator[types.CodeType]:
    """The methods that the user wrote for this object's class."""
    for parent in parents(value):
        for method in list(vars(parent).values()):
            if type(method) is types.FunctionType and is_user_file(method.__code__.co_filename):
                yield method.__code__


class LiveFrame:
    def __init__(self, entry: types.TracebackType) -> None:
        self._frame = entry.tb_frame
        self.code = entry.tb_frame.f_code
        self.file = self.code.co_filename
        self.function = self.code.co_name
        self.line = entry.tb_lineno or 0
        self.instruction = entry.tb_lasti
        self.globals = entry.tb_frame.f_globals
        self.package = str(self.globals.get("__name__"))
        self.is_user = is_user_file(self.file) and not self.in_torch

    @property
    def in_torch(self) -> bool:
        return self.package.partition(".")[0] == "torch"

    @property
    def parameters(self) -> list[str]:
        return list(self.code.co_varnames[: self.code.co_argcount + self.code.co_kwonlyargcount])

    @functools.cached_property
    def locals(self) -> dict[str, Any]:
        """Empty at the top level of a file, where every name is a global."""
        names = self._frame.f_locals
        return {} if names is self.globals else dict(names)

    def lookup(self, name: str) -> Any:
        return self.locals.get(name, self.globals.get(name, MISSING))

    @property
    def tree(self) -> ast.AST | None:
        return parsed(self.file)


@functools.lru_cache(maxsize=32)
def parsed(path: str) -> ast.AST | None:
    lines = linecache.getlines(path)
    try:
        return ast.parse("".join(lines)) if 0 < len(lines) <= _MAX_SOURCE_LINES else None
    except (SyntaxError, ValueError):
        return None


def frames_of(error: BaseException) -> list[LiveFrame]:
    """Outermost first. A runaway recursion loses its middle."""
    found = []
    entry = error.__traceback__
    while entry is not None:
        found.append(entry)
        entry = entry.tb_next
    del found[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2]
    frames = [LiveFrame(entry) for entry in found]
    return [frame for frame in frames if not frame.file.startswith(_PROBE)]


class Variable(NamedTuple):
    name: str
    value: Any
    frame: LiveFrame
    is_global: bool

    @property
    def origin(self) -> Record:
        """The scope in which to look for the line that assigns it."""
        frame = self.frame
        return {
            "name": self.name,
            "file": frame.file,
            "function": None if self.is_global else frame.code.co_firstlineno,
            # How far the scope has run, unless its globals are only seen from a function.
            "line": None if self.is_global and frame.function != "<module>" else frame.line,
        }


def locals_of(frame: LiveFrame) -> list[Variable]:
    """In the order in which they were first assigned."""
    return _data(frame, frame.locals, is_global=False)


def user_variables(frames: list[LiveFrame]) -> list[Variable]:
    """Globals first, then the locals of each of the user's frames, outermost first."""
    own = [frame for frame in frames if frame.is_user]
    files = {id(frame.globals): frame for frame in reversed(own)}
    shared = [_data(frame, frame.globals, is_global=True) for frame in reversed(files.values())]
    return [variable for scope in (*shared, *map(locals_of, own)) for variable in scope]


def with_members(variables: list[Variable]) -> list[Variable]:
    """Adds what the variables hold one level down, such as `self.model` or `loaders['train']`."""
    found = list(variables)
    for variable in variables:
        name, value = variable.name, variable.value
        members = [(f"{name}[{key_name(key)!r}]", item) for key, item in entries(value, 8)]
        if not is_module(value) and not is_tensor(value):
            members += [(f"{name}.{key_name(k)}", item) for k, item in entries(fields(value), 64)]
        found += [variable._replace(name=path, value=item) for path, item in members]
    return found


def _data(frame: LiveFrame, names: dict[str, Any], is_global: bool) -> list[Variable]:
    found = [
        Variable(name, value, frame, is_global)
        for name, value in list(names.items())
        if type(name) is str
        and name.isidentifier()
        and not (is_global and (name.startswith("_") or name in _SHELL_NAMES))
        and not is_code(value)
    ]
    return found[-_MAX_NAMES:]
