"""An `Environment`, with what a command also depends on: the platform, installer and metadata."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from packaging.version import InvalidVersion, Version

from rag.environment.commands import Command, Plan, shell_line
from rag.environment.requirements import declared
from rag.environment.stack import MODULES
from rag.environment.tools import Tool
from rag.results import Environment, Gpu

if TYPE_CHECKING:
    from rag.environment.installed import Package
    from rag.environment.interpreter import Interpreter

_ARM = r"\baarch64\b|\b(?:GH200|GB10|GB[23]00|Jetson|Orin)\b"
_UV = r"[/\\]uv[/\\](?:data[/\\])?python[/\\]|[/\\]\.cache/uv/"


@dataclass(frozen=True, slots=True)
class Setup:
    versions: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None
    gpus: Sequence[Gpu] = ()
    # As in `sys.platform`.
    platform: str | None = None
    # Linux on ARM, for which the table of torch's builds does not hold.
    arm: bool = False
    tool: Tool = field(default_factory=Tool)
    # What each package's own metadata asks of the stack. None when only a paste is known.
    declared: Mapping[str, Mapping[str, str]] | None = None
    # Every plan that was made for it, or for a setup derived from it.
    plans: list[Plan] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def pasted(
        cls, environment: Environment | None, text: str = "", platform: str | None = None
    ) -> "Setup":
        environment = environment or Environment()
        versions = {}
        for name, written in environment.packages.items():
            with suppress(InvalidVersion):
                versions[name] = str(Version(written))
        said = " ".join([text, *(gpu.name for gpu in environment.gpus)])
        return cls(
            versions={name: versions[name] for name in versions if name in MODULES},
            python=environment.python,
            gpus=environment.gpus,
            platform=platform,
            arm=platform in ("linux", None) and re.search(_ARM, said) is not None,
            tool=Tool(uv=re.search(_UV, text) is not None),
        )

    @classmethod
    def of(
        cls, interpreter: "Interpreter", packages: Mapping[str, "Package"], gpus: Sequence[Gpu]
    ) -> "Setup":
        return cls(
            versions={name: package.version for name, package in sorted(packages.items())},
            python=interpreter.version,
            gpus=gpus,
            platform=interpreter.platform,
            arm=interpreter.machine == "aarch64",
            tool=Tool.of(interpreter, packages),
            declared={name: _declared(each, interpreter) for name, each in packages.items()},
        )

    @property
    def is_complete(self) -> bool:
        """Whether `versions` lists every installed package of the stack. A paste seldom does."""
        return self.declared is not None

    @property
    def driver(self) -> str | None:
        return self.gpus[0].driver if self.gpus else None

    def python_line(self, statement: str) -> str:
        """The shell line that runs a statement in this environment."""
        return self.line(self.tool.python or "python", "-c", statement)

    def pin(self, name: str) -> str:
        """The specifier that keeps a package as it is, whatever its build."""
        version = Version(self.versions[name])
        # "I use torch 2.1" may mean 2.1.2.
        is_vague = len(version.release) < 3 and not (self.is_complete or version.is_prerelease)
        return f"=={version.base_version}.*" if is_vague else f"=={version.public}"

    def line(self, *words: str) -> str:
        return shell_line(words, windows=self.platform == "win32")

    def plan(self, commands: Sequence[Command], *remarks: str) -> Plan:
        if commands and self.tool.locked:
            remarks += ("Make the same change in `pyproject.toml`, or `uv sync` will undo it.",)
        plan = Plan(tuple(commands), tuple(dict.fromkeys(remarks)), self.platform == "win32")
        self.plans.append(plan)
        return plan


def _declared(package: "Package", interpreter: "Interpreter") -> dict[str, str]:
    needs = declared(package.requires, interpreter.markers).needs
    return {name: asked for name, asked in needs.items() if name in MODULES}
