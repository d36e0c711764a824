"""Gives a cause the install command that its advice leads with, as data."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from rag.core.patterns import lazy
from rag.results import Cause, Change

if TYPE_CHECKING:
    from rag.environment.commands import Plan
    from rag.environment.setup import Setup

# What stands before a command that is a second choice, or right only in some cases.
_NOT_FIRST = lazy(r"(?i)\b(?:or(?! later| newer)|otherwise|if|instead|unless)\b")


def with_command(cause: Cause, setup: "Callable[[], Setup]") -> Cause:
    """Only a command that the installer built counts, never one that a text merely holds."""
    if cause.change or "install" not in cause.advice:
        return cause
    shown = [
        (found.start(), plan.commands[0])
        for plan in setup().plans
        if _can_run(plan)
        if (found := re.search(_alone(plan.lines[0]), cause.advice))
    ]
    if not shown:
        return cause
    start, command = min(shown)
    before = cause.advice[:start].strip()
    *earlier, lead = re.split(r"(?<=\.)\s+", before)
    # A note starts with its remedy. The other diagnosers explain first.
    if _NOT_FIRST.search(lead) or "```" in before or (cause.note and earlier):
        return cause
    return replace(cause, change=Change(command=list(command)))


def _can_run(plan: "Plan") -> bool:
    """One install command, with no version left for the user to fill in."""
    words = plan.commands[0] if len(plan.commands) == 1 else ()
    return "install" in words and not any(word.endswith("==VERSION") for word in words)


def _alone(line: str) -> str:
    """As inline code or as a block, with no command before or after it."""
    line = re.escape(line)
    return rf"(?<!`, then )`{line}`(?!, then `)|```\w*\n{line}\n```"
