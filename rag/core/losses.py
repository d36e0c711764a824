"""The training losses that a log reports."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from rag.core.patterns import lazy

_LOSS = lazy(
    r"(?i)(?<![\w/])(?P<name>(?:(?:val\w*|eval\w*|test|best|min) |[\w/]{0,30}?)loss[\w/]{0,30})"
    r"""['"]? {0,9}[:=]?[ \t]{0,20}(?:tensor\(|['"])?"""
    r"(?P<value>[-+]?(?:nan|inf|\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+|0))"
    r"(?:\.0+)?"  # Lightning pads even a NaN with zeros.
    r"(?![\w.]| (?:values?|is|was|in|at|when|after|if|or|and|detected|check)\b)"
)
_NOT_TRAINING = lazy(r"(?i)^(?:val|eval|test|dev|best|min)|[_/](?:val|eval|test)|scale|weight")
_TOTAL = lazy(r"(?i)(?:(?:train\w*?|total|avg|mean)[_/]?)?loss(?:[_/](?:step|epoch|train))?$")
# Trainer logs a NaN loss as 0.
_NAN_GRADIENT = lazy(r"""grad_norm['"]?: ['"]?nan""")
_LONGEST_LINE = 2000


class LoggedLoss(NamedTuple):
    value: float
    line: str


def logged_losses(log: str) -> Iterator[LoggedLoss]:
    """One for each line. A part of the loss may be NaN while the total is sound."""
    for line in log.splitlines():
        if "loss" not in (lower := line.lower()) or "skip" in lower or len(line) > _LONGEST_LINE:
            continue
        found = [each for each in _LOSS.finditer(line) if not _NOT_TRAINING.search(each["name"])]
        totals = [each for each in found if _TOTAL.match(each["name"])]
        if values := [float(each["value"]) for each in totals or found]:
            is_nan = any(map(math.isnan, values)) or (not values[0] and _NAN_GRADIENT.search(line))
            yield LoggedLoss(math.nan if is_nan else values[0], line.strip())


def lasting_nan(log: str) -> tuple[list[LoggedLoss], list[LoggedLoss]]:
    """The losses before, and the NaNs that the log ends in."""
    losses = list(logged_losses(log))
    start = len(losses)
    while start and math.isnan(losses[start - 1].value):
        start -= 1
    return losses[:start], losses[start:]
