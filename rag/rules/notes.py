"""A note: one message in its wordings, and its separate causes. docs/notes.md has the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rag.errors import RagError
from rag.rules.expressions import Facts, parse_expression
from rag.rules.templates import expressions_in, fill_text

_CAUSE = re.compile(r"^## +(.+)\n\s*?(?=^```cause$)", re.MULTILINE)
_RULES = re.compile(r"^```cause\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_RULE = re.compile(r"([a-z]+(?: if| \w+)?): *(.*)")
_EXAMPLES = re.compile(r"^(?:Fails|Example):\n+```", re.MULTILINE)
_WORD = re.compile(r"\w+")
_CONDITIONS = ("only if", "not if", "proved if", "likely if", "unlikely if")
_TEXTS = ("title", "show", "check", "edit", "see", "words")


@dataclass(slots=True)
class Condition:
    kind: str
    expression: str
    # The evidence to show when it holds.
    say: str | None = None


@dataclass(slots=True)
class Rules:
    names: list[tuple[str, str]] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    # Expressions for the line to change. The first that is known counts.
    places: list[str] = field(default_factory=list)
    texts: dict[str, list[str]] = field(default_factory=lambda: {key: [] for key in _TEXTS})
    # How common the cause is beside the others, before any evidence.
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class KnownCause:
    heading: str
    advice: str
    rules: Rules
    examples: str = ""
    # With no rules at all, braces are the team's own text and not ours to fill.
    is_plain: bool = False

    def advice_for(self, facts: Facts) -> str:
        return self.advice if self.is_plain else fill_text(self.advice, facts)


@dataclass(frozen=True, slots=True)
class Note:
    id: str
    title: str
    errors: tuple[str, ...]
    introduction: str
    # Those that all of its causes share.
    rules: Rules
    causes: tuple[KnownCause, ...]
    # Any program can print its message, so whatever knows more comes first.
    generic: bool = False
    url: str | None = None
    # When a team's note was written.
    date: str | None = None

    @property
    def is_builtin(self) -> bool:
        return self.id.startswith("builtin/")

    def key_of(self, cause: KnownCause) -> str:
        return f"{self.id}#{'-'.join(_WORD.findall(cause.heading.lower()))}"


def read_note(note_id: str, fields: Mapping[str, Any], body: str, url: str | None = None) -> Note:
    """`fields` is the front matter. A note that marks no cause is one cause as a whole."""
    title, wordings = fields.get("title") or note_id, tuple(fields.get("errors") or ())
    introduction, *sections = _CAUSE.split(body)
    try:
        rules, text, examples = _section(introduction)
        causes = []
        for heading, section in zip(sections[::2], sections[1::2], strict=True):
            own, advice, shown = _section(section)
            causes.append(KnownCause(heading.strip(), advice, own, shown))
    except ValueError as error:
        raise RagError(f"The note {note_id} has a mistake: {error}. Correct it.") from error
    if not causes:
        is_plain = not _RULES.search(body)
        causes, text, rules = [KnownCause(title, text, rules, examples, is_plain)], "", Rules()
    generic = bool(fields.get("generic"))
    return Note(note_id, title, wordings, text, rules, tuple(causes), generic, url)


def _section(markdown: str) -> tuple[Rules, str, str]:
    rules, block = Rules(), _RULES.search(markdown)
    if block is None:
        return rules, markdown.strip(), ""
    for line in filter(None, map(str.strip, block[1].splitlines())):
        try:
            _add_rule(rules, line)
        except (SyntaxError, ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, SyntaxError) else error
            raise ValueError(f"in `{line[:80]}`, {why}") from error
    text = _RULES.sub("", markdown, count=1)
    end = found.start() if (found := _EXAMPLES.search(text)) else len(text)
    for expression in expressions_in(text[:end]):
        try:
            parse_expression(expression)
        except SyntaxError as error:
            raise ValueError(f"in `{expression[:80]}`, {error.msg}") from error
    return rules, text[:end].strip(), text[end:].strip()


def _add_rule(rules: Rules, line: str) -> None:
    rule = _RULE.fullmatch(line)
    if rule is None:
        raise ValueError("a rule is a key, a colon and a value")
    key, value = rule.groups()
    is_expression = key in _CONDITIONS or key == "at" or key.startswith("let ")
    for expression in [value] if is_expression else expressions_in(value):
        parse_expression(expression)
    if key in _CONDITIONS:
        rules.conditions.append(Condition(key, value))
    elif key == "say" and rules.conditions:
        rules.conditions[-1].say = value
    elif key.startswith("let "):
        rules.names.append((key.removeprefix("let "), value))
    elif key == "at":
        rules.places.append(value)
    elif key == "weight":
        rules.weight = float(value)
    elif key in _TEXTS:
        rules.texts[key].append(value)
    else:
        raise ValueError(f"`{key}` is no rule here")
