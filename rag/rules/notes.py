"""A note: one message in its wordings, and its separate causes. docs/notes.md has the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rag.core.findings import Fault
from rag.core.patterns import lazy
from rag.errors import RagError
from rag.rules.expressions import Facts, did_you_mean, parse_expression
from rag.rules.layout import CAUSE_FENCE, RULES, split_causes
from rag.rules.templates import expressions_in, fill_text

_RULE = lazy(r"(?:[-*]\s+)?([A-Za-z]+)(?:[\s_-]+(\w+))?\s*:\s*(.*)")
_EXAMPLES = lazy(r"^(?:Fails|Example):\n+```", re.MULTILINE)
_WORD = lazy(r"\w+")
_CONDITIONS = ("only if", "not if", "proved if", "likely if", "unlikely if")
_TEXTS = ("title", "show", "check", "edit", "see", "words")
_KEYS = (*_CONDITIONS, *_TEXTS, "say", "at", "weight", "let NAME")
_PARTLY_READ = "One of the note's `cause` blocks could not be read, so read the whole note."


class Mistake(NamedTuple):
    # The note's own text at that spot, by which its line is found.
    quote: str
    message: str
    # The cause that it is in.
    heading: str = ""

    def line_in(self, text: str) -> int:
        heading = re.search(rf"^\W*{re.escape(self.heading)}", text, re.MULTILINE)
        start = heading.start() if heading else 0
        # The same words may also be a part of an earlier, longer rule.
        quote = re.escape(self.quote.strip())
        whole = re.compile(rf"(?:[:{{]|\{{if|^)[^\S\n]*{quote}\s*?(?:}}|$)", re.MULTILINE)
        at = found.start() if (found := whole.search(text, start)) else text.find(self.quote, start)
        return text.count("\n", 0, max(at, start)) + 1


class UnreadableNoteError(RagError):
    """Using the rest of such a note could name the wrong cause."""

    def __init__(self, note_id: str, mistake: Mistake) -> None:
        super().__init__(f"The note {note_id} has a mistake: {mistake.message}")
        self.mistake = mistake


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


class KnownCause(NamedTuple):
    heading: str
    advice: str
    rules: Rules
    examples: str = ""
    # With no rules at all, braces are the team's own text and not ours to fill.
    is_plain: bool = False

    @property
    def fault(self) -> Fault | None:
        """Whether its remedy is an install command, or else an edit or a diff."""
        if any("install(" in each for each in expressions_in(self.advice)):
            return Fault.PACKAGES
        return Fault.CODE if self.rules.texts["edit"] or "```diff" in self.examples else None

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
    symptoms: tuple[str, ...] = ()

    @property
    def is_builtin(self) -> bool:
        return self.id.startswith("builtin/")

    def key_of(self, cause: KnownCause) -> str:
        return f"{self.id}#{'-'.join(_WORD.findall(cause.heading.lower()))}"


def read_note(note_id: str, fields: Mapping[str, Any], body: str, url: str | None = None) -> Note:
    """`fields` is the front matter. A note that marks no cause is one cause as a whole."""
    title, wordings = fields.get("title") or note_id, tuple(fields.get("errors") or ())
    introduction, sections = split_causes(body)
    rules, text, examples = _section(note_id, introduction)
    causes = []
    for heading, section in sections:
        own, advice, shown = _section(note_id, section)
        causes.append(KnownCause(heading, advice, own, shown))
    if not causes:
        is_plain = not RULES.search(introduction)
        causes, text, rules = [KnownCause(title, text, rules, examples, is_plain)], "", Rules()
    for cause in causes:
        if f"\n{CAUSE_FENCE}\n" in f"\n{cause.advice}\n":  # It may hide another cause.
            cause.rules.texts["check"].append(_PARTLY_READ)
    generic = bool(fields.get("generic"))
    listed = fields.get("symptoms") or ()
    symptoms = (listed,) if isinstance(listed, str) else tuple(listed)
    return Note(note_id, title, wordings, text, rules, tuple(causes), generic, url, None, symptoms)


def _section(note_id: str, markdown: str) -> tuple[Rules, str, str]:
    rules, block = Rules(), RULES.search(markdown)
    if block is None:
        return rules, markdown.strip(), ""
    text = RULES.sub("", markdown, count=1)
    end = found.start() if (found := _EXAMPLES.search(text)) else len(text)
    part = ""
    try:
        for part in filter(None, map(str.strip, block[1].splitlines())):
            _add_rule(rules, part)
        for part in expressions_in(text[:end]):
            parse_expression(part)
    except (SyntaxError, ValueError, RecursionError) as error:
        why = f"{error.msg if isinstance(error, SyntaxError) else error}"
        message = f"in `{part[:80]}`, {why}{'' if why.endswith(('.', '?')) else '.'}"
        raise UnreadableNoteError(note_id, Mistake(part, message)) from error
    return rules, text[:end].strip(), text[end:].strip()


def _add_rule(rules: Rules, line: str) -> None:
    rule = _RULE.fullmatch(line)
    if rule is None:
        raise ValueError("a rule is a key, a colon and a value")
    word, second, value = rule.groups("")
    key = f"let {second}" if word.lower() == "let" else f"{word} {second}".lower().strip()
    is_expression = key in _CONDITIONS or key == "at" or key.startswith("let ")
    for expression in [value] if is_expression else expressions_in(value):
        parse_expression(expression)
    if key in _CONDITIONS:
        rules.conditions.append(Condition(key, value))
    elif key == "say":
        if not rules.conditions:
            raise ValueError("`say` needs a condition above it. Use `show` for other evidence")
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
        raise ValueError(f"`{key}` is not a rule.{did_you_mean(key, _KEYS)}")
