"""Dataclasses, back from the JSON that `dataclasses.asdict` made of them."""

from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

Dataclass = TypeVar("Dataclass")


def from_json(kind: type[Dataclass], data: object) -> Dataclass:
    """Fields that this release does not know are left out."""
    return cast(Dataclass, _value(kind, data))


def misfits(kind: Any, value: object, path: str = "") -> Iterator[str]:
    """Where JSON from anyone is not of that kind, as in `.causes.0.title`."""
    origin, inner = get_origin(kind), get_args(kind)
    if type(None) in inner:
        yield from () if value is None else misfits(inner[0], value, path)
    elif origin is Literal:
        yield from () if value in inner else [path]
    elif origin is list and isinstance(value, list):
        for at, item in enumerate(value):
            yield from misfits(inner[0], item, f"{path}.{at}")
    elif origin is dict and isinstance(value, dict):
        for name, item in value.items():
            yield from misfits(inner[1], item, f"{path}.{name}")
    elif is_dataclass(kind) and isinstance(value, dict):
        kinds = get_type_hints(kind)
        for each in fields(kind):
            if each.name in value or each.default is each.default_factory is MISSING:
                yield from misfits(
                    kinds[each.name], value.get(each.name, MISSING), f"{path}.{each.name}"
                )
    elif type(value) not in ((int, float) if kind is float else (kind,)):
        yield path


def _value(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is list:
        return [_value(get_args(kind)[0], item) for item in value]
    record = next(filter(is_dataclass, (kind, *get_args(kind))), None)
    if not isinstance(record, type):
        return value
    kinds = get_type_hints(record)
    given = [each.name for each in fields(record) if each.init and each.name in value]
    return record(**{name: _value(kinds[name], value[name]) for name in given})
