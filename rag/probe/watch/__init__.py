"""Checks a running job for mistakes that raise nothing. Each file holds one family of checks.

A check records what it saw. `rag.diagnosis.watched` turns the record into a cause.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .chance import Chance
from .data import Data
from .finite import Finite
from .gradients import Gradients
from .job import Job
from .losses import Losses
from .memory import KeptGraphs
from .modes import Modes
from .parameters import Parameters
from .progress import TrainingProgress
from .ranks import Ranks
from .rates import Rates
from .states import States
from .steps import MissingCalls

# A vague finding gives way to any before it, so its check comes late.
_CHECKS = (States, Finite, MissingCalls, Gradients, Parameters, Rates, Modes, Data, Ranks, Losses)


def install(report: Callable[[dict[str, Any]], None]) -> Job:
    """Call it once, after torch is imported."""
    job = Job(sys.modules["torch"], report)
    for check in (*_CHECKS, KeptGraphs, Chance, TrainingProgress):
        job.add(check)
    return job
