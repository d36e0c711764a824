"""Where a path that does not exist goes wrong."""

from __future__ import annotations

import difflib
import itertools
import os
from pathlib import Path

from .passive import Record
from .stack import LiveFrame

_MAX_READ = 2000
_MAX_NAMES = 6


def missing_path(error: BaseException, frames: list[LiveFrame]) -> Record | None:
    if type(error) is not FileNotFoundError or type(error.filename) is not str:
        return None
    # A program that is not found was looked for on the PATH, and a rename has two paths.
    if error.filename2 or frames[-1].package == "subprocess":
        return None
    path = error.filename
    if not path.strip() or os.path.lexists(path):
        return None
    part = Path(path).resolve()
    while not part.parent.is_dir():
        part = part.parent
    with os.scandir(part.parent) as listing:
        names = [each.name for each in itertools.islice(listing, _MAX_READ)]
    script = next(frame.file for frame in frames if frame.is_user)
    others = {"stripped": Path(path.strip()), "script": Path(script).parent / path}
    return {
        "folder": str(part.parent),
        "part": part.name,
        "is_folder": part != Path(path).resolve(),
        "near": difflib.get_close_matches(part.name, names, _MAX_NAMES),
        "exists": [how for how, other in others.items() if other.exists()],
        "has_tilde": path.startswith("~/"),
    }
