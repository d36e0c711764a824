"""The mistakes in a note that can be read, such as a misspelt fact, which is only ever unknown."""

from collections.abc import Iterator
from typing import Any

from rag.rules.edits import edit_parts
from rag.rules.expressions import parse_expression
from rag.rules.layout import CAUSE_FENCE
from rag.rules.notes import Mistake, Note, Rules
from rag.rules.schema import InspectedFacts, Place
from rag.rules.templates import PLACEHOLDER, expressions_in
from rag.rules.type_checking import Scope, TypeChecker, either, fields_of, pattern_mistake

_SHARED = ("only if", "not if")
_BLANK = str | float | list[int]
_STRAY_BLOCK = "This `cause` block is not read. Give it its own `##` heading and a closing fence."


def mistakes_in(note: Note) -> Iterator[Mistake]:
    scope = dict(fields_of(InspectedFacts))
    for blank in PLACEHOLDER.findall("\n".join(note.errors)):
        name = blank.strip()
        scope[name] = either(scope.get(name, _BLANK), _BLANK)
        if not name.isidentifier():
            yield Mistake(f"{{{{{blank}}}}}", f"The blank `{blank}` needs a name of one word.")
    yield from _in_section(note.rules, note.introduction, scope)
    ignored = [each.expression for each in note.rules.conditions if each.kind not in _SHARED]
    for quote in (*ignored, *note.rules.texts["title"], *note.rules.texts["edit"]):
        yield Mistake(quote, "This rule has no effect above the first cause. Move it into one.")
    for cause in note.causes:
        heading = cause.heading if len(note.causes) > 1 else ""
        advice = "" if cause.is_plain else cause.advice
        for each in _in_section(cause.rules, advice, dict(scope)):
            yield each._replace(heading=heading)
        if stray := f"\n{cause.advice}".partition(f"\n{CAUSE_FENCE}\n")[2]:
            yield Mistake(stray.strip().partition("\n")[0], _STRAY_BLOCK, heading)


def _in_section(rules: Rules, text: str, scope: dict[str, Any]) -> Iterator[Mistake]:
    """Adds the section's `let` names to `scope`."""
    for name, expression in rules.names:
        found, mistakes = _checked(expression, scope)
        scope[name] = either(scope.get(name, found), found)
        yield from mistakes
    for condition in rules.conditions:
        yield from _checked(condition.expression, scope)[1]
    for place in rules.places:
        yield from _checked(place, scope, Place)[1]
    said = [each.say or "" for each in rules.conditions]
    for template in (*said, *(line for lines in rules.texts.values() for line in lines), text):
        for expression in expressions_in(template):
            yield from _checked(expression, scope)[1]
    for edit in rules.texts["edit"]:
        if mistake := pattern_mistake(edit_parts(edit)[1]):
            yield Mistake(edit, mistake)


def _checked(expression: str, scope: Scope, wanted: Any = Any) -> tuple[Any, list[Mistake]]:
    checker = TypeChecker()
    try:
        found = checker.expect(parse_expression(expression), wanted, scope)
    except RecursionError:
        return Any, [Mistake(expression, "The expression is nested too deeply.")]
    return found, [Mistake(expression, each) for each in dict.fromkeys(checker.mistakes)]
