"""What the loop around the failure takes over from before it began."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rag.evidence.program import PlaceRecord, Program
from rag.rules.expressions import UnknownError


def loop_around(place: PlaceRecord) -> str:
    """The header of the innermost loop around a place."""
    for header in place["inside"]:
        if header.startswith(("for ", "while ")):
            return str(header)
    raise UnknownError


def made_before_loop(program: Program, values: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Those of the variables that are first assigned outside the failing loop, and feed it."""
    stack = program.places()
    site = next((place for place in stack if place.get("in_loop")), None)
    if site is None:
        return []
    loop = loop_around(site)
    callers = stack[1:] if site is stack[0] else []
    scopes = {None, site["function"], *(place["function"] for place in callers)}
    found = []
    for value in values:
        name = re.escape(value["name"])
        target = rf"^(?:[\w, ()]*[ (])?{name}\b"
        function = None if value["function"] == "<module>" else value["function"]
        made = next(iter(program.source_in(function, rf"{target}[\w, ()]*=(?!=)")), None)
        if not made or function not in scopes or loop in made["inside"] or not program.feeds(made):
            continue
        variable = {"name": value["name"], "made": made}
        changes = program.all_matching(rf"{target}(?:[\w, ()]*[-+*]?=(?!=)|\.(?:append|extend)\()")
        if updated := next((each for each in changes if loop in each.get("inside", ())), None):
            adds = rf"{name}(?: *[-+]=| = {name} *[-+]|\.append|\.extend)"
            variable["updated"] = updated
            variable["accumulates"] = re.match(adds, updated["statement"]) is not None
        found.append(variable)
    return found
