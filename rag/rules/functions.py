"""The functions that a note's expressions may call. docs/notes.md describes them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from packaging.version import Version

from rag.rules import checkpoints

_SHAPE = re.compile(r"(?:torch\.Size\()?[\[({] ?((?:-?\d{1,18}L?(?: ?[,x] ?)?)*+) ?[\])}]\)?")
# The notes have more patterns than the re module keeps compiled.
_by_line = lru_cache(4096)(partial(re.compile, flags=re.MULTILINE))
_BYTES = re.compile(r"([\d.]+) ?([KMGT]?)i?B(?:ytes)?", re.IGNORECASE)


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
    return _by_line(pattern).search(_text(text)) is not None


def _find_all(text: Any, pattern: str) -> list[Any]:
    matches = _by_line(pattern).finditer(_text(text))
    return [typed(next(filter(None, match.groups()), match[0])) for match in matches]


def _gib(size: str | float) -> float:
    if not isinstance(size, str):
        return size / 2**30
    number, unit = _BYTES.findall(size)[0]
    return float(float(number) * 1024 ** " KMGT".index(unit.upper() or " ") / 2**30)


def _unique(items: Iterable[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())


def _closest(name: str, names: Sequence[str]) -> str:
    from difflib import get_close_matches

    return get_close_matches(name, names, n=1)[0]


def _added_in(path: str) -> str:
    """The first release that has a module or a name, such as "transformers.models.qwen3"."""
    from rag.environment.api_changes import LIBRARIES, table

    module, _, name = path.rpartition(".")
    library = path.partition(".")[0]
    change = table(library).name(module, name).change("0.0") if library in LIBRARIES else None
    if change is None or change.previous is None:
        raise KeyError(path)
    return change.release


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "has": _has,
    "find": lambda text, pattern: _find_all(text, pattern)[0],
    "find_all": _find_all,
    "replace": lambda text, pattern, new: re.sub(pattern, new, _text(text)),
    "first": lambda items: items[0],
    "unique": _unique,
    "closest": _closest,
    "zip": lambda *lists: [list(items) for items in zip(*lists, strict=False)],
    "indices": lambda items: list(range(len(items))),
    "values": lambda mapping: [mapping[key] for key in mapping],
    "prod": lambda sizes: math.prod(map(int, sizes)),
    "sqrt": math.sqrt,
    "gib": _gib,
    "version": lambda text: Version(Version(str(text)).base_version),
    "added_in": _added_in,
    "refused_globals": checkpoints.refused_globals,
    "is_inert": checkpoints.is_inert,
    "runs_code": checkpoints.runs_code,
    "is_model_class": checkpoints.is_model_class,
    "is_pickle_opcode": checkpoints.is_pickle_opcode,
    **{each.__name__: each for each in (len, min, max, sum, abs, any, all, sorted, int, round)},
}
