"""Records the state of a failed program, from inside it.

This package is loaded into the user's own Python, where `rag` is not installed. So it uses only
the standard library of Python 3.9 and relative imports, and finds torch in `sys.modules`.
"""

from .collecting import snapshot

__all__ = ["snapshot"]
