"""`%rag watch`: the watch of `rag run --watch`, in the kernel itself."""

import importlib
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from rag.fronts.notebook.live_frames import cell_sources
from rag.fronts.wording import unseen_by_watch
from rag.probe.passive import Record
from rag.probe.watch import install
from rag.probe.watch.job import Job


class CellWatch:
    """Takes each cell for a job of its own, which may go on with an earlier cell's model."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._job: Job | None = None
        self._show: Callable[[Record], None] | None = None
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def switch(self, show: Callable[[Record], None] | None) -> None:
        """`show` gets the inspection of each finding, and None turns the watch off."""
        self._show = show
        if show:
            importlib.import_module("torch")
            self._job = self._job or install(self._report)
            self._job.is_on = True
        elif self._job:
            self._job.stop()

    def _before_cell(self, _: object) -> None:
        if self._job:
            self._job.restart()

    def _after_cell(self, result: Any) -> None:
        if self._job:
            self._job.finish(is_cut_short=not (result and result.success))

    def _report(self, record: Record) -> None:
        if limit := unseen_by_watch(record):
            print(f"rag: {limit}", file=sys.stderr)
        elif "files" in record and self._show:
            cells = cell_sources(self._shell)
            self._show({"watched": [record], "files": record["files"], "cells": cells})


@cache
def watch_of(shell: Any) -> CellWatch:
    """Torch is patched once, however often the extension is loaded."""
    return CellWatch(shell)
