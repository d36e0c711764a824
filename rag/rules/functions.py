"""The functions that a note's expressions may call.

Notes are checked against each one's signature, and its docstring goes into docs/notes.md.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

from packaging.version import Version

from rag.core.patterns import lazy
from rag.rules import checkpoints
from rag.rules.packages import package_for

T = TypeVar("T")

_SHAPE = lazy(r"(?:torch\.Size\()?[\[({] ?((?:-?\d{1,18}L?(?: ?[,x] ?)?)*+) ?[\])}]\)?")
# The notes have more patterns than the re module keeps compiled.
_by_line = lru_cache(4096)(partial(re.compile, flags=re.MULTILINE))
_BYTES = lazy(r"([\d.]+) ?([KMGT]?)i?B(?:ytes)?", re.IGNORECASE)


def typed(text: str) -> int | float | list[int] | str:
    """A piece of a message as a number or a shape, if it is one."""
    text = text.strip()
    if re.fullmatch(r"-?\d{1,30}", text):
        return int(text)
    # Without a trailing zero, so that the version 2.10 stays text.
    if re.fullmatch(r"-?\d{1,30}\.\d{0,30}[1-9]", text):
        return float(text)
    if shape := _SHAPE.fullmatch(text):
        return [int(size) for size in re.findall(r"-?\d+", shape[1])]
    return text


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return str(value["code"])
    if value is None:
        raise TypeError
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value)


def _has(text: Any, pattern: str) -> bool:
    """Whether the pattern is found. A list counts as its lines, and a place as its code."""
    return _by_line(pattern).search(_text(text)) is not None


def _find_all(text: Any, pattern: str) -> list[Any]:
    """The first group of each match, as a number or a shape if it is one."""
    matches = _by_line(pattern).finditer(_text(text))
    return [typed(next(filter(None, match.groups()), match[0])) for match in matches]


def _find(text: Any, pattern: str) -> Any:
    """The first of those."""
    return _find_all(text, pattern)[0]


def _replace(text: Any, pattern: str, new: str) -> str:
    """The text with each match replaced, as by `re.sub`."""
    return re.sub(pattern, new, _text(text))


def _first(items: Sequence[T]) -> T:
    """The first item."""
    return items[0]


def _zip(*lists: Iterable[Any]) -> list[list[Any]]:
    """Their items in pairs, up to the end of the shortest."""
    return [list(items) for items in zip(*lists, strict=False)]


def _indices(items: Sequence[Any]) -> list[int]:
    """`0` to `len(items) - 1`."""
    return list(range(len(items)))


def _values(record: Mapping[str, T]) -> list[T]:
    """Its values."""
    return [record[key] for key in record]


def _prod(sizes: Iterable[int]) -> int:
    """Their product."""
    return math.prod(map(int, sizes))


def _sqrt(number: float) -> float:
    """Its square root."""
    return math.sqrt(number)


def _version(text: str | float | Version) -> Version:
    """A version that compares properly."""
    return Version(Version(str(text)).base_version)


def _gib(size: str | float) -> float:
    """A size such as `"512 MiB"`, or a number of bytes, in GiB."""
    if not isinstance(size, str):
        return size / 2**30
    number, unit = _BYTES.findall(size)[0]
    return float(float(number) * 1024 ** " KMGT".index(unit.upper() or " ") / 2**30)


def _unique(items: Iterable[T]) -> list[T]:
    """The distinct items."""
    return list({repr(item): item for item in items}.values())


def _closest(name: str, names: Sequence[str]) -> str:
    """The most similar name."""
    from difflib import get_close_matches

    return get_close_matches(name, names, n=1)[0]


def _added_in(path: str) -> str:
    """The first release that has a module or a name, such as `transformers.models.qwen3`."""
    from rag.environment.api_changes import LIBRARIES, table

    module, _, name = path.rpartition(".")
    library = path.partition(".")[0]
    change = table(library).name(module, name).change("0.0") if library in LIBRARIES else None
    if change is None or change.previous is None:
        raise KeyError(path)
    return change.release


FUNCTIONS: dict[str, Callable[..., Any]] = {
    each.__name__.lstrip("_"): each
    for each in (
        *(_has, _find_all, _find, _replace, _first, _unique, _closest, _zip, _indices, _values),
        *(_prod, _sqrt, _gib, _version, _added_in),
        *(len, min, max, sum, abs, any, all, sorted, int, round),
        package_for,
        checkpoints.refusal,
        checkpoints.refused_globals,
        checkpoints.is_inert,
        checkpoints.runs_code,
        checkpoints.is_model_class,
        checkpoints.is_pickle_opcode,
    )
}
