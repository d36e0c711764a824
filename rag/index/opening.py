"""Settings to an index that is ready to be asked."""

from rag.config import Settings
from rag.errors import RagError
from rag.index.folder import holds_index
from rag.index.manifest import Manifest, is_stale, read_manifest
from rag.index.snapshot import Snapshot


def find_manifest(settings: Settings) -> Manifest | None:
    """None if no index was chosen and none was built."""
    if holds_index(settings.index):
        return read_manifest(settings.index)
    if settings.index_is_default:
        return None
    arguments = "--config FILE" if settings.sources else f"DUMP --index {settings.index}"
    raise RagError(
        f"There is no index in {settings.index}. "
        f"Check the path, or build one: `rag build-index {arguments}`."
    )


def open_index(settings: Settings) -> Snapshot | None:
    manifest = find_manifest(settings)
    if manifest is None:
        return None
    if is_stale(manifest):
        from rag.index.build import refresh

        refresh(settings)
    return Snapshot.open(settings.index)
