"""How pip, uv and conda are told to install something."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rag.environment.commands import Command

if TYPE_CHECKING:
    from rag.environment.installed import Package
    from rag.environment.interpreter import Interpreter

_CHANNELS = {"conda-forge": ("conda-forge",), "pytorch": ("pytorch", "nvidia")}
_CONDA_NAMES = {"torch": "pytorch", "huggingface-hub": "huggingface_hub"}
# Where one of these is missing beside conda's torch, conda has it too.
_ON_CONDA = """
    torchvision torchaudio numpy scipy pandas numba pyarrow pillow protobuf scikit-learn setuptools
    transformers tokenizers huggingface-hub safetensors accelerate datasets sentencepiece
""".split()  # noqa: SIM905


@dataclass(frozen=True, slots=True)
class Tool:
    """The defaults are for an environment that is known only from a paste."""

    python: str | None = None
    uv: bool = False
    # A uv project, whose lock file overrules what is installed by hand.
    locked: bool = False
    prefix: Path = field(default_factory=Path)
    # The packages that conda installed, or should.
    for_conda: frozenset[str] = frozenset()
    channels: tuple[str, ...] = ()
    conda_program: str = "conda"

    @classmethod
    def of(cls, interpreter: "Interpreter", packages: Mapping[str, "Package"]) -> "Tool":
        prefix = interpreter.prefix
        made_by_uv = re.search(r"(?m)^uv =", _text(prefix / "pyvenv.cfg"))
        records = {
            name: record
            for name, package in packages.items()
            if package.installer not in ("pip", "uv")
            for record in prefix.glob(f"conda-meta/{_CONDA_NAMES.get(name, name)}-[0-9]*.json")
        }
        mostly_conda = "torch" in records or 2 * len(records) > len(packages) > 1
        missing = {name for name in _ON_CONDA if mostly_conda and name not in packages}
        if "torch" not in records:
            missing -= {"torchvision", "torchaudio"}
        urls = "".join(_text(records[name]) for name in sorted(records, key="torch".__ne__))
        channel = re.search(r'"url": "[^"]*/(conda-forge|pytorch)/', urls)
        # Those who use micromamba seldom have conda.
        micro = re.search(r"(?m)^# cmd: \S*micromamba\b", _text(prefix / "conda-meta/history"))
        uv = bool(made_by_uv) or ("torch" in packages and packages["torch"].installer == "uv")
        return cls(
            python=str(interpreter.program),
            uv=uv,
            locked=uv and (prefix.parent / "uv.lock").exists(),
            prefix=prefix,
            for_conda=frozenset({*records, *missing}),
            channels=_CHANNELS[channel[1]] if channel else (),
            conda_program="micromamba" if micro else "conda",
        )

    def install(
        self,
        wanted: Mapping[str, str],
        held: Mapping[str, str],
        options: Sequence[str] = (),
        upgraded: Collection[str] = (),
    ) -> list[Command]:
        """Both map names to specifiers. `options` are pip's. Each tool gets its own packages."""
        commands = []
        if for_conda := {name: wanted[name] for name in wanted if name in self.for_conda}:
            for_conda |= {name: held[name] for name in held if name in self.for_conda}
            again = [option for option in options if option == "--force-reinstall"]
            channels = [word for channel in self.channels for word in ("-c", channel)]
            commands.append(self._conda("install", [*channels, *again], for_conda))
        if for_pip := {name: wanted[name] for name in wanted if name not in self.for_conda}:
            specs = [name + specifier for name, specifier in {**for_pip, **held}.items()]
            commands.append(self.pip("install", *self._upgrade(upgraded), *specs, *options))
        return commands

    def uninstall(self, names: Sequence[str]) -> list[Command]:
        for_conda = {name: "" for name in names if name in self.for_conda}
        for_pip = [name for name in names if name not in for_conda]
        # Without --force, conda also removes whatever depends on them.
        commands = [self._conda("remove", ["--force"], for_conda)] if for_conda else []
        if for_pip:
            commands.append(self.pip("uninstall", *([] if self.uv else ["-y"]), *for_pip))
        return commands

    def _upgrade(self, names: Collection[str]) -> list[str]:
        # uv's --upgrade moves every dependency too.
        if self.uv:
            return [word for name in names for word in ("--upgrade-package", name)]
        return ["-U"] if names else []

    def pip(self, verb: str, *arguments: str) -> Command:
        if self.uv:
            return (
                "uv",
                "pip",
                verb,
                *(("--python", self.python) if self.python else ()),
                *arguments,
            )
        return (*((self.python, "-m") if self.python else ()), "pip", verb, *arguments)

    def _conda(self, verb: str, options: Sequence[str], specs: Mapping[str, str]) -> Command:
        words = (_CONDA_NAMES.get(name, name) + specifier for name, specifier in specs.items())
        return (self.conda_program, verb, "-p", str(self.prefix), *options, *words)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
