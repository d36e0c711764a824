"""What `rag info` reports. It loads no model and changes nothing."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from sqlite3 import DatabaseError
from typing import Any

from rag.core.settings import Settings
from rag.sources.files import find_files
from rag.store.database import DURABLE_FILE, open_published
from rag.store.durable import ThreadStore
from rag.store.manifest import (
    DamagedIndexError,
    Manifest,
    damaged_files,
    is_stale,
)
from rag.store.opening import find_manifest


def describe_index(settings: Settings, *, check: bool) -> dict[str, Any] | None:
    """None if there is no index."""
    manifest = find_manifest(settings)
    return _index(settings.index, manifest, check) if manifest else None


def _index(folder: Path, manifest: Manifest, check: bool) -> dict[str, Any]:
    if damaged := damaged_files(folder, manifest, checksums=check):
        raise DamagedIndexError(folder, f"{', '.join(damaged[:3])} changed since the build")
    try:
        sources = _sources(folder, manifest)
    except DatabaseError as error:
        raise DamagedIndexError(folder, f"{DURABLE_FILE} cannot be read") from error
    recipe = manifest.recipe
    return {
        "format_version": manifest.format_version,
        "parser_version": manifest.parser_version,
        "built_at": manifest.built_at,
        "model": recipe.model.name,
        "model_revision": recipe.model.revision,
        "needs_torch": recipe.model.onnx is None,
        "embed": recipe.embed,
        "until": recipe.until,
        "counts": manifest.counts,
        "bytes": sum(size for size, _ in manifest.files.values()),
        "stale": is_stale(manifest),
        "sources": sources,
    }


def _sources(folder: Path, manifest: Manifest) -> list[dict[str, Any]]:
    with closing(open_published(folder / manifest.generation / DURABLE_FILE)) as connection:
        store = ThreadStore(connection)
        held = store.threads_by_source()
        return [
            asdict(source)
            | {"tags": list(source.tags)}
            | {"threads": held.get(source.path, 0), "found": bool(find_files(source.path))}
            for source in store.sources()
        ]
