"""The three ways an index gets made: from sources, refreshed in place, or cut at a date."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import DatabaseError

from rag.core import extras
from rag.core.progress import Progress, silent
from rag.core.settings import Settings
from rag.core.text import require_utf_8
from rag.embedding.base import Embedder
from rag.embedding.loading import bulk_embedder
from rag.embedding.models import DEFAULT_MODEL, resolve_model
from rag.embedding.spec import ModelSpec
from rag.errors import RagError
from rag.indexing.generation import Base, write_failures_named, write_generation
from rag.indexing.ingest import Intake, forget, ingest
from rag.store.database import DURABLE_FILE, open_published
from rag.store.durable import IndexedSource, ThreadStore
from rag.store.folder import claimed, holds_index, recover_manifest
from rag.store.manifest import DamagedIndexError, Manifest, Recipe, is_stale, read_manifest

log = logging.getLogger(__name__)
NO_LIMIT = "none"


@dataclass(frozen=True, slots=True)
class BuildReport:
    intake: Intake
    counts: Counter[str]
    recipe: Recipe
    backend: str


def build_index(
    settings: Settings,
    *,
    remove: Sequence[str] = (),
    until: str | None = None,
    fresh: bool = False,
    strict: bool = False,
    ray: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """Adds the settings' sources and refreshes the rest. `until` is a date, or NO_LIMIT."""
    folder = settings.index
    removed = [_absolute(path) for path in remove]
    named = [
        IndexedSource(_absolute(path), settings.base_url, settings.tags)
        for path in settings.sources
    ]
    named = [source for source in named if source.path not in removed]
    if not named and not holds_index(folder):
        raise RagError(
            "There is nothing to index. Name a dump or a folder of notes: `rag build-index DUMP`."
        )
    with write_failures_named(folder), claimed(folder):
        if fresh:
            # Even starting over must not destroy a newer release's index.
            with suppress(DamagedIndexError):
                read_manifest(folder)
            sources = named or _remembered_sources(folder)
            named = [source for source in sources if source.path not in removed]
            # An empty index has nothing to remove.
            previous, removed = None, []
        else:
            previous = recover_manifest(folder)
        with progress("Loading the model", 0):
            recipe = _recipe(settings, until, previous)
            local = bulk_embedder(recipe.model, "cpu" if ray else settings.device, settings.backend)
        intake, on_ray = Intake(), ray is not None

        def update(store: ThreadStore) -> None:
            nonlocal intake
            for path in removed:
                forget(store, path)
            intake = ingest(
                store, named, index_folder=folder, strict=strict, progress=progress, on_ray=on_ray
            )

        base = Base(folder, previous) if previous else None
        with _here_or_on_ray(local, ray, settings) as embedder:
            counts = write_generation(folder, base, recipe, embedder, progress, update, on_ray)
    return BuildReport(intake, counts, recipe, embedder.description)


def refresh(settings: Settings, progress: Progress = silent) -> None:
    """Derives everything again from the stored threads. It needs none of the sources."""
    folder = settings.index
    log.warning(
        "The index in %s was built by another release. "
        "Refreshing it from its stored threads; this happens once.",
        folder,
    )
    with write_failures_named(folder), claimed(folder, wait=True):
        manifest = read_manifest(folder)
        if is_stale(manifest):
            embedder = bulk_embedder(manifest.recipe.model, settings.device, settings.backend)
            write_generation(folder, Base(folder, manifest), manifest.recipe, embedder, progress)


def cut_copy(settings: Settings, until: str, target: Path, progress: Progress = silent) -> None:
    """The index as it would have been before `until`, reusing its vectors."""
    manifest = read_manifest(settings.index)
    recipe = replace(manifest.recipe, until=min(until, manifest.recipe.until or until))
    embedder = bulk_embedder(recipe.model, settings.device, settings.backend)
    with write_failures_named(target), claimed(target):
        write_generation(target, Base(settings.index, manifest), recipe, embedder, progress)


def _here_or_on_ray(
    local: Embedder, ray: str | None, settings: Settings
) -> AbstractContextManager[Embedder]:
    if ray is None:
        return nullcontext(local)
    extras.require("ray", "--ray")
    from rag.embedding.cluster import cluster_embedder

    return cluster_embedder(ray, local, settings.device, settings.backend)


def _absolute(source: str) -> str:
    path = os.path.normpath(Path(source).expanduser().absolute())
    require_utf_8(path)
    return path


def _recipe(settings: Settings, until: str | None, previous: Manifest | None) -> Recipe:
    old = previous.recipe if previous else Recipe(DEFAULT_MODEL)
    model = _model(settings, old.model)
    if previous and model != old.model:
        log.warning("The model changes to %s, so every thread is embedded again.", model.name)
    if previous and is_stale(previous):
        log.warning("The index was built by another release; refreshing it.")
    if model.onnx is None:
        log.warning("%s has no ONNX export: asking will need the `torch` extra too.", model.name)
    limit = None if until == NO_LIMIT else until or old.until
    return Recipe(model, settings.embed or old.embed, limit)


def _model(settings: Settings, current: ModelSpec) -> ModelSpec:
    model = current
    if settings.model not in (None, current.name):
        model = resolve_model(str(settings.model))
    if settings.query_prefix is not None:
        model = replace(model, query_prefix=settings.query_prefix)
    if settings.passage_prefix is not None:
        model = replace(model, passage_prefix=settings.passage_prefix)
    return model


def _remembered_sources(folder: Path) -> list[IndexedSource]:
    with suppress(RagError, DatabaseError):
        if manifest := recover_manifest(folder):
            with closing(open_published(folder / manifest.generation / DURABLE_FILE)) as connection:
                return ThreadStore(connection).sources()
    raise RagError("The index's sources cannot be read. Name them: `rag build-index --fresh DUMP`.")
