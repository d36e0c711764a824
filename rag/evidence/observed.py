"""What the failed process held, as a few plain sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rag.core.redaction import without_secrets
from rag.evidence.phrases import RecordedValue, brief, phrase
from rag.results import Cause
from rag.rules.expressions import Facts

_MOST_OWN, _MOST_INNER = 4, 3
_LONGEST_CONDITION = 160


def observed(facts: Facts, causes: Sequence[Cause]) -> list[str]:
    """The user's values, then a library's. None that the causes' evidence gives already."""
    frames = facts.get("frames")
    if not frames:
        return []
    told = " ".join(line for cause in causes for line in (cause.title, *cause.evidence))
    last, guard = frames[-1], facts.get("guard", {})
    own = next((frame for frame in reversed(frames) if frame["is_user"]), None)
    # A name was looked up and not found, so the names matter and the items do not.
    by_name = facts["type"] in ("KeyError", "AttributeError")
    seen: set[str] = set()

    def clauses(values: Iterable[RecordedValue], most: int, names_only: bool) -> list[str]:
        earlier, found = set(seen), {}
        for value in values:
            words = phrase(value, names_only=names_only)
            # A wrapper and the dict inside it have the same keys.
            content = str(value.get("keys") or words)
            seen.add(content)
            if content not in earlier and not _is_told(value, told):
                found[value["name"]] = f"{value['name']} is {words}"
        return list(found.values())[:most]

    at_fault = guard.get("values") or last["operands"]
    mine = at_fault if own is last else own["operands"] if own else []
    mine = [value for value in mine if _tells(value, is_suspect=own is last or by_name)]
    lines = clauses(mine, _MOST_OWN, by_name or (own is last and facts["type"] == "TypeError"))
    # A call that its signature refused never got inside the function.
    if "calls" in facts.get("lookup", {}):
        return list(map(without_secrets, lines))
    if own is last and guard and len(frames) > 1:
        given = filter(_tells, frames[-2]["operands"])
        lines += [f"In its caller, {each}" for each in clauses(given, _MOST_INNER, False)]
    elif own is not last:
        for place, values in _inside(facts, at_fault, mine):
            if said := clauses(filter(_tells, values), _MOST_INNER, by_name):
                lines.append(f"{place}, {'; '.join(said)}")
    needed = guard.get("requires", "")
    is_open = own is not last and not any(
        cause.confidence == "high" or needed in cause.advice for cause in causes
    )
    if is_open and 0 < len(needed) <= _LONGEST_CONDITION:
        lines.append(f"The check that failed requires {needed}")
    return [without_secrets(line) for line in lines]


def _inside(
    facts: Facts, at_fault: list[RecordedValue], mine: list[RecordedValue]
) -> Iterator[tuple[str, list[RecordedValue]]]:
    """The places in a library whose values matter, outermost first."""
    if "batch" in facts:
        yield "In the batch being collated", [facts["batch"]]
        return
    layers = facts.get("layers", [])
    is_plain = mine and all(value.get("direct") for value in mine)
    # The user's line computes the arguments, so only the callee has them.
    if layers and not is_plain:
        in_own_layer = any(e["is_user"] and e["function"] == "forward" for e in facts["frames"])
        layer = layers[-1 if in_own_layer else 0]
        yield f"In the call of {layer['type']}", layer.get("inputs", [])
    yield f"In {function_name(facts['frames'][-1])}", at_fault


def function_name(frame: Mapping[str, Any]) -> str:
    """Such as "Linear.forward (torch)"."""
    owner = frame["variables"].get("self", {}).get("type")
    name = f"{owner}.{frame['function']}" if owner else frame["function"]
    return name if frame["is_user"] else f"{name} ({frame['module'].partition('.')[0]})"


def _tells(value: RecordedValue, is_suspect: bool = False) -> bool:
    """A bare type is news only of a value that the failing operation itself worked on."""
    if value["name"] == str(value.get("value")):  # A literal.
        return False
    has_details = value.keys() & {"shape", "length", "value", "number", "size", "finished"}
    return bool(
        has_details or value["kind"] == "none" or (is_suspect and value.get("direct", True))
    )


def _is_told(value: RecordedValue, told: str) -> bool:
    names = value.get("keys") or value.get("columns") or value.get("attributes")
    if names:
        return set(map(str, names[:8])) <= set(re.findall(r"[\w.]*\w", told))
    if "shape" in value:
        return str(value["shape"]) in told
    if value["type"] == "Size":
        return str([item["value"] for item in value.get("items", ())]) in told
    if shapes := [item["shape"] for item in value.get("items", ()) if "shape" in item]:
        return all(str(shape) in told for shape in shapes)
    name, words = re.escape(value["name"]), re.escape(brief(value).split(" of ")[0])
    return re.search(rf"(?<![\w.]){name}`?(?: is (?:the )?|=)`?{words}(?!\w)", told) is not None
