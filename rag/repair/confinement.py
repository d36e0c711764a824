"""Keeps a trial from changing the user's files, and from reaching trackers and hubs."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Mapping
from enum import Enum
from pathlib import Path

from rag.repair.project_copy import copy_project, within

_NOWHERE = "http://127.0.0.1:9"
_OFFLINE = {
    "WANDB_MODE": "disabled",
    "COMET_MODE": "offline",
    "COMET_START_ONLINE": "0",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "SWANLAB_MODE": "disabled",
    "HF_HUB_OFFLINE": "1",
    "NO_PROXY": "localhost,127.0.0.1",
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), _NOWHERE),
}
_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "MPLCONFIGDIR", "HF_DATASETS_CACHE")


class Confinement(Enum):
    """The best first."""

    # Every path is where it was. Writes go to memory, and there is no network.
    OVERLAY = "overlay"
    # A copy of the project. Writes outside it are refused.
    LANDLOCK = "landlock"
    # A copy of the project, and nothing stops a write outside it.
    NONE = "none"


def best_confinement(project: Path, scratch: Path) -> Confinement:
    return next(kind for kind in Confinement if is_possible(kind, project, scratch))


def is_possible(kind: Confinement, project: Path, scratch: Path) -> bool:
    """A kernel can refuse at any step, so it is tried in a process of its own."""
    if kind is Confinement.NONE or sys.platform != "linux":
        return kind is Confinement.NONE
    child = multiprocessing.get_context("fork").Process(
        target=_exit_if_refused, args=(kind, project, scratch)
    )
    child.start()
    child.join()
    return child.exitcode == 0


def enter(kind: Confinement, project: Path, scratch: Path, files: Mapping[Path, bytes]) -> Path:
    """Confines this process, with `files` changed. Returns the folder that stands for `/`."""
    root = Path(project.anchor) if kind is Confinement.OVERLAY else scratch / "root"
    if kind is not Confinement.OVERLAY:
        os.chdir(copy_project(project, root))
    _confine(kind, project, scratch)
    for real, content in files.items():
        copy = within(root, real)
        if not copy.parent.resolve().is_relative_to(root.resolve()):
            raise OSError(f"{real} is outside the copy of the project")
        status = real.stat()
        copy.unlink()  # It may be a link to the user's own file.
        copy.write_bytes(content)
        copy.chmod(status.st_mode)
        # Python takes a file of the same size and second for the one that it has compiled.
        os.utime(copy, (status.st_atime, status.st_mtime + 2))
    os.environ.update(_variables(kind, scratch))
    tempfile.tempdir = None  # The one that it remembers may be out of bounds now.
    return root


def _confine(kind: Confinement, project: Path, scratch: Path) -> None:
    if kind is Confinement.OVERLAY:
        from rag.repair import overlay

        overlay.enter(project)
    elif kind is Confinement.LANDLOCK:
        from rag.repair import landlock

        landlock.confine_to(scratch, project)


def _exit_if_refused(kind: Confinement, project: Path, scratch: Path) -> None:
    try:
        _confine(kind, project, scratch)
    except OSError:
        sys.exit(1)


def _variables(kind: Confinement, scratch: Path) -> dict[str, str]:
    variables = _OFFLINE | {"MLFLOW_TRACKING_URI": (scratch / "mlruns").as_uri()}
    variables |= {name.lower(): value for name, value in _OFFLINE.items() if "PROXY" in name}
    if kind is Confinement.OVERLAY:
        return variables | _LOOPBACK
    folders = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    folders |= {name: str(scratch / name.lower()) for name in _CACHES}
    return variables | folders | {"PWD": str(Path.cwd())}
