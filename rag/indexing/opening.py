"""Opens the index that the settings name. With no index, nothing heavy is imported."""

from typing import TYPE_CHECKING

from rag.core.settings import Settings
from rag.store.manifest import is_stale
from rag.store.opening import find_manifest

if TYPE_CHECKING:
    from rag.store.snapshot import Snapshot


def open_index(settings: Settings) -> "Snapshot | None":
    """Refreshes an index that another release derived. None if there is no index."""
    manifest = find_manifest(settings)
    if manifest is None:
        return None
    if is_stale(manifest):
        from rag.indexing.build import refresh

        refresh(settings)
    from rag.store.snapshot import Snapshot

    return Snapshot.open(settings.index)
