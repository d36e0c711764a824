"""The `if` or `assert` that raised, tied to the arguments of the user's call."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rag.core.findings import Basis, Fault, Finding
from rag.diagnosis.arguments import Passed, callee_name, passed_by_keyword
from rag.diagnosis.stated import nearest_multiples, quoted_remedy, stated_change, stated_remedy
from rag.evidence.failure import Failure
from rag.evidence.phrases import phrase
from rag.results import Cause

# Other errors are about a missing name, file or package, whatever the check around them reads.
_REFUSALS = ("ValueError", "AssertionError", "TypeError", "RuntimeError", "NotImplementedError")
_LONGEST = 200


def guard_or_message(failure: Failure) -> list[Finding]:
    """A check that concerns none of the user's arguments says no more than its message does."""
    guard = failure.facts.get("guard", {})
    needed = guard.get("requires", "")
    is_refusal = failure.facts["type"] in _REFUSALS and "calls" not in failure.facts.get(
        "lookup", {}
    )
    if not is_refusal or not 0 < len(needed) <= _LONGEST:
        return stated_remedy(failure)
    passed = list(_live_arguments(failure, guard)) or _named_arguments(failure, guard)
    if not passed:
        return stated_remedy(failure)

    values = {value["name"]: value for value in guard.get("values", ())}
    is_sure = (
        bool(guard.get("arguments"))
        and failure.facts["type"] in ("ValueError", "AssertionError")
        and values.keys() == {each.parameter for each in passed}
        and all(isinstance(each.node, ast.Constant | ast.UnaryOp) for each in passed)
    )
    codes = [f"`{each.code}`" for each in passed]
    renamed = {e.parameter: e.code for e in passed if e.code.partition("=")[0] != e.parameter}
    advice = [
        f"It checks that `{needed}`.",
        *(f"Your `{code}` is its `{parameter}`." for parameter, code in renamed.items()),
        f"Change {' or '.join(codes)} so that this holds.",
        _multiples(needed, values),
    ]
    shown = {each["parameter"]: each["value"] for each in guard.get("arguments", ())} | values
    cause = Cause(
        title=f"`{passed[0].callee}` refuses {' with '.join(codes)}",
        advice=f"{' '.join(advice).strip()}\n\n{quoted_remedy(failure)}".strip(),
        confidence="high" if is_sure else "low",
        key="rule/guard",
        evidence=[
            f"{renamed.get(name, name)} is {phrase(value)}"
            for name, value in shown.items()
            if value["kind"] != "str"
        ],
        check=None if is_sure else "Print what you pass: it should meet that requirement.",
        location=passed[0].location,
        change=stated_change(failure),
    )
    # Another release may take an option that this one refuses, but hardly a number or data.
    literals = (each.node.value for each in passed if isinstance(each.node, ast.Constant))
    fault = Fault.CODE if all(type(each) in (int, float) for each in literals) else None
    return [Finding(cause, Basis.RULE if is_sure else Basis.STATED, fault=fault)]


def _live_arguments(failure: Failure, guard: Mapping[str, Any]) -> Iterator[Passed]:
    for argument in guard.get("arguments", ()):
        if source := failure.sources.get(argument["file"]):
            *around, node = source.around(source.span_at(*argument["node"]))
            calls = [each for each in around if isinstance(each, ast.Call)]
            if calls and isinstance(node, ast.expr):
                name = callee_name(calls[-1])
                yield Passed(name, argument["parameter"], node, source.location(node.lineno))


def _named_arguments(failure: Failure, guard: Mapping[str, Any]) -> list[Passed]:
    """By name alone. With live values, that leaves the settings that an object was built with."""
    names = re.findall(r"self\.(\w+)" if "values" in guard else r"\w+", guard["requires"])
    passed = passed_by_keyword(failure, names)
    failing = failure.facts.get("line", "")
    return [
        each
        for each in passed
        if f"self.{each.parameter}" in guard["requires"] or f"{each.parameter}=" in failing
    ]


def _multiples(needed: str, values: Mapping[str, Any]) -> str:
    found = re.fullmatch(r"([\w.\[\]-]+) % ([\w.\[\]-]+) == 0", needed)
    if not found:
        return ""
    size, step = (str(values.get(name, {}).get("value", name)) for name in found.groups())
    return nearest_multiples(int(size), int(step)) if (size + step).isdecimal() else ""
