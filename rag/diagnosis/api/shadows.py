"""A file or folder of the user's that Python imports in place of a package."""

import re
import sys
from collections.abc import Sequence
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
    through_library = any(_top(frame.module) in LIBRARIES for frame in error.frames)
    if package not in MODULES.values() and not (through_library and _is_importable(package)):
        return None
    stated = _PATH.search(error.message[:1000])
    paths = [stated[1]] if stated else [frame.path for frame in error.frames]
    if any(_top(module_of(path)) == package for path in paths):
        return None
    # A Windows path reads either kind of separator.
    for path in paths:
        if PureWindowsPath(path).name == f"{package}.py" and (stated or _is_run(error, path)):
            return _rename(package, f"{package}.py", f"`{package}` was loaded from {path}")
    if f"'{package}' is not a package" in error.message:
        return _rename(package, f"{package}.py", f"`{package}` is one file here, not a package")
    if not _is_real(missing):
        return None
    if stated and _is_beside_script(error, PureWindowsPath(stated[1]), package):
        return _rename(package, f"{package}/", f"`{package}` was loaded from {stated[1]}")
    if local := local_namesake(package, files):
        name = f"{package}/" if local.is_dir() else local.name
        # A folder without __init__.py loses to an installed package.
        if local.is_file() or (local / "__init__.py").is_file():
            return _rename(package, name, f"{local} exists")
    if "(unknown location)" in error.message and missing.owner == package:
        return _bare_folder(package)
    return None


def local_namesake(package: str, files: Sequence[Path]) -> Path | None:
    """A file or folder with the package's name, beside the user's files."""
    candidates = (file.parent / name for file in files for name in (f"{package}.py", package))
    try:
        return next((path for path in candidates if path.exists()), None)
    except OSError:
        return None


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
    """Elsewhere it is more likely a checkout of the library itself."""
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
    if not any(_top(frame.module) in LIBRARIES for frame in error.frames):
        return None
    frames = [frame for frame in error.frames if _top(frame.module) != "importlib"]
    for outer, inner in pairwise(frames):
        name = PureWindowsPath(inner.path).stem
        if (
            outer.module
            and not inner.module
            and inner.function == "<module>"
            and _is_importable(name)
            and re.match(rf"(?:import|from) {name}\b", outer.code or "")
        ):
            return _rename(name, f"{name}.py", f"importing `{name}` ran {inner.path}")
    return None


def _rename(package: str, name: str, evidence: str) -> Cause:
    kind = "folder" if name.endswith("/") else "file"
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


def _bare_folder(package: str) -> Cause:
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
