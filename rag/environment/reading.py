"""What a question shows of the failed program's installation."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rag.core.patterns import lazy
from rag.environment.gpus import local_gpus, stated_gpus
from rag.environment.stated import stated_versions
from rag.results import Environment

if TYPE_CHECKING:
    from rag.environment.interpreter import Interpreter

# The folder, and the package in it. rag's own frames say nothing of the user's installation.
_SITE = lazy(r"(.*[/\\](?:site|dist)-packages)[/\\](?!rag[/\\])")
_PYTHON = lazy(r"(?ai)[/\\](?:python@?|cpython-|versions/)([23])\.?(\d{1,2})t?[/\\.-]")
_COLOUR = lazy(r"\x1b\[[\d;]*m")


def read_environment(
    text: str,
    paths: Sequence[str],
    *,
    interpreter: "Interpreter | None" = None,
    may_read: Callable[[Path], bool] | None = None,
) -> Environment | None:
    """`paths` are the traceback's frames, outermost first. None when nothing is known.

    `interpreter` is the failed program's, and overrules the paste. Without it, the
    metadata beside the frames is read in those folders that `may_read` allows.
    """
    text = unicodedata.normalize("NFKC", _COLOUR.sub("", text))
    gpus = stated_gpus(text)
    if interpreter:
        return Environment(interpreter.version, _versions(interpreter.path), gpus or local_gpus())
    paths = [p for p in paths if _SITE.match(p) or not re.search(r"-packages[/\\]", p)]
    packages = stated_versions(text)
    version = _python_version(packages.pop("python", None), paths)
    if may_read and (folders := local_sites(paths, may_read)):
        local = _versions(folders)
        # Another machine may have the same paths, and then the paste's versions differ.
        if all(_same_release(local[name], packages[name]) for name in local.keys() & packages):
            packages |= local
    if not (version or packages or gpus):
        return None
    return Environment(version, dict(sorted(packages.items())), gpus)


def _python_version(stated: str | None, paths: Sequence[str]) -> str | None:
    """The frames show what ran; a stated version can only add the last number."""
    shown = {".".join(found[-1]) for path in paths if (found := _PYTHON.findall(path))}
    if not shown or (stated and ".".join(stated.split(".")[:2]) in shown):
        return stated
    return shown.pop() if len(shown) == 1 else None


def local_sites(paths: Sequence[str], may_read: Callable[[Path], bool]) -> list[Path]:
    folders: dict[Path, None] = {}
    for path in dict.fromkeys(reversed(paths)):
        # Merely looking at //host/share makes Windows contact the host.
        site = None if re.match(r"[/\\]{2}|[/\\]\?", path) else _SITE.match(path)
        if site and ".." not in Path(path).parts:
            folder = Path(site[1])
            if folder in folders or not folder.is_absolute():
                continue
            with suppress(OSError, ValueError):
                if may_read(folder) and Path(path).is_file():
                    folders[folder] = None
    return list(folders)


def _versions(folders: Sequence[Path]) -> dict[str, str]:
    from rag.environment.installed import installed_packages

    return {name: package.version for name, package in sorted(installed_packages(folders).items())}


def _same_release(installed: str, stated: str) -> bool:
    return f"{installed.partition('+')[0]}.".startswith(f"{stated.partition('+')[0]}.")
