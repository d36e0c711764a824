"""Whether a thread was solved, and by which post."""

from rag.index.resolution.verdict import Resolution, resolve

__all__ = ["Resolution", "resolve"]
