"""The exact code that a frame was running, or that a pattern found."""

import ast
from collections.abc import Sequence

from rag.core.source import Source, Span
from rag.tracebacks import Frame


def statement_at(source: Source, line: int, column: int = 0) -> Span | None:
    """The statement at this column of the stripped line."""
    text = source.line(line)
    if not text.strip():
        return None
    column = min(len(text) - len(text.lstrip()) + column, len(text) - 1)
    at = source.offset(line, column)
    around = [node for node in source.around(Span(at, at + 1)) if isinstance(node, ast.stmt)]
    return source.header(around[-1]) if around else None


def running_at(source: Source, frame: Frame, probed: Sequence[int] | None) -> Span | None:
    """The expression that the probe or the carets name, or else the line's only statement."""
    line = frame.line or 0
    whole = statement_at(source, line)
    if whole is None:
        return None
    text = source.line(line)
    start = source.offset(line, len(text) - len(text.lstrip()))
    end = start + len(text.strip())
    if probed and probed[2] <= len(source.lines):
        return source.span_at(*probed)
    if frame.marked and frame.code == text.strip():
        marked = Span(start + frame.marked[0], start + frame.marked[1])
        # Carets that fit no node have slipped in the paste. They stop at the end of the line.
        for span in map(source.span, reversed(list(source.around(marked)))):
            if span.start == marked.start and min(span.end, end) == marked.end:
                return span
    rest = source.text[whole.end : end].partition("#")[0]
    return None if rest.strip("; \t") else whole
