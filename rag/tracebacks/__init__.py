"""Pasted text -> root error, signature, frames and prose."""

from rag.tracebacks.model import Error, Frame, Paste
from rag.tracebacks.parser import parse
from rag.tracebacks.reading import read_paste
from rag.tracebacks.signatures import mask

# Stored signatures are rebuilt when this changes: raise it with any change to their text.
PARSER_VERSION: int = 3

__all__ = ["PARSER_VERSION", "Error", "Frame", "Paste", "mask", "parse", "read_paste"]
