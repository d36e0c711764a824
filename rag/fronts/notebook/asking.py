"""Asks in a child process. A kernel with torch in it must never load FAISS's OpenMP runtime too."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rag.core.records import from_json
from rag.errors import RagError
from rag.results import Answer

# -P: a folder called `rag` beside the notebook is not this package.
_COMMAND = (sys.executable, "-P", "-m", "rag", "ask", "--json")


def ask(text: str, options: Sequence[str], inspection: Mapping[str, Any] | None) -> Answer:
    """`options` are those of `rag ask`."""
    with tempfile.TemporaryDirectory(prefix="rag-") as folder:
        if inspection:
            file = Path(folder, "inspection.json")
            file.write_text(json.dumps(inspection))
            options = [*options, "--inspection", str(file)]
        finished = subprocess.run(
            [*_COMMAND, *options, *(["-"] if text else [])],
            input=text.encode(errors="replace"),
            capture_output=True,
        )
    complaints = finished.stderr.decode(errors="replace").strip().splitlines()
    if finished.returncode not in (0, 1) or not finished.stdout:
        last = complaints[-1] if complaints else f"`rag ask` ended with {finished.returncode}."
        raise RagError(last.removeprefix("rag: "))
    for line in complaints:
        print(line, file=sys.stderr)
    return from_json(Answer, json.loads(finished.stdout))
