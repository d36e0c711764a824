"""The condition of the `if` or `assert` that raised, where no probe recorded it."""

import ast
from pathlib import Path
from typing import Any

from rag.core.source import Source
from rag.evidence.source_files import Access, holds, read_source
from rag.tracebacks import Frame


def written_guard(frame: Frame, access: Access | None) -> dict[str, Any]:
    """From the frame's file if that still has its line, or else from a whole `assert` line."""
    if not (frame.code or "").startswith(("raise ", "assert ")):
        return {}
    from rag.probe.conditions import requirement
    from rag.probe.expressions import blocks_at

    source = Source(frame.path, (access and read_source(Path(frame.path), access)) or "")
    if frame.line and holds(source, frame):
        needed = requirement(blocks_at(source.tree, frame.line))
    else:
        needed = requirement(blocks_at(Source("", frame.code or "").tree, 1))
    return {"guard": {"requires": ast.unparse(needed)}} if needed else {}
