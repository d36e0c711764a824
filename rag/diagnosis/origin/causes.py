"""Turns what the traps find into causes, and into the place of causes that lack one."""

import ast
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rag.core.changes import change_of
from rag.core.findings import Basis, Fault, Finding
from rag.diagnosis.origin import (
    containers,
    files,
    hooks,
    mix_ups,
    names,
    settings,
    tensors,
    wrong_types,
)
from rag.diagnosis.origin.code import TangledSourceError
from rag.diagnosis.origin.flow import Step
from rag.diagnosis.origin.made import maker
from rag.diagnosis.origin.scene import Blame, Scene
from rag.diagnosis.rank import ranked
from rag.evidence.failure import Failure
from rag.results import Cause, Location

log = logging.getLogger(__name__)
_KINDS = (names, mix_ups, settings, wrong_types, containers, hooks, tensors, files)
_TRAPS = [trap for kind in _KINDS for trap in kind.TRAPS]
_MOST_CAUSES = 2
_FITS = "this cause fits if it is already wrong there"
_MOST_PLACES = 4


def traced_causes(failure: Failure) -> list[Finding]:
    error = failure.paste.error
    if not error or not failure.sources:
        return []
    scene = Scene(failure, error)
    found = sorted(_within_limit(scene), key=lambda pair: (not pair[0].is_sure, pair[0].is_plain))
    causes: dict[Location | None, Finding] = {}
    for blame, step in found:
        # Two lines that would give the same value cannot both be the one.
        rivals = {b.at for b, _ in found if b.is_sure and b.gives and b.gives == blame.gives}
        is_sure = blame.is_sure and (len(rivals) < 2 or not blame.is_plain)
        cause = _cause(scene, blame, step, is_sure)
        basis = Basis.RULE if blame.is_plain else Basis.TRACE
        causes.setdefault(cause.location, Finding(cause, basis, fault=Fault.CODE))
        if len(causes) == _MOST_CAUSES:
            break
    return list(causes.values())


def where_made(failure: Failure) -> list[Finding]:
    error = failure.paste.error
    scene = error and Scene(failure, error)
    try:
        found = scene and (maker(scene) or files.absent(scene))
    except TangledSourceError:
        return []
    if not scene or not found or not scene.is_whole:
        return []
    return [Finding(_cause(scene, *found, is_sure=False), Basis.GUESS)]


def with_origins(
    failure: Failure, found: Sequence[Finding], traced: Sequence[Finding]
) -> list[Finding]:
    """Adds the traced causes. A sure note keeps its words, and may get their line and edit."""
    best = next(iter(ranked(found)), None)
    if not (traced and best and best.is_sure and best.basis in (Basis.NOTE, Basis.API_CHANGE)):
        return [*traced, *found]
    origin, note = traced[0].cause, best.cause
    if traced[0].basis is Basis.TRACE and traced[0].is_sure:
        is_known = note.change and note.location == origin.location
        return list(found) if is_known else [*traced, *found]
    stack = [(each["file"], each["line"]) for each in failure.facts["stack"]]
    is_placed = note.change or (
        note.location and (note.location.file, note.location.line) not in stack
    )
    is_only = len(traced) == 1 and origin.key == "origin/no-return" and not is_placed
    if (traced[0].is_sure and origin.change) or is_only:
        evidence = [*note.evidence, f"{origin.title}."]
        note = replace(note, location=origin.location, change=origin.change, evidence=evidence)
    return [replace(best, cause=note), *(each for each in found if each.cause.key != note.key)]


def _within_limit(scene: Scene) -> list[tuple[Blame, Step]]:
    found = []
    try:
        for pair in _blames(scene):
            found.append(pair)
    except TangledSourceError:
        scene.is_whole = False
    if scene.is_whole:
        return found
    log.warning(
        "The failing line's values may come from too many places to follow them all, "
        "so only the nearest were checked."
    )
    # A line that was not reached may give the same value.
    return [(replace(b, is_sure=b.is_sure and not b.is_plain), step) for b, step in found]


def _blames(scene: Scene) -> Iterator[tuple[Blame, Step]]:
    for step in scene.steps:
        for trap in _TRAPS:
            if not (blame := trap(step, scene)):
                continue
            agrees = scene.agrees(step, blame.gives) if blame.gives else True
            if agrees or (agrees is None and not blame.is_plain):
                yield replace(blame, is_sure=blame.is_sure and bool(agrees)), step


def _cause(scene: Scene, blame: Blame, step: Step, is_sure: bool) -> Cause:
    at = blame.at if isinstance(blame.at, Location) else scene.code.location(blame.at)
    nodes = (each.node for each in step.trail() if not isinstance(each.node, ast.alias))
    places = dict.fromkeys(map(_label, [at, *map(scene.code.location, nodes)]))
    way = list(places)
    if len(way) > _MOST_PLACES:
        way[_MOST_PLACES - 2 : -1] = ["..."]
    return Cause(
        title=blame.title
        if blame.title.startswith("`")
        else blame.title[0].upper() + blame.title[1:],
        advice=blame.advice,
        confidence="high" if is_sure else "low",
        key=f"origin/{blame.key}",
        evidence=[f"The value's way to the failure: {' -> '.join(way)}."] if way[1:] else [],
        check=None if is_sure else f"Print the value just after {_label(at)}: {_FITS}.",
        location=at,
        change=change_of(scene.editable, blame.edits) if blame.edits else None,
    )


def _label(at: Location) -> str:
    return f"{Path(at.file).name}:{at.line}"
