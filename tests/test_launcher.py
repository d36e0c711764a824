"""The installed command, under Python's variables as a job sets them."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import click
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

DEPENDENCIES = str(Path(click.__file__).parents[1])
FAILS = ["sh", "-c", 'echo "$PYTHONPATH"; echo "RuntimeError: CUDA out of memory" >&2; exit 3']


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel in a bare environment, and again in a folder of its own."""
    from hatchling.builders.wheel import WheelBuilder

    root = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(root), versions=["standard"]
    )
    for name, options in (("venv", []), ("bare", ["--target", root / "target"])):
        venv.create(root / name, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", root / name / "bin/python", "install"]
        subprocess.run(
            [*pip, "-q", "--no-deps", "--no-index", "--no-compile", *options, wheel], check=True
        )
    packages = sysconfig.get_path("purelib", "venv", {"base": str(root / "venv")})
    Path(packages, "dependencies.pth").write_text(DEPENDENCIES)
    return root


@pytest.fixture
def project(tmp_path):
    (tmp_path / "rag").mkdir()
    (tmp_path / "numpy-0.1.dist-info").mkdir()
    for name in ("rag/__init__", "click", "yaml", "numpy", "json", "dataclasses"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    (tmp_path / "sitecustomize.py").write_text("import rag, yaml")
    return tmp_path


def run(program, *arguments, **variables):
    command = [program, *arguments]
    return subprocess.run(
        command, env=os.environ | variables, input="", capture_output=True, text=True, timeout=120
    )


def test_the_jobs_modules_and_settings_do_not_act_on_us(installed, project):
    path = f"{project}:"
    settings = {"PYTHONWARNINGS": "error", "PYTHONINSPECT": "1", "PYTHONOPTIMIZE": "2"}
    ran = run(
        installed / "venv/bin/rag", "run", "--no-inspect", "--", *FAILS, PYTHONPATH=path, **settings
    )
    assert (ran.returncode, ran.stdout) == (3, f"{path}\n")
    assert "fixes for this failure" in ran.stderr
    ran = run(installed / "venv/bin/rag", "run", "--", "absent", PYTHONPATH=path, **settings)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (127, 1)


def test_an_install_that_is_itself_on_pythonpath_works(installed, tmp_path):
    (tmp_path / "rag.py").write_text("MINE = True")
    (tmp_path / "click.py").write_text("MINE = True")
    path = f"{tmp_path}:{installed / 'target'}:{DEPENDENCIES}"
    ran = run(installed / "target/bin/rag", "run", "--no-inspect", "--", *FAILS, PYTHONPATH=path)
    assert (ran.returncode, ran.stdout) == (3, f"{path}\n")
    assert "fixes for this failure" in ran.stderr
