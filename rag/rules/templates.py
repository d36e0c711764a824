"""A note's text in the user's own numbers and names."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from rag.core.patterns import lazy
from rag.environment.commands import Plan, inline
from rag.rules.expressions import Facts, evaluate
from rag.rules.grammar import VALUE, agreeing
from rag.rules.installs import install_functions

PLACEHOLDER = lazy(r"\{\{(.+?)\}\}(?!\})")
_MISSING = "\0"
_CONDITION = lazy(r"\s*if\b(.*)")
# These stand for a sentence's `{{if ...}}`, by whether it is known to hold.
_UNMET, _MET = "\2", "\3"
# It may be wrapped over lines. A code block goes with the sentence that leads in to it.
_UNMET_SENTENCE = lazy(
    r"\x02(?:`[^`\n]*`|[^\n]|\n(?!\n|```| *(?:[-*]|\d+\.) ))*?"
    r"(?:[.!?](?: +|$)|:\s*^```(?s:.*?)^```$|$(?=\n(?:\n|```| *(?:[-*]|\d+\.) |\Z)|\Z))",
    re.MULTILINE,
)
_FENCED = lazy(r"(^```.*?^```$)", re.MULTILINE | re.DOTALL)
# Up to a full stop that is outside inline code.
_SENTENCE = lazy(r"(?:`[^`\n]*`|[^\n])+?(?:[.!?] +|$)", re.MULTILINE)
# What can neither start another command in a shell nor make a link in Markdown.
_INERT = lazy(r"(?!.*(?:\]\(|://))[\w .,:/@=+*\[\]()…-]+")
_LONGEST_VALUE = 100
_MOST_ITEMS = 3
# A command can be given even where there are no facts.
_COMMANDS = {f"{name}()": function for name, function in install_functions().items()}
_CONFLICT = lazy("\1(\\d+)\1")


def fill_line(template: str, facts: Facts) -> str | None:
    """None if it needs a value that is unknown."""
    filled = _filled(template, facts, [], inert=False)
    return None if _MISSING in filled or (template and not filled) else filled.rstrip()


def expressions_in(template: str) -> list[str]:
    """Those between double braces, conditions included."""
    found = PLACEHOLDER.findall(template)
    return [condition[1] if (condition := _CONDITION.match(each)) else each for each in found]


def fill_text(template: str, facts: Facts) -> str:
    """Markdown, without the sentences and code blocks that need a value that is unknown.

    One with an install command that does not fit gives way to the conflict.
    """
    plans: list[Plan] = []

    def conflicts(text: str) -> str:
        return "".join(f"{' '.join(plans[int(i)].remarks)} " for i in _CONFLICT.findall(text)[:1])

    kept = ""
    for piece in _FENCED.split(_filled(template, facts, plans, inert=True)):
        if not piece.startswith("```"):
            kept += _SENTENCE.sub(lambda s: conflicts(s[0]) if _MISSING in s[0] else s[0], piece)
        elif _MISSING not in piece:
            kept += piece
        else:
            kept = re.sub(r"(?:^|(?<=[.\n]))[^.\n]*:\s*\Z", "", kept)  # Its lead-in goes with it.
            kept += f"\n\n{conflicts(piece)}" if _CONFLICT.search(piece) else ""
    shown = [plan for plan in plans if plan.commands and plan.lines[0] in kept]
    remarks = dict.fromkeys(remark for plan in shown for remark in plan.remarks)
    kept = kept.rstrip() + ("\n\n" if kept.rstrip().endswith("```") else " ") + " ".join(remarks)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]+$", "", kept, flags=re.MULTILINE)).strip()


def _filled(template: str, facts: Facts, plans: list[Plan], *, inert: bool) -> str:
    """Adds the plans of its install commands to `plans`."""
    scope = ChainMap(facts, _COMMANDS)  # type: ignore[arg-type]

    def value(placeholder: re.Match[str]) -> str:
        if condition := _CONDITION.match(placeholder[1]):
            return _MET if evaluate(condition[1], scope) else _UNMET
        found = evaluate(placeholder[1], scope)
        if isinstance(found, Plan):
            plans.append(found)
            if not found.commands:
                return f"{_MISSING}\1{len(plans) - 1}\1"
            in_block = len(re.findall("(?m)^```", template[: placeholder.start()])) % 2
            return "\n".join(found.lines) if in_block else inline(found.lines)
        text = " ".join(_spoken(found).replace("`", "'").split())
        # The note's own words, as in `{{name or "the model's head"}}`, need no check.
        if text and (not inert or _INERT.fullmatch(text) or text in placeholder[1]):
            return VALUE + (text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…")
        return _MISSING

    filled = re.sub(f"{_MET} *", "", agreeing(PLACEHOLDER.sub(value, template)))
    filled = _FENCED.sub(lambda block: block[0].replace(_UNMET, _MISSING), filled)
    return _UNMET_SENTENCE.sub("", filled)


def _spoken(value: Any) -> str:
    if value is None or value is False:
        return ""
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".") if abs(value) >= 0.1 else f"{value:.2g}"
    if isinstance(value, list):
        if all(isinstance(item, int) for item in value):
            return str(value)
        more = ", …" if len(value) > _MOST_ITEMS else ""
        return ", ".join(map(_spoken, value[:_MOST_ITEMS])) + more
    if isinstance(value, Mapping):
        if "shape" in value:
            return f"{value.get('dtype', '')} {value['shape']}"
        return str(value.get("code") or value.get("name") or value.get("type") or "")
    return str(value)
