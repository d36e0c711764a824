"""The versions of the packages that a program has loaded."""

from __future__ import annotations

import contextlib
import re
import sys
from pathlib import Path

from .passive import fields


def loaded_versions() -> dict[str, str]:
    """By distribution name. `importlib.metadata` takes seconds over a large environment."""
    folders: dict[Path, set[str]] = {}
    for name, module in list(sys.modules.items()):
        file = fields(module).get("__file__") if "." not in name else None
        if type(file) is str:
            path = Path(file)
            folder = path.parents[1] if path.stem == "__init__" else path.parent
            folders.setdefault(folder, set()).add(name)
    found = {}
    for folder, names in folders.items():
        for record in folder.glob("*.dist-info"):
            name, _, version = record.stem.partition("-")
            if name.lower() in names or names & _packages(record):
                found[re.sub(r"[_.]+", "-", name).lower()] = version
    return found


def _packages(record: Path) -> set[str]:
    """What a distribution installs, which need not share its name: Pillow installs PIL."""
    with contextlib.suppress(OSError):
        return set((record / "top_level.txt").read_text(errors="replace").split())
    with contextlib.suppress(OSError):
        listing = (record / "RECORD").read_text(errors="replace")
        return set(re.findall(r"^(\w+)(?:/__init__)?\.py,", listing, re.MULTILINE))
    return set()
