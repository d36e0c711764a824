"""What the page adds to a cause: the code that is fit to copy, and where to look next."""

import re

from rag.core.guards import risks
from rag.environment.commands import shell_line
from rag.results import Answer, Cause
from rag.rules.builtin import builtin_note, listings
from rag.rules.notes import KnownCause
from rag.tracebacks import parse

_CODE = re.compile(r"`([^`\n]+)`")
_STATEMENT = re.compile(r"[a-z_].*(?:\s\S|=\S|\([^)])", re.IGNORECASE)
_EXPRESSION = re.compile(r"[\w)\]][.(\[ ]")
_FILE = re.compile(r"[\w./-]+\.(?:py|json|txt|toml|ya?ml|so|bin|pt|safetensors)")
# What follows a check's colon, or "you find", is a result and not a thing to run.
_RESULT = re.compile(r"(`[^`]*`)|(?:: | you find ).*", re.DOTALL)
_REJECTED = re.compile(
    r"\b(?:(?:not|never)(?: \w+)?|instead of|rather than|in place of|out of|outside|without"
    r"|replace|remove|drop|delete|avoid)(?: the| any)? $",
    re.IGNORECASE,
)


def code_to_copy(cause: Cause, answer: Answer) -> dict[str, list[str]]:
    """Never the broken code, a step that lowers a guard, or what the advice says not to write."""
    broken = [cause.location and cause.location.code, answer.error and answer.error.failing_line]
    advised = [
        found[1]
        for found in _CODE.finditer(cause.advice)
        if _STATEMENT.match(found[1])
        and not _REJECTED.search(cause.advice[max(found.start() - 40, 0) : found.start()])
        and not any(found[1] in line for line in broken if line)
    ]
    to_run = [
        code
        for code in _CODE.findall(_RESULT.sub(lambda part: part[1] or "", cause.check or ""))
        if _EXPRESSION.search(code) and not _FILE.fullmatch(code)
    ]
    return {
        "advice": [code for code in advised if not risks(code)],
        "check": [code for code in to_run if not risks(code)],
    }


def causes_left_out(answer: Answer) -> list[KnownCause]:
    """A report may name a team's note, or a cause that this release words differently."""
    names = {key.rpartition("#")[0] for key in answer.more_causes}
    notes = map(builtin_note, names & listings().keys())
    known = {note.key_of(cause): cause for note in notes for cause in note.causes}
    return [known[key] for key in answer.more_causes if key in known]


def inspecting_command(text: str) -> str:
    """How to see the failing program's values. Only a plain script's command can be told."""
    paste = parse(text)
    paths = [each.path for error in paste.errors for each in error.frames]
    if any(re.search(r"ipykernel_\d|ipython-input|^(?:Cell )?In ?\[", path) for path in paths):
        return "%rag"
    for error in () if paste.ranks or "[rank" in text else paste.errors:
        first = error.frames[0] if error.frames else None
        if (
            first
            and first.is_editable
            and first.function == "<module>"
            and first.path[-3:] == ".py"
        ):
            words = ["rag", "run", "--", "python", first.path]
            return shell_line(words, windows="\\" in first.path)
    return "rag run -- YOUR COMMAND"
