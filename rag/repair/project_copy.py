"""A throwaway copy of the project, for where there are no overlays. Its data is only linked."""

import shutil
from contextlib import suppress
from pathlib import Path

_LARGEST_FILE, _MOST_BYTES, _MOST_ENTRIES = 1 << 20, 1 << 30, 500
# A job writes over these, which it could not do through a link.
_CHECKPOINTS = {".pt", ".pth", ".ckpt", ".safetensors"}


def copy_project(project: Path, root: Path) -> Path:
    """It lies at its own path below `root`, so that `../data` leads where it did."""
    for real in (project, *project.parents):
        within(root, real).mkdir(parents=True, exist_ok=True)
    for parent in project.parents:
        with suppress(PermissionError):
            for entry in parent.iterdir():
                if not project.is_relative_to(entry):
                    within(root, entry).symlink_to(entry)
    room = _MOST_BYTES
    entries = list(project.iterdir())
    for entry in entries:
        copy = within(root, entry)
        if entry.is_symlink() or root.is_relative_to(entry):
            copy.symlink_to(entry)
        elif entry.is_dir() and (inside := _own_entries(entry)) is not None:
            copy.mkdir()
            entries += inside
        elif entry.is_file() and (size := entry.stat().st_size) <= _limit(entry, room):
            with suppress(PermissionError):
                shutil.copy2(entry, copy)
            room -= size
        else:
            copy.symlink_to(entry)
    return within(root, project)


def within(root: Path, real: Path) -> Path:
    return root / real.relative_to(real.anchor)


def _own_entries(folder: Path) -> list[Path] | None:
    """None for a dataset, an environment or a repository's history."""
    with suppress(PermissionError):
        entries = list(folder.iterdir())
        is_environment = any(each.name in ("pyvenv.cfg", "conda-meta") for each in entries)
        if len(entries) <= _MOST_ENTRIES and not is_environment and folder.name != ".git":
            return entries
    return None


def _limit(file: Path, room: int) -> int:
    return room if file.suffix in _CHECKPOINTS else min(room, _LARGEST_FILE)
