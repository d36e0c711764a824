"""Leaves snapshots and findings in the job's private folder."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .collecting import chain, snapshot
from .hooks import is_ours
from .sampler import own_rank
from .stack import frames_of

# A test run or a pool of workers can fail in many places and go on.
_MAX_SURVIVED = 12
_NUMBERS = itertools.count()


class Recorder:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._seen: dict[object, int] = {}

    def record(self, error: BaseException, fatal: bool, forked: bool) -> None:
        for link in chain(error):
            places = tuple((frame.file, frame.line) for frame in frames_of(link))
            site = (os.getpid(), type(link), places)
            is_news = site not in self._seen and len(self._seen) < _MAX_SURVIVED
            if is_news or (fatal and self._seen.get(site) != id(link)):
                self._seen[site] = id(link)
                with _one_thread() if forked else contextlib.nullcontext():
                    leave(self._folder, ".json", snapshot(link))


def report(folder: str, record: dict[str, Any]) -> None:
    """A finding of the watch, which `rag run` shows while the job goes on."""
    leave(folder, ".found", {"pid": os.getpid(), "rank": own_rank()} | record)


def leave(folder: str, suffix: str, record: dict[str, Any]) -> None:
    if not is_ours(folder):
        return
    # A launcher may end this process at any moment, so the file appears whole or not at all.
    draft = Path(folder, f"{time.time_ns()}-{os.getpid()}-{next(_NUMBERS)}.part")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(record), encoding="ascii")
    draft.rename(draft.with_suffix(suffix))


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """A forked process that uses its parent's OpenMP threads waits for them for ever."""
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 1
    if torch and before > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if torch and before > 1:
            torch.set_num_threads(before)
