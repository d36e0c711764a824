"""Has the user's own pip or uv work out a move, and unpack it beside the environment."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from rag.environment.tools import Tool
from rag.repair.versions.catalog import PackageSources
from rag.repair.versions.packages import Packages, broken_by, is_heavy

_SECONDS, _ROUNDS = 600, 3
_PYPI = "https://pypi.org/simple"
# Building a source distribution would run its code outside a trial.
_WHEELS_ONLY = ("--only-binary", ":all:")
_CONFLICT = re.compile(r"ResolutionImpossible|No solution found")


class NoMoveError(Exception):
    """Its message ends a sentence that starts with "not tried, since"."""


class Resolver:
    def __init__(self, tool: Tool, packages: Packages, scratch: Path) -> None:
        self._tool, self._packages, self._scratch = tool, packages, scratch
        self._answers: dict[tuple[str, ...], dict[str, Version]] = {}
        # Whether a package that depends on a moved one may go back to an earlier release.
        self.lowers_dependents = False

    def sources(self) -> PackageSources:
        if self._tool.uv:
            said = self._run("compile", "-", "--emit-index-url", "--emit-find-links", "--no-header")
            found = re.findall(r"(?m)^--(\S+) (.+)", said)
            return PackageSources(
                [value for key, value in found if key.endswith("index-url")],
                [value for key, value in found if key == "find-links"],
            )
        said = self._run("config", "list")
        settings = {
            key: value
            for section in ("global", "install", ":env:")
            for key, value in re.findall(
                rf"(?m)^{section}\.(\S+)='(.*)'$", said.replace(r"\n", " ")
            )
        }
        indexes = [settings.get("index-url", _PYPI), *settings.get("extra-index-url", "").split()]
        has_none = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
        return PackageSources([] if has_none else indexes, settings.get("find-links", "").split())

    def moves(self, asked: Sequence[str], holds_torch: bool) -> dict[str, Version]:
        """All that installing `asked` changes. No requirement that held before is broken."""
        asked = [*asked, *(["-c", self._torch_as_it_is()] if holds_torch else [])]
        broken: dict[str, str] = {}
        for _ in range(_ROUNDS):
            try:
                moved = self._answers.get(tuple(asked)) or self._dry_run(asked)
            except NoMoveError:
                if not broken:
                    raise
                break
            self._answers[tuple(asked)] = moved
            if not (broken := broken_by(moved, self._packages)):
                return moved
            asked += [self._heeding(name, need) for name, need in broken.items()]
        needs = [f"{name} needs {need}" for name, need in broken.items()]
        raise NoMoveError(" and ".join(needs[:3]))

    def layer(self, name: str, version: Version, options: Sequence[str]) -> Path:
        """The folder's name makes a traceback through it read as one through a library."""
        folder = self._scratch / "layers" / f"{name}-{version}" / "site-packages"
        if not folder.exists():
            compiling = [] if self._tool.uv else ["--no-compile", "--no-user"]
            target = ["--target", str(folder), "--no-deps", *_WHEELS_ONLY, *compiling, *options]
            self._run("install", *target, f"{name}=={version}")
        return folder

    def _heeding(self, name: str, need: str) -> str:
        """An installer heeds only the requirements of the packages that it is asked for."""
        package = self._packages[name]
        if is_heavy(name) or not package.is_published:
            return need
        return name if self.lowers_dependents else f"{name}>={package.version.public}"

    def _dry_run(self, asked: Sequence[str]) -> dict[str, Version]:
        if self._tool.uv:
            said = self._run("install", "--dry-run", *_WHEELS_ONLY, *asked)
            found = re.findall(r"(?m)^ \+ (\S+)==(\S+)", said)
        else:
            report = self._scratch / "report.json"
            self._run("install", "--dry-run", "--report", str(report), *_WHEELS_ONLY, *asked)
            listed = (each["metadata"] for each in json.loads(report.read_bytes())["install"])
            found = [(each["name"], each["version"]) for each in listed]
        now = {name: each.version for name, each in self._packages.items()}
        versions = ((canonicalize_name(name), Version(version)) for name, version in found)
        return {name: version for name, version in versions if now.get(name) != version}

    def _torch_as_it_is(self) -> str:
        pins = {name: each.version for name, each in self._packages.items() if is_heavy(name)}
        # No release has the version 0, so a missing torch stays missing.
        lines = [f"{name}=={version}\n" for name, version in ({"torch": 0} | pins).items()]
        file = self._scratch / "constraints.txt"
        file.write_text("".join(lines), "utf-8")
        return str(file)

    def _run(self, verb: str, *arguments: str) -> str:
        scratch = str(self._scratch)
        ours = dict.fromkeys(("PIP_CACHE_DIR", "UV_CACHE_DIR", "TMPDIR", "TEMP"), scratch)
        quiet = ("PYTHONDONTWRITEBYTECODE", "PIP_DISABLE_PIP_VERSION_CHECK", "NO_COLOR")
        try:
            done = subprocess.run(
                self._tool.pip(verb, *arguments),
                env=os.environ | ours | dict.fromkeys(quiet, "1"),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise NoMoveError(f"the installer did not finish in {_SECONDS} s") from None
        except OSError as error:
            raise NoMoveError(f"the installer does not start: {error}") from error
        said = done.stdout.decode(errors="replace")
        if done.returncode and _CONFLICT.search(said):
            raise NoMoveError("it does not fit with torch and the other installed packages")
        if done.returncode:
            last = said.strip().rpartition("\n")[2].removeprefix("ERROR: ")
            raise NoMoveError(f"the installer says: {last[:200]}")
        return said
