"""A recorded value in plain words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

RecordedValue = Mapping[str, Any]

_MOST_NAMES = 12
# A mapping with more keys than the probe keeps is data, such as a vocabulary.
_MOST_KEYS = 50
_MOST_PARTS = 4
# The probe compares no more items than this.
_MOST_COMPARED = 512


def phrase(value: RecordedValue, *, names_only: bool = False) -> str:
    """What follows "x is". With `names_only`, a mapping's items are left out."""
    kind, items = value["kind"], value.get("items", [])
    if kind in ("list", "tuple") and value.get("length"):
        return _sequence(value)
    if "keys" in value and 0 < value["length"] <= _MOST_KEYS:
        shapes = {} if names_only else {e["key"]: e["shape"] for e in items if e.get("shape")}
        keys = [f"{_key(key)} {shapes.get(key, '')}".rstrip() for key in value["keys"]]
        return f"{_a(value['type'])} with the {_listed('key', keys, value['length'])}"
    if value.get("columns"):
        rows, width = value["shape"]
        columns = _listed("column", list(map(_key, value["columns"])), width)
        return f"{_a(value['type'])} with {_count(rows, 'row')} and the {columns}"
    if "attributes" in value and names_only:
        return f"{_a(value['type'])} with the {_listed('attribute', value['attributes'])}"
    if "min" in value and value.get("shape"):
        return f"{brief(value)}, with values from {value['min']} to {value['max']}"
    return brief(value) + (", with NaN in it" if value.get("nan") else "")


def brief(value: RecordedValue) -> str:
    """Without what it holds."""
    kind, name = value["kind"], value["type"]
    if kind == "none":
        return "None"
    if "value" in value or "number" in value:
        return str(value.get("value", value.get("number")))
    if "shape" in value:
        noun = f"{value.get('dtype', '')} {kind if kind in ('tensor', 'array') else name}"
        device = f" on {value['device']}" if value.get("device", "cpu") != "cpu" else ""
        return f"{_a(noun.strip())} of shape {value['shape']}{device}"
    if "size" in value:
        return f"{_a(value['mode'])} image of size {value['size']}"
    if value.get("length") == 0:
        return f"an empty {name}"
    if "length" in value:
        return f"{_a(name)} of {_count(value['length'], 'key' if 'keys' in value else 'item')}"
    return f"{_a(name)} that is used up" if value.get("finished") else _a(name)


def _sequence(value: RecordedValue) -> str:
    items, whole = value.get("items", []), brief(value)
    is_complete = len(items) == value["length"]
    if is_complete and all("value" in item for item in items):
        return f"the {value['type']} {[item['value'] for item in items]}"
    if not items:
        return whole
    pair = next(filter(None, (_difference(items[0], item) for item in items[1:])), None)
    if pair is None:
        first = items[0]
        if "items" in first or len(items) == 1 or value["length"] > _MOST_COMPARED:
            return f"{whole}, the first {phrase(first) if 'items' in first else _form(first)}"
        return f"{whole}, each {_form(first)}"
    if is_complete and len(items) <= _MOST_PARTS and pair[0] is items[0] and "keys" not in pair[0]:
        return f"{whole}: {'; '.join(map(brief, items))}"
    one, other = (f"{each['name']} is {phrase(each, names_only=True)}" for each in pair)
    return f"{whole}, which differ: {one}, but {other}"


def _difference(
    one: RecordedValue, other: RecordedValue
) -> tuple[RecordedValue, RecordedValue] | None:
    """The innermost parts in which two items differ in form."""
    if _form(one) != _form(other) or set(one.get("keys", ())) != set(other.get("keys", ())):
        return one, other
    theirs = {item["key"]: item for item in other.get("items", ())}
    shared = (item for item in one.get("items", ()) if item["key"] in theirs)
    return next(filter(None, (_difference(item, theirs[item["key"]]) for item in shared)), None)


def _form(value: RecordedValue) -> str:
    return _a(value["type"]) if value["kind"] in ("int", "bool", "str") else brief(value)


def _listed(noun: str, names: Sequence[str], total: int = 0) -> str:
    total = total or len(names)
    shown = names[:_MOST_NAMES]
    more = f" and {total - len(shown)} more" if total > len(shown) else ""
    return f"{noun}{'s' * (total != 1)} {', '.join(shown)}{more}"


def _key(key: str | int) -> str:
    """In quotes if it could be misread, as a digit or a space at its end could."""
    return key if isinstance(key, str) and re.fullmatch(r"[^\W\d][\w./-]*", key) else repr(key)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _a(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeio' or noun == 'RGB' else 'a'} {noun}"
