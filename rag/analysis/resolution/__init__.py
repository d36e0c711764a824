"""Whether a thread was solved, and by which post."""

from rag.analysis.resolution.issues import duplicated_issue, is_automated
from rag.analysis.resolution.verdict import ThreadVerdict, resolve

__all__ = ["ThreadVerdict", "duplicated_issue", "is_automated", "resolve"]
