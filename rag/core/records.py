"""Dataclasses, back from the JSON that `dataclasses.asdict` made of them."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

Dataclass = TypeVar("Dataclass")


def from_json(kind: type[Dataclass], data: object) -> Dataclass:
    """Fields that this release does not know are left out."""
    return cast(Dataclass, _value(kind, data))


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
