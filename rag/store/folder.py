"""The index folder: one builder at a time, and a new generation that appears all at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rag.core.patterns import lazy
from rag.core.text import require_utf_8
from rag.errors import RagError
from rag.store.manifest import FORMAT, MANIFEST, DamagedIndexError, Manifest, read_manifest

# Written first, so that a folder whose first build was killed is still known to be ours.
MARKER = ".rag-index"
_LOCK = ".rag-build.lock"
_GENERATION = lazy(r"generation-(\d{6,})")
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "lost+found", ".gitkeep", ".gitignore"}


def holds_index(folder: Path) -> bool:
    """Whether a build ever finished here. The index may be damaged."""
    places = (folder, *_generations(folder))
    return any(_is_our_manifest(place / MANIFEST, (folder / MARKER).exists()) for place in places)


@contextmanager
def claimed(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """The right to write. The system drops the lock when its holder dies."""
    from filelock import FileLock, Timeout

    require_utf_8(folder)
    if folder.is_file():
        raise RagError(f"{folder} is a file. Give --index a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    foreign = {path.name for path in folder.iterdir()} - _SYSTEM_FILES
    if foreign and MARKER not in foreign and not holds_index(folder):
        raise RagError(
            f"{folder} holds other files and is not an index. Give --index a new or empty folder."
        )
    (folder / MARKER).touch()
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise RagError(f"Another build is writing to {folder}. Try again when it ends.") from None
    try:
        yield
    finally:
        lock.release()


def recover_manifest(folder: Path) -> Manifest | None:
    """The manifest, or failing that the copy in the newest finished generation."""
    if not holds_index(folder):
        return None
    for place in (folder, *reversed(_generations(folder))):
        with suppress(DamagedIndexError):
            manifest = read_manifest(place)
            if (folder / manifest.generation).is_dir():
                return manifest
    raise RagError(
        f"The index in {folder} is damaged beyond repair: no manifest can be read. "
        "Run `rag build-index --fresh SOURCE...` to start over."
    )


@contextmanager
def draft_generation(folder: Path) -> Iterator[Path]:
    """A new generation's folder, removed again unless it was finished."""
    existing = _generations(folder)
    for generation in existing:
        _remove_if_unfinished(folder, generation)
    number = int(existing[-1].name.rpartition("-")[2]) + 1 if existing else 1
    draft = folder / f"generation-{number:06d}"
    draft.mkdir()
    try:
        yield draft
    finally:
        _remove_if_unfinished(folder, draft)


def publish(folder: Path, manifest: Manifest) -> None:
    """Renaming the manifest is the commit: before it readers see the old index, then the new."""
    generation = folder / manifest.generation
    for path in generation.rglob("*"):
        _sync(path)
    for place in (generation, folder):
        pending = place / f"{MANIFEST}.new"
        pending.write_text(manifest.to_json(), encoding="utf-8")
        _sync(pending)
        pending.replace(place / MANIFEST)
        _sync(place)
    for old in _generations(folder):
        if old != generation:
            # Open readers keep their files. Windows refuses instead; the next build tries again.
            _remove(old)


def _is_our_manifest(path: Path, in_our_folder: bool) -> bool:
    try:
        with path.open("rb") as file:
            return in_our_folder or f'"format": "{FORMAT}"'.encode() in file.read(1 << 20)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _generations(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("generation-*") if _GENERATION.fullmatch(path.name))


def _remove_if_unfinished(folder: Path, generation: Path) -> None:
    with suppress(DamagedIndexError):
        if read_manifest(folder).generation == generation.name:
            return
    if not (generation / MANIFEST).exists():
        _remove(generation)


def _remove(generation: Path) -> None:
    import shutil

    shutil.rmtree(generation, ignore_errors=True)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
