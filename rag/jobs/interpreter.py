"""Which Python a command runs."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_PYTHON = re.compile(r"python[\d.]*t?(?:\.exe)?", re.IGNORECASE)
# Where the path is too long for a `#!` line, or holds a space, pip writes a line of shell.
_LAUNCHED = re.compile(
    r"""#!/bin/sh\n'''exec' ["']?(.+?)["']? "\$0"|#!\s*(?:\S*/env\s+(?:-\S+\s+)*)?(\S+)"""
)


def python_of(command: Sequence[str]) -> Path | None:
    """If the command is a Python, or a script of one such as `torchrun`."""
    program = shutil.which(command[0])
    if program and not _PYTHON.fullmatch(Path(program).name):
        launched = _LAUNCHED.match(_start_of(Path(program)))
        program = launched and shutil.which(launched[1] or launched[2])
    return Path(program).absolute() if program and _PYTHON.fullmatch(Path(program).name) else None


def _start_of(file: Path) -> str:
    with suppress(OSError), file.open(errors="replace") as stream:
        return stream.read(1024)
    return ""
