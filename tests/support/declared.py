"""Compares facts with their declarations."""

from typing import Any, get_args, get_origin, is_typeddict

from rag.rules.schema import OPEN_RECORDS, InspectedFacts
from rag.rules.type_checking import choices, fields_of


def disagreements(facts):
    """The paths of those that are not declared, or have another type."""
    data = {name: value for name, value in facts.items() if not name.endswith("()")}
    return list(_wrong(data, InspectedFacts, ()))


def _wrong(value, of, path):
    origin = get_origin(of)
    if is_typeddict(of) and isinstance(value, dict):
        other = Any if of in OPEN_RECORDS else None
        for key, item in value.items():
            yield from _wrong(item, fields_of(of).get(key, other), (*path, key))
    elif origin in (list, dict) and isinstance(value, origin):
        for key, item in value.items() if origin is dict else enumerate(value):
            yield from _wrong(item, get_args(of)[-1], (*path, key))
    elif not _fits(value, of):
        yield ".".join(map(str, path))


def _fits(value, of):
    if of is None or is_typeddict(of) or get_origin(of) in (list, dict):
        return False
    return of is Any or (value in choices(of) if choices(of) else isinstance(value, of))
