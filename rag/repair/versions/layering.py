"""Turns a wish for some versions into a remedy: the packages to try, and the command for them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from rag.environment.installed import installed_packages
from rag.environment.interpreter import Interpreter
from rag.environment.tools import Tool
from rag.repair.draft import PackageLayers, Remedy
from rag.repair.versions.packages import Packages, read_packages
from rag.repair.versions.requirement_files import what_to_write
from rag.repair.versions.resolver import NoMoveError, Resolver
from rag.results import Cause, Change

# Exactly what was tried: the installer is left nothing to choose.
_EXACT = ("--no-deps",)


class Layering:
    def __init__(self, python: Path, project: Path, scratch: Path) -> None:
        self.interpreter, self._project = Interpreter.at(python), project
        self._tool = Tool.of(self.interpreter, installed_packages(self.interpreter.path))
        self._scratch = scratch

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self._tool, self._packages, self._scratch)

    def packages(self, earlier: PackageLayers | None) -> Packages:
        """As a trial sees them."""
        layered = read_packages(earlier.folders if earlier else (), self.interpreter.markers)
        return {**self._packages, **layered}

    def remedy(
        self,
        asked: Mapping[str, str],
        reason: str,
        earlier: PackageLayers | None,
        options: Sequence[str] = (),
        holds_torch: bool = True,
    ) -> Remedy:
        """`asked` maps names to requirements, and adds to `earlier`. Raises NoMoveError."""
        everything = {**(earlier.asked if earlier else {}), **asked}
        moved = self.resolver.moves([*everything.values(), *options], holds_torch)
        if not moved.keys() & asked:
            raise NoMoveError("that is installed already")
        named = [name for name in everything if name in moved]
        before = {name: self._packages[name].version for name in moved if name in self._packages}
        commands = self._tool.install(_pins(moved), {}, [*_EXACT, *options])
        if len(commands) > 1:
            raise NoMoveError("conda installed some of these packages and pip the others")
        undo = self._tool.install(_pins(before), {}, _EXACT)
        undo += self._tool.uninstall([name for name in moved if name not in before])
        folders = [self.resolver.layer(name, version, options) for name, version in moved.items()]

        def step(name: str) -> str:
            old = f" in place of {before[name]}" if name in before else ", which is missing"
            return f"{name} {moved[name]}{old}"

        others = "; ".join(step(name) for name in moved if name not in everything)
        sentences = [reason, f"That also installs {others}." if others else ""]
        sentences += [what_to_write(self._project, name, moved[name]) for name in named]
        cause = Cause(
            title=f"Install {'; '.join(map(step, named))}",
            advice=" ".join(filter(None, sentences)),
            confidence="low",
            key="versions/move",
            origin="versions",
            change=Change(command=list(commands[0])),
        )
        return Remedy(cause, PackageLayers(everything, tuple(folders), undo))

    @cached_property
    def _packages(self) -> Packages:
        return read_packages(self.interpreter.path, self.interpreter.markers)


def _pins(versions: Mapping[str, Version]) -> dict[str, str]:
    return {name: f"=={version}" for name, version in versions.items()}
