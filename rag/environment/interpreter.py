"""Another Python, asked about itself in a child process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rag.errors import RagError, first_line

_SECONDS = 30
# Start-up hooks may print too, so the reply is a marked line.
_MARK = "rag-reply:"
_PROLOGUE = f"""
import json, sys
def reply(**facts):
    print("\\n{_MARK}" + json.dumps(facts))
    sys.stdout.flush()
"""
_DESCRIBE = """
import platform
reply(
    version="%d.%d.%d" % sys.version_info[:3],
    platform=sys.platform,
    machine=platform.machine(),
    system=platform.system(),
    prefix=sys.prefix,
    path=[folder for folder in sys.path if folder],
)
"""
_REMEDY = "Give the path of a Python program, such as .venv/bin/python."


@dataclass(frozen=True, slots=True)
class ScriptRun:
    replies: list[dict[str, Any]]
    # None when it ran out of time.
    status: int | None


@dataclass(frozen=True, slots=True)
class Interpreter:
    program: Path
    version: str
    # As in `sys.platform`, `platform.machine()` and `platform.system()`.
    platform: str
    machine: str
    system: str
    prefix: Path
    path: list[Path]

    @property
    def markers(self) -> dict[str, str]:
        """What the conditions of a requirement are tested against."""
        return {
            "python_full_version": self.version,
            "python_version": ".".join(self.version.split(".")[:2]),
            "sys_platform": self.platform,
            "platform_machine": self.machine,
            "platform_system": self.system,
        }

    @classmethod
    def at(cls, python: str | os.PathLike[str]) -> "Interpreter":
        """From a program's path, its name on PATH, or an environment's folder."""
        given = Path(python).expanduser()
        inside = [given / "bin/python", given / "Scripts/python.exe", given / "python.exe"]
        found = next(filter(None, map(shutil.which, [*inside, given])), None)
        if found is None:
            raise RagError(f"There is no Python at {python}. {_REMEDY}")
        # Only the folder is resolved: a virtual environment's Python is a link to one outside it.
        program = Path(found).parent.resolve() / Path(found).name
        try:
            replies = run_script(program, _DESCRIBE, _SECONDS).replies
        except OSError as error:
            raise RagError(f"{python} does not start: {first_line(error)}. {_REMEDY}") from error
        if not replies:
            raise RagError(f"{python} does not answer as Python does. {_REMEDY}")
        facts = replies[0]
        facts.update(prefix=Path(facts["prefix"]), path=[Path(folder) for folder in facts["path"]])
        return cls(program, **facts)

    @classmethod
    def active(cls) -> "Interpreter":
        """The activated environment, or else what `python` starts."""
        if activated := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
            return cls.at(activated)
        folders = os.get_exec_path()
        # A tool runner such as uvx puts rag's own environment first.
        if sys.prefix != sys.base_prefix and find_spec("torch") is None:
            folders = [folder for folder in folders if Path(folder) != Path(sys.executable).parent]
        for name in ("python", "python3"):
            if found := shutil.which(name, path=os.pathsep.join(folders)):
                return cls.at(found)
        raise RagError("There is no Python on PATH. Activate an environment, or give --python.")


def run_script(program: Path, script: str, seconds: float) -> ScriptRun:
    """Runs in an empty folder, so it imports nothing from the working one, and writes no file."""
    here = Path.cwd().resolve()
    search = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    variables = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(folder) for folder in search if folder != here),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    # A file and not a pipe, which a process that the script left behind could hold open.
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as output:
        try:
            status: int | None = subprocess.run(
                [program, "-c", _PROLOGUE + script],
                cwd=empty,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=seconds,
            ).returncode
        except subprocess.TimeoutExpired:
            status = None
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    replies = [
        json.loads(line.removeprefix(_MARK)) for line in lines if line.startswith(f"{_MARK}{{")
    ]
    return ScriptRun(replies, status)
