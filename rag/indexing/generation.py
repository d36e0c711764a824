"""Makes an index's next generation from its previous one."""

import logging
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from rag.core.progress import Progress
from rag.embedding.base import Embedder
from rag.errors import RagError, first_line
from rag.indexing.derive import Reusable, derive
from rag.indexing.vector_cache import VectorCache
from rag.store.database import DURABLE_FILE, open_draft, open_published
from rag.store.durable import ThreadStore
from rag.store.entries import ENTRIES_FILE, Entries
from rag.store.folder import draft_generation, publish
from rag.store.keywords import ENGINE
from rag.store.manifest import (
    DERIVED_VERSION,
    Manifest,
    Recipe,
    damaged_files,
    fingerprint_files,
    is_stale,
)
from rag.store.migration import migrate
from rag.store.model_check import check_model, probe
from rag.store.vectors import PASSAGES_FILE, VectorIndex
from rag.tracebacks import PARSER_VERSION

log = logging.getLogger(__name__)
_STORED_COUNTS = ("threads", "accepted", "likely", "unresolved", "fix_missing", "vectors")


@dataclass(frozen=True, slots=True)
class Base:
    """The index that a generation starts from. It may lie in another folder."""

    folder: Path
    manifest: Manifest


def write_generation(
    folder: Path,
    base: Base | None,
    recipe: Recipe,
    embedder: Embedder,
    progress: Progress,
    update: Callable[[ThreadStore], None] = lambda store: None,
    on_ray: bool = False,
) -> Counter[str]:
    """Copies the stored threads, lets `update` edit the copy, derives the rest and publishes it.

    The caller holds the folder's lock, through `claimed`.
    """
    with progress("Checking the index", 0):
        damaged = _damage(base) if base else []
    with draft_generation(folder) as draft, ExitStack() as stack:
        previous, vectors = Reusable(), None
        if base:
            old, made_with = base.folder / base.manifest.generation, base.manifest.recipe
            with progress("Copying the stored threads", 0):
                shutil.copyfile(old / DURABLE_FILE, draft / DURABLE_FILE)
            same_model = made_with.model == recipe.model and PASSAGES_FILE in base.manifest.files
            if not damaged and same_model:
                with progress("Checking the model", 0):
                    check_model(embedder, base.manifest)
                vectors = VectorIndex(old)
            if not damaged and base.manifest.derived_version == DERIVED_VERSION:
                entries = Entries(stack.enter_context(closing(open_published(old / ENTRIES_FILE))))
                same_passages = vectors is not None and made_with.embed == recipe.embed
                previous = Reusable(entries, same_passages and not is_stale(base.manifest))
        with closing(open_draft(draft / DURABLE_FILE)) as connection:
            store = ThreadStore(connection)
            if base:
                migrate(store, base.manifest.format_version)
            store.create_tables()
            update(store)
            connection.commit()
            with progress("Starting the model", 0):
                marks, dimensions = probe(embedder)
            cache = stack.enter_context(closing(VectorCache(folder, recipe.model, vectors)))
            counts = derive(
                store, draft, recipe, embedder, dimensions, cache, previous, progress, on_ray
            )
        if base and previous.entries:
            kept = counts["unchanged"] + counts["changed"]
            counts["removed"] = base.manifest.counts["threads"] - kept
        with progress("Saving the index", 0):
            manifest = Manifest(
                generation=draft.name,
                built_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                recipe=recipe,
                parser_version=PARSER_VERSION,
                derived_version=DERIVED_VERSION,
                keyword_engine=ENGINE,
                counts={name: counts[name] for name in _STORED_COUNTS},
                files=fingerprint_files(draft),
                probe=marks,
            )
            publish(folder, manifest)
            cache.discard()
    return counts


@contextmanager
def write_failures_named(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise RagError(
            f"Cannot write the index in {folder}: {first_line(error)}. Free some space or check "
            "the permissions, and run this again; any previous index is intact."
        ) from error


def _damage(base: Base) -> list[str]:
    damaged = damaged_files(base.folder, base.manifest, checksums=True)
    if DURABLE_FILE in damaged:
        raise RagError(
            f"The index in {base.folder} is damaged beyond repair: {DURABLE_FILE} has changed. "
            "Restore it from a copy, or run `rag build-index --fresh SOURCE...` to start over."
        )
    if damaged:
        log.warning("%s is damaged; rebuilding it from the stored threads.", damaged[0])
    return damaged
