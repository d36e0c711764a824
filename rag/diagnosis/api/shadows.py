"""A file or folder of the user's that has a package's name, so that one hides the other."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path, PurePath, PureWindowsPath

from rag.core.patterns import lazy
from rag.diagnosis.api.errors import Missing
from rag.environment.api_changes import LIBRARIES, table
from rag.environment.stack import MODULES
from rag.results import Cause
from rag.tracebacks import Error
from rag.tracebacks.frames import module_of

_PATH = lazy(r"(?:\(|renaming '|from ')((?:[A-Za-z]:)?[\\/.~][^'\n]{0,400}?\.py)[')]")


def shadowing(error: Error, missing: Missing | None, files: Sequence[Path]) -> Cause | None:
    if cause := _imported_by_a_library(error):
        return cause
    if missing is None or missing.kind not in ("module", "name"):
        return None
    package = missing.owner.partition(".")[0]
    through_library = any(frame.package in LIBRARIES for frame in error.frames)
    if package not in MODULES.values() and not (through_library and _is_importable(package)):
        return None
    stated = _PATH.search(error.message[:1000])
    paths = [stated[1]] if stated else [frame.path for frame in error.frames]
    if any(_top(module_of(path)) == package for path in paths):
        return None
    # A Windows path reads either kind of separator.
    for path in paths:
        if PureWindowsPath(path).name == f"{package}.py" and (stated or _is_run(error, path)):
            return shadow_cause(package, path, f"`{package}` was loaded from {path}")
    if f"'{package}' is not a package" in error.message:
        return shadow_cause(
            package, f"{package}.py", f"`{package}` is one file here, not a package"
        )
    if not _is_real(missing):
        return None
    if stated and _is_beside_script(error, PureWindowsPath(stated[1]), package):
        return shadow_cause(package, stated[1], f"`{package}` was loaded from {stated[1]}")
    if local := local_module(package, (file.parent for file in files)):
        return shadow_cause(package, local, f"{local} exists")
    if "(unknown location)" in error.message and missing.owner == package:
        return bare_folder(package)
    return None


def local_module(name: str, folders: Iterable[Path]) -> Path | None:
    """The file that a script in one of these folders gets for `import name`.

    A folder without `__init__.py` does not count: it loses to an installed package.
    """
    files = (folder / each for folder in folders for each in (f"{name}/__init__.py", f"{name}.py"))
    return next(filter(is_file, files), None)


def is_file(path: Path) -> bool:
    # Path.is_file raises where a folder may not be entered.
    return os.path.isfile(path)  # noqa: PTH113


def _top(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_importable(name: str) -> bool:
    return name in sys.stdlib_module_names or name in MODULES.values()


def _is_run(error: Error, path: str) -> bool:
    """A `utils/torch.py` shadows nothing: only what lies beside the script does."""
    return PureWindowsPath(path).parent == _script_folder(error)


def _script_folder(error: Error) -> PurePath | None:
    script = next((frame.path for frame in error.frames if not frame.module), None)
    return PureWindowsPath(script).parent if script else None


def _is_beside_script(error: Error, path: PurePath, package: str) -> bool:
    """A folder that is not beside the script is more likely a checkout of the library."""
    folder = _script_folder(error)
    return path.parent.name == package and (
        folder in (None, PureWindowsPath(), path.parent.parent) and path.parent.parent.name != "src"
    )


def _is_real(missing: Missing) -> bool:
    """Whether the installed package, and so not the user's own, is the one that was meant."""
    package = _top(missing.owner)
    return package not in LIBRARIES or bool(table(package).name(missing.owner, missing.name))


def _imported_by_a_library(error: Error) -> Cause | None:
    """A library's `import random` that runs the user's random.py."""
    if not any(frame.package in LIBRARIES for frame in error.frames):
        return None
    frames = [frame for frame in error.frames if frame.package != "importlib"]
    for outer, inner in pairwise(frames):
        name = PureWindowsPath(inner.path).stem
        if (
            outer.module
            and not inner.module
            and inner.function == "<module>"
            and _is_importable(name)
            and re.match(rf"(?:import|from) {name}\b", outer.code or "")
        ):
            return shadow_cause(name, inner.path, f"importing `{name}` ran {inner.path}")
    return None


def shadow_cause(package: str, file: str | Path, evidence: str) -> Cause:
    is_module = PureWindowsPath(file).name == f"{package}.py"
    kind, name = ("file", f"{package}.py") if is_module else ("folder", f"{package}/")
    return Cause(
        title=f"Your {kind} `{name}` shadows the real `{package}`",
        key="versions/shadowed-package",
        advice=(
            f"Rename your `{name}`, for example to `my_{name}`, and change your own imports of it. "
            f"Python searches the script's folder first, so `import {package}` loads your {kind}. "
            "In a notebook, restart the kernel afterwards."
        ),
        confidence="high",
        evidence=[evidence],
    )


def bare_folder(package: str) -> Cause:
    return Cause(
        title=f"`{package}` here is a bare folder, not the installed package",
        key="versions/bare-folder",
        advice=(
            f"Python found only a folder named `{package}` with no `__init__.py`. If it is yours, "
            "rename it; if it is in `site-packages`, an interrupted install left it, so delete it. "
            "Then install the package into this Python."
        ),
        confidence="low",
        evidence=["the message gives no file for the package"],
        check=f'`python -c "import {package}; print({package}.__path__)"` prints the folder.',
    )


def hidden_project(library: str, missing: Missing, evidence: str | None) -> Cause:
    return Cause(
        title=f"The installed `{library}` package hides your project's own `{library}`",
        key="versions/package-hides-project",
        advice=(
            f"`{missing.name}` is not part of the installed library. Put an empty `__init__.py` in "
            f"your `{library}` folder and run from the folder above it, or rename the folder and "
            "its imports. A folder without that file loses to an installed package."
        ),
        confidence="high" if evidence else "low",
        evidence=[evidence] if evidence else [],
        check=None if evidence else f"This cause fits if your project has a folder `{library}`.",
    )


def own_namesake(library: str, files: Sequence[Path]) -> Path | None:
    """Anything with the library's name beside the user's files, a bare folder included."""
    folders = [file.parent for file in files]
    bare = (folder / library for folder in folders if os.path.isdir(folder / library))  # noqa: PTH112
    return local_module(library, folders) or next(bare, None)
