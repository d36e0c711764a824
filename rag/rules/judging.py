"""A note's causes, weighed against the facts."""

import math
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rag.core.findings import Basis, Finding
from rag.core.source import Source
from rag.results import Cause, Location
from rag.rules.edits import Wrapper, noted_change
from rag.rules.expressions import Facts, evaluate
from rag.rules.notes import KnownCause, Note, Rules
from rag.rules.templates import PLACEHOLDER, fill_line, fill_text

# What a condition that holds multiplies a cause's odds by.
_LIKELIHOOD_RATIOS = {"likely if": 4.0, "unlikely if": 0.25}
_MOST_EVIDENCE = 4


def judge(
    note: Note,
    facts: Facts,
    sources: Mapping[str, Source] | None = None,
    wrap: Wrapper = lambda _: [],
) -> list[Finding]:
    """The causes that the facts leave open, or the one that they single out.

    A cause has a change only if its place is in one of the `sources`.
    """
    facts = _with_names(note.rules, facts)
    if not _applies(note.rules, facts):
        return []
    findings, undecided = [], []
    for cause in note.causes:
        own = _with_names(cause.rules, facts)
        if applies := _applies(cause.rules, own):
            findings.append(_weigh(note, cause, own, sources or {}, wrap))
        elif applies is None:
            undecided.append(cause)
    # A lone cause with a check is one whose author knows that the message does not settle it.
    is_alone = len(note.causes) == 1 and not note.causes[0].rules.texts["check"]
    proved = [each for each in findings if each.proved or is_alone]
    best = [each for each in proved if all(each.odds >= other.odds for other in proved)]
    if len(best) == 1:
        return [replace(best[0], cause=replace(best[0].cause, confidence="high", check=None))]
    possible = (
        *(each.cause.key for each in sorted(findings, key=lambda each: -each.odds)),
        *map(note.key_of, sorted(undecided, key=lambda each: -each.rules.weight)),
    )
    return [replace(each, possible=possible) for each in findings]


def _with_names(rules: Rules, facts: Facts) -> Facts:
    names: dict[str, Any] = {}
    scope = ChainMap(names, facts)  # type: ignore[arg-type]
    for name, expression in rules.names:
        if (value := evaluate(expression, scope)) is not None:
            names[name] = value
    return scope


def _applies(rules: Rules, facts: Facts) -> bool | None:
    """None if nothing rules it out, but an `only if` is not known to hold."""
    is_known = True
    for condition in rules.conditions:
        if condition.kind == "not if" and evaluate(condition.expression, facts):
            return False
        if condition.kind == "only if" and not (holds := evaluate(condition.expression, facts)):
            if holds is not None:
                return False
            is_known = False
    return is_known or None


def _weigh(
    note: Note, known: KnownCause, facts: Facts, sources: Mapping[str, Source], wrap: Wrapper
) -> Finding:
    rules = known.rules
    holding = [each for each in rules.conditions if evaluate(each.expression, facts)]
    holding.sort(key=lambda condition: condition.kind != "proved if")

    def texts(key: str) -> list[str]:
        return [*rules.texts[key], *note.rules.texts[key]]

    def filled(templates: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, (fill_line(each, facts) for each in templates))))

    said = [each.say for each in holding if each.say and each.kind != "unlikely if"]
    place = _place([*rules.places, *note.rules.places], facts)
    # Against the evidence, an edit may only hide the error.
    edits = [] if any(each.kind == "unlikely if" for each in holding) else rules.texts["edit"]
    location = Location(place["file"], place["line"], place["code"]) if place else None
    span = place.get("span") if place else None
    change, location = noted_change(edits, location, span, facts, sources, wrap)
    cause = Cause(
        title=re.sub("^the ", "The ", next(iter(filled(rules.texts["title"])), known.heading)),
        advice=known.advice_for(facts),
        confidence="low",
        key=note.key_of(known),
        evidence=filled([*said, *texts("show")])[:_MOST_EVIDENCE],
        check=next(filter(None, (fill_text(each, facts) for each in texts("check"))), None),
        location=location,
        change=change,
        note=note.id,
        references=list(dict.fromkeys(filter(None, [note.url, *texts("see")]))),
    )
    return Finding(
        cause,
        _basis(note),
        proved=any(each.kind == "proved if" for each in holding),
        odds=rules.weight * math.prod(_LIKELIHOOD_RATIOS.get(each.kind, 1) for each in holding),
        words=" ".join(rules.texts["words"]) or PLACEHOLDER.sub("", known.advice),
        fault=known.fault,
    )


def _basis(note: Note) -> Basis:
    if not note.is_builtin:
        return Basis.TEAM_NOTE
    return Basis.GENERIC_NOTE if note.generic else Basis.NOTE


def _place(places: list[str], facts: Facts) -> Mapping[str, Any] | None:
    for place in places:
        found = evaluate(place, facts)
        if isinstance(found, Mapping) and all(map(found.get, ("file", "line", "code"))):
            return found
    return None
