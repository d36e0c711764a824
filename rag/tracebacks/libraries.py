"""Tells a library's file from the user's where the path has no `site-packages` in it.

That is so after `pip install --target`, in a source checkout, and when a path was shortened. A
folder's name proves nothing, since many projects have a `datasets/`. The file must be one that
the library has, or lie beside a library that was recognised.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from rag.core.patterns import lazy
from rag.environment.stack import MODULES
from rag.tracebacks.model import Frame

_PACKAGES = frozenset(MODULES.values())
# People give these names to folders of their own, with files such as `utils.py` in them.
_COMMON_NAMES = ("datasets", "transformers", "lightning")
# What stands for the left-out start of a path: "...", "…", "<env>", "[...]", "$SITE" or "~/…".
_ELIDED = lazy(r"(?:^|/)(?:\.{3,}|…|<[^/]*>|\[[^/]*\]|\$[{\w}]+|\*+)/$")
_ABSOLUTE = lazy(r"(?:[A-Za-z]:)?/(?!.*ipykernel_)")


def library_start(path: str) -> int | None:
    """Where the package starts in a path with forward slashes, if the path alone proves it."""
    for start, module in _readings(path):
        package, _, rest = module.partition(".")
        if _has_file(path, module) and not (package in _COMMON_NAMES and _is_plain(rest)):
            return start
        if _ELIDED.search(path[:start]) and _may_have_file(path, module):
            return start
    return None


def dotted(relative_path: str) -> str:
    parts = relative_path.rsplit(".", 1)[0].split("/")
    # A forum renders __init__.py as a bold "init".
    return ".".join(parts[:-1] if parts[-1] in ("__init__", "init") else parts)


def with_neighbours(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """Also recognises the frames from the folder that a recognised library is installed in."""
    paths = [re.sub(r"[\\/]+", "/", frame.path) for frame in frames]
    own = [path for path, frame in zip(paths, frames, strict=True) if not frame.module]
    starts = ((path, library_start(path)) for path in dict.fromkeys(paths) if own)
    roots = {path[:start] for path, start in starts if start is not None}

    def module_at(path: str) -> str | None:
        for start, module in _readings(path):
            if path[:start] in roots and _may_have_file(path, module):
                return module
        # Any package counts in a folder that the user's script is clearly outside of.
        for root in sorted(roots):
            apart = _ABSOLUTE.match(own[0]) and not own[0].startswith(root)
            inside = path.startswith(root) and "/" in path[len(root) :]
            if apart and inside and _ABSOLUTE.match(root) and not _ELIDED.search(root):
                return dotted(path[len(root) :])
        return None

    return tuple(
        replace(frame, module=module_at(path)) if roots and not frame.module else frame
        for path, frame in zip(paths, frames, strict=True)
    )


def _readings(path: str) -> Iterator[tuple[int, str]]:
    """Each place where a folder has a library's name, and the module that the file would be."""
    if "-packages/" not in path:
        for folder in re.finditer(r"(?<![^/])\w+(?=/)", path):
            if folder[0] in _PACKAGES:
                yield folder.start(), dotted(path[folder.start() :])


def _is_plain(submodule: str) -> bool:
    return not re.search(r"[._]", submodule)


def _may_have_file(path: str, module: str) -> bool:
    return not _modules(module.partition(".")[0]) or _has_file(path, module)


def _has_file(path: str, module: str) -> bool:
    package, _, rest = module.partition(".")
    modules = _modules(package)
    if module in modules:
        # The library's `utils/__init__.py` is not someone's `utils.py`.
        return not modules[module] or path.endswith(("init__.py", "/init.py"))
    # A release may be older or newer than the tables. Compiled modules are not listed either.
    parent = module.rpartition(".")[0]
    if package not in _COMMON_NAMES and modules.get(parent) and parent != package:
        return parent != f"{package}.utils" or "._" in module
    return rest.startswith("_") and "." in rest and package not in _COMMON_NAMES


@cache
def _modules(package: str) -> dict[str, bool]:
    """The modules of all releases, and whether each is a folder. Empty for most libraries."""
    from rag.environment.api_changes import LIBRARIES, table

    names = table(package).all_modules() if package in LIBRARIES else []
    parents = {name.rpartition(".")[0] for name in names}
    return {name: name in parents for name in names}
