"""Moves an edit that puts a number in a size's place to where that size comes from."""

import ast
import re
from dataclasses import replace

from rag.core.changes import change_of
from rag.core.source import Source
from rag.diagnosis.origin.code import Code
from rag.diagnosis.origin.flow import Flow, Step
from rag.evidence.failure import Failure
from rag.results import Cause

_MEASURED = re.compile(r"\blen\(|\.shape\b|\.size\(")


def lifted(cause: Cause, failure: Failure) -> Cause:
    """`MLP(7)` keeps the class general, where `nn.Linear(7, ...)` would ignore its argument."""
    if not cause.change or len(edits := cause.change.edits) != 1:
        return cause
    before = failure.sources[edits[0].file]
    after = Source(before.file, before.edited(edits))
    pairs = zip(_expressions(before), _expressions(after), strict=False)
    old, new = next(((a, b) for a, b in pairs if type(a) is not type(b)), (None, None))
    if old is None or not re.fullmatch(r"\d+", number := ast.unparse(new or old)):
        return cause
    if before.edited([before.replace(old, number)]) != after.text:  # It is some other edit.
        return cause
    code = Code(failure.sources.values())
    flow, given = Flow(code, {}), list[ast.expr]([old])
    while isinstance(name := given[-1], ast.Name):
        bindings = code.bindings(name, name.id)
        uses = [each for each in code.read[name.id] if code.bindings(each, name.id) == bindings]
        if len(bindings) != 1 or sum(isinstance(each, ast.Name) for each in uses) != 1:
            break
        passed = [each for each in flow.before(Step(bindings[0])) if each.is_same]
        if len(passed) != 1 or passed[0].path or not isinstance(passed[0].node, ast.expr):
            break
        given.append(passed[0].node)
    if _MEASURED.search(size := ast.unparse(given[-1])):
        # The program says that the two must agree, and a number would only hide that they do not.
        advice = (
            f"The size is `{size}`, and the data has {number}. Find out which of them is wrong."
        )
        return replace(cause, advice=f"{advice} {cause.advice}", confidence="low", change=None)
    change = change_of(failure.sources, [code.source(given[-1]).replace(given[-1], number)])
    return replace(cause, location=code.location(given[-1]), change=change) if change else cause


def _expressions(source: Source) -> list[ast.expr]:
    return [node for node in ast.walk(source.tree) if isinstance(node, ast.expr)]
