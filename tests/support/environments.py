"""Real virtual environments, with metadata written as installers write it."""

import sys
import venv
from pathlib import Path


class Venv:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin/python"
        self.site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)

    def add(self, name, version, /, *, requires=(), installer="pip", **modules):
        """`modules` maps the package's file names, without ".py", to their source."""
        module = name.replace("-", "_")
        info = self.site / f"{module}-{version}.dist-info"
        info.mkdir()
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Requires-Dist: {requirement}" for requirement in requires]
        (info / "METADATA").write_text("\n".join(fields) + "\n")
        (info / "INSTALLER").write_text(f"{installer}\n")
        (info / "RECORD").write_text(f"{module}/__init__.py,,\n")
        (self.site / module).mkdir(exist_ok=True)
        for file, source in ({"__init__": ""} | modules).items():
            (self.site / module / f"{file}.py").write_text(source)
        return self

    def with_real_torch(self):
        """Puts the test run's own packages behind this environment's."""
        from importlib.metadata import distribution

        (self.site / "real.pth").write_text(f"{distribution('torch').locate_file('')}\n")
        return self


def nvidia_smi(folder: Path, script: str) -> str:
    """A PATH with a stand-in for the driver's tool, which no machine without a GPU has."""
    folder.mkdir(exist_ok=True)
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return str(folder)
