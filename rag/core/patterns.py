"""Regular expressions that compile on first use: a paste needs few, and start-up is counted."""

import re
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, cast

from rag.core import cache as disk

_FILE = "patterns"
# What this process has compiled, and the file lacks.
_new: dict[tuple[str, int], tuple[Any, ...]] = {}


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source = source
        self._flags = int(flags)

    def __getattr__(self, name: str) -> object:
        value = getattr(_compiled(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def lazy(source: str, flags: int = 0) -> re.Pattern[str]:
    """For a constant. Its source may be kept on disk, so it must hold nothing of the user's."""
    return cast("re.Pattern[str]", _LazyPattern(source, flags))


def keep_compiled() -> None:
    """For the next start."""
    if _new:
        disk.write(_FILE, None, _stored() | _new)


@cache
def _compiled(source: str, flags: int) -> re.Pattern[str]:
    """Compiling is a tenth of a cold question, and `re` has no public way to store the result.

    So this takes the two steps of `re.compile` apart, unless a later Python has changed them.
    """
    with suppress(Exception):
        if disk.cache_file(_FILE):
            program = _stored().get((source, flags)) or _program(source, flags)
            pattern: re.Pattern[str] = import_module("_sre").compile(source, *program)
            if (source, flags) not in _stored():
                _new[source, flags] = program
            return pattern
    return re.compile(source, flags)


def _program(source: str, flags: int) -> tuple[Any, ...]:
    parsed = import_module("re._parser").parse(source, flags)
    code = list(map(int, import_module("re._compiler")._code(parsed, flags)))
    state = parsed.state
    names = {number: name for name, number in state.groupdict.items()}
    by_number = tuple(map(names.get, range(state.groups)))
    return int(flags | state.flags), code, state.groups - 1, state.groupdict, by_number


@cache
def _stored() -> dict[tuple[str, int], tuple[Any, ...]]:
    return disk.read(_FILE, None) or {}
