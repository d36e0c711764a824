"""Finds the index that the settings name."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from rag.core.settings import Settings
from rag.errors import RagError

if TYPE_CHECKING:
    from rag.store.manifest import Manifest


def find_manifest(settings: Settings) -> "Manifest | None":
    """None if no index was chosen and none was built."""
    if settings.index.exists():
        from rag.store.folder import holds_index
        from rag.store.manifest import read_manifest

        if holds_index(settings.index):
            return read_manifest(settings.index)
    if settings.index_is_default:
        return None
    arguments = "--config FILE" if settings.sources else f"DUMP --index {settings.index}"
    raise RagError(
        f"There is no index in {settings.index}. "
        f"Check the path, or build one: `rag build-index {arguments}`."
    )


def holds_notes(folder: Path, manifest: "Manifest") -> bool:
    """Whether a team's notes are in it, without loading it. Yes, if that cannot be told."""
    import sqlite3

    from rag.store.database import DURABLE_FILE, open_published

    try:
        with closing(open_published(folder / manifest.generation / DURABLE_FILE)) as threads:
            return bool(threads.execute("SELECT 1 FROM threads WHERE kind = 'note'").fetchone())
    except (sqlite3.Error, ValueError):
        return True
