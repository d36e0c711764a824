"""The search of releases, with real wheels and the real pip."""

import json
import os
import shlex
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pip
import pytest
from packaging.version import Version

from rag.repair.versions.requirement_files import what_to_write
from support.commands import rag
from support.environments import Venv
from support.llm_server import free_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it asks first")

HAS, LACKS = "def blend(): return 1\n", "def other(): return 1\n"
USES = "from paints import blend\ndef draw(): return blend()\n"


class Shop:
    """Wheels in a folder, and an environment that has some of them."""

    def __init__(self, folder):
        self.folder, self.wheels, self.days = folder, folder / "wheels", {}
        self.wheels.mkdir()
        self.venv = Venv(folder / "venv")
        (self.venv.site / "pip").symlink_to(Path(pip.__file__).parent)
        self.variables = {name: "" for name in os.environ if name.startswith("PIP_")}
        self.variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        self.place = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.wheels)}

    def release(self, name, version, source, requires=(), day="", installed=False):
        info = f"{name}-{version}.dist-info"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        files = {
            f"{name}/__init__.py": source,
            f"{info}/METADATA": "\n".join(fields + [f"Requires-Dist: {r}" for r in requires]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
        path = self.wheels / f"{name}-{version}-py3-none-any.whl"
        self.days[path.name] = day
        with zipfile.ZipFile(path, "w") as wheel:
            for file, text in files.items():
                wheel.writestr(file, text)
            wheel.extractall(self.venv.site) if installed else None

    def fix(self, *options, job="print(canvas.draw())"):
        (self.folder / "job.py").write_text(f"import canvas\n{job}\n")
        command = ["fix", *options, "--", self.venv.python, "job.py"]
        finished = rag(*command, cwd=self.folder, env=self.variables | self.place)
        finished.said = " ".join((finished.stdout + finished.stderr).split())
        return finished

    @property
    def installed(self):
        return sorted(each.stem for each in self.venv.site.glob("*.dist-info"))


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_it_finds_the_last_release_with_the_name_and_can_undo_that(shop):
    shop.release("canvas", "1.0", USES, ["paints>=1"], installed=True)
    for version in ("1.0", "1.1", "1.1.4", "1.2", "1.3"):
        shop.release(
            "paints", version, HAS if version < "1.2" else LACKS, installed=version == "1.3"
        )
    (shop.folder / "requirements.txt").write_text("canvas\npaints >= 1.0  # colours\n")
    finished = shop.fix("--apply")
    assert shop.installed == ["canvas-1.0", "paints-1.1.4"], finished.said
    assert "line 2, change `paints >= 1.0` to `paints==1.1.4`" in finished.said
    assert "network" not in finished.said
    undo = shlex.split(finished.stdout.rpartition("To undo it: ")[2])
    subprocess.run(undo, env=os.environ | shop.variables | shop.place, check=True)
    assert shop.installed == ["canvas-1.0", "paints-1.3"]


def test_a_move_breaks_no_other_package_and_a_trial_installs_nothing(shop):
    shop.release("canvas", "1.0", USES, ["paints>=1"], installed=True)
    shop.release("canvas", "2.0", "def draw(): return 1", ["paints>=1"])
    shop.release("frames", "1.0", "", ["paints>=2"], installed=True)
    shop.release("paints", "1.0", HAS)
    shop.release("paints", "2.0", LACKS, installed=True)
    finished = shop.fix()
    assert "Proved: Install canvas 2.0 in place of 1.0" in finished.said
    assert "paints==1.0 is not tried, since frames needs paints>=2" in finished.said
    assert shop.installed == ["canvas-1.0", "frames-1.0", "paints-2.0"]


def test_it_does_not_go_back_to_a_release_without_a_security_check(shop):
    shop.release("canvas", "1.0", "def draw(): return 1")
    shop.release("canvas", "2.0", "def draw(): raise ValueError('an unsafe file')", installed=True)
    finished = shop.fix()
    assert (finished.returncode, "Try 1" in finished.said) == (1, False)


def test_release_dates_find_a_package_that_is_in_no_frame(shop):
    source = "import paints, inks\ndef draw():\n    if paints.KIND != 'oil': raise OSError('dry')"
    shop.release("canvas", "1.0", source, ["inks", "paints"], "2021-06-01", installed=True)
    for name in ("inks", "paints"):
        shop.release(name, "1.0", "KIND = 'oil'", day="2021-01-01")
        shop.release(name, "2.0", "KIND = ('oil',)", day="2022-01-01", installed=True)

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.strip("/")
            files = [
                {"filename": file, "url": f"/{file}", "hashes": {}, "upload-time": day}
                for file, day in shop.days.items()
                if file.startswith(name)
            ]
            listing = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            is_wheel = name in shop.days
            self.wfile.write((shop.wheels / name).read_bytes() if is_wheel else listing.encode())

    with HTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        shop.place = {"PIP_INDEX_URL": f"http://127.0.0.1:{server.server_port}"}
        finished = shop.fix()
        server.shutdown()
    assert "Using the network, to try other versions from 127.0.0.1" in finished.said
    assert "Proved: Install paints 1.0 in place of 2.0 That" in finished.said


@pytest.mark.parametrize(
    "job",
    [
        "canvas.each(lambda size: 1 / size)",
        "canvas.Table()['colour']",
        "canvas.scale(by=-1 * 2)",
    ],
)
def test_a_bug_in_the_users_code_takes_no_network(shop, job):
    source = (
        "def each(step): step(0)\n"
        "class Table:\n    def __getitem__(self, key): return {}[key]\n"
        "def scale(by):\n    if by < 0:\n        raise ValueError('negative')\n"
    )
    shop.release("canvas", "1.0", source, installed=True)
    shop.place = {"PIP_INDEX_URL": f"http://127.0.0.1:{free_port()}"}
    finished = shop.fix(job=job)
    assert (finished.returncode, "network" in finished.said) == (1, False), finished.said


def test_offline_it_says_so_and_gives_the_diagnosis(shop):
    shop.release("canvas", "1.0", USES, ["paints"], installed=True)
    shop.release("paints", "2.0", LACKS, installed=True)
    shop.place = {"PIP_INDEX_URL": f"http://me:hunter2@127.0.0.1:{free_port()}"}
    finished = shop.fix()
    assert finished.returncode == 1
    assert "127.0.0.1 does not answer" in finished.said
    assert "cannot import name 'blend'" in finished.stdout
    assert "hunter2" not in finished.said


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        (
            "requirements.txt",
            "a-b-c\r\nA_B[x]>=1,<3\r\n".encode("utf-16"),
            "line 2, change `A_B[x]>=1,<3`",
        ),
        ("pyproject.toml", b'# a-b\ndependencies = ["c", "a.b~=2.0"]', "line 2, change `a.b~=2.0`"),
        ("requirements.txt", b"# a-b\nc\n", "Add `a-b==1.5` to requirements.txt"),
    ],
)
def test_the_line_to_change_is_named(tmp_path, file, content, said):
    (tmp_path / file).write_bytes(content)
    assert said in what_to_write(tmp_path, "a-b", Version("1.5"))
