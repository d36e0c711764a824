"""The threads that `--online` fetched. `indexing/kept.py` gives them an index of their own."""

import heapq
from pathlib import Path

from rag.core.settings import home
from rag.results import Result

_CONFIDENCE = ("high", "low", "none")


def kept_folder() -> Path:
    return home() / "online"


def kept_files() -> list[Path]:
    return sorted(kept_folder().glob("*/issues/*/*.json"))


def merged(local: list[Result], kept: list[Result], k: int) -> list[Result]:
    """Two indexes' scores are hardly comparable, so confidence decides first."""
    taken = {each.id for each in local}
    related = [each for each in kept if each.confidence != "none" and each.id not in taken]

    def order(result: Result) -> tuple[int, bool, float]:
        is_sure_note = result.kind == "builtin" and result.confidence == "high"
        return _CONFIDENCE.index(result.confidence), not is_sure_note, -result.score

    return list(heapq.merge(local, sorted(related, key=order), key=order))[:k]
