"""What --out writes."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rag.errors import RagError, first_line
from rag.evaluation.metrics import DEPTH
from rag.evaluation.query_set import write_set
from rag.evaluation.run import PRODUCT, Run


def prepare_folder(folder: Path) -> None:
    """Fails before a long run, not after it."""
    with _failures_named(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def write_files(
    folder: Path, figures: Mapping[str, Any], pages: Mapping[str, str], run: Run | None = None
) -> None:
    """`pages` are by file name."""
    texts = {"report.json": json.dumps(figures, indent=2) + "\n", **pages}
    if run:
        for system in run.outcomes[0].rankings:
            name = "run.trec" if system == PRODUCT else f"run-{system}.trec"
            texts[name] = "".join(_trec_lines(run, system))
    with _failures_named(folder):
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        if run and run.query_set.origin == "held-out":
            write_set(run.query_set, folder / "held-out")


def _trec_lines(run: Run, system: str) -> Iterator[str]:
    """trec_eval sorts by score and breaks ties its own way, so the score is the rank, reversed."""
    for outcome in run.outcomes:
        for rank, thread_id in enumerate(outcome.rankings[system], 1):
            yield f"{outcome.query.id} Q0 {thread_id} {rank} {DEPTH + 1 - rank} {system}\n"


@contextmanager
def _failures_named(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RagError(
            f"Cannot write to {folder}: {first_line(error)}. Give --out a folder you may write to."
        ) from error
