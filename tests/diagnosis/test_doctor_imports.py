import shutil

import pytest

from rag.diagnosis.doctor import examine
from rag.environment.gpus import stated_gpus
from rag.environment.installed import installed_packages
from rag.environment.interpreter import Interpreter
from support.environments import Venv

TORCH = """
from .version import __version__
class _C: pass
class cuda: is_available = lambda: False
"""


@pytest.fixture
def venv(tmp_path, monkeypatch):
    made = Venv(tmp_path / "env")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return made


def add_torch(venv, listed, real):
    venv.add("torch", listed, __init__=TORCH, version=f"__version__ = '{real}+cpu'")


def titles(venv):
    return [cause.title for cause in examine(Interpreter.at(venv.python))[1]]


@pytest.mark.parametrize("real", ["2.1.0", "2.6.0", "2.9.1"])
def test_of_several_dist_infos_the_packages_own_counts(venv, real):
    for listed in ("2.1.0", "2.6.0", "2.9.1"):
        add_torch(venv, listed, real)
    assert installed_packages([venv.site])["torch"].version == f"{real}+cpu"


def test_metadata_without_its_package_hides_nothing(venv, tmp_path):
    add_torch(venv, "2.6.0", "2.6.0")
    emptied = Venv(tmp_path / "emptied").add("torch", "2.9.1")
    shutil.rmtree(emptied.site / "torch")
    assert installed_packages([emptied.site, venv.site])["torch"].version == "2.6.0+cpu"


def test_the_imported_torch_overrules_its_metadata(venv):
    add_torch(venv, "2.1.0", "2.6.0")
    venv.add("torchvision", "0.21.0", requires=["torch==2.6.0"])
    environment, causes = examine(Interpreter.at(venv.python))
    assert environment.packages["torch"] == "2.6.0+cpu"
    assert not [cause for cause in causes if "torch" in cause.title]


def test_a_library_that_fails_with_its_requirements_met_is_found_once(venv):
    add_torch(venv, "2.6.0", "2.6.0")
    venv.add("huggingface-hub", "0.30.0")
    broken = "from huggingface_hub import cached_download"
    venv.add("peft", "0.4.0", requires=["huggingface-hub>=0.10"], __init__=broken)
    venv.add("trl", "0.7.0", __init__="import peft")
    assert [title for title in titles(venv) if "not import" in title] == [
        "peft 0.4.0 does not import"
    ]


def test_a_broken_requirement_is_not_reported_twice(venv):
    add_torch(venv, "2.6.0", "2.6.0")
    venv.add("peft", "0.4.0", requires=["accelerate"], __init__="import accelerate")
    assert len([title for title in titles(venv) if "peft" in title]) == 1


@pytest.mark.parametrize(
    "header",
    [
        "| NVIDIA-SMI 610.43.02     KMD Version: 610.43.02     CUDA UMD Version: 13.3 |",
        "KMD Version          : 610.43.02",
    ],
)
def test_the_driver_is_read_from_the_newer_header(header):
    (gpu,) = stated_gpus(f"{header}\n|   0  NVIDIA B200          On  |   00000000:63:00.0 Off |")
    assert gpu.driver == "610.43.02"


def test_a_broken_library_is_blamed_and_not_those_that_import_it(venv):
    add_torch(venv, "2.6.0", "2.6.0")
    venv.add("pyarrow", "14.0.0", __init__="raise ImportError('libarrow.so: no such file')")
    venv.add("datasets", "3.0.0", __init__="import pyarrow")
    assert [title for title in titles(venv) if "import" in title] == [
        "pyarrow 14.0.0 does not import"
    ]
