"""Most torches here are a few lines that play one part, since no test machine has a GPU."""

import json
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.diagnosis.doctor import conflicts, examine
from rag.diagnosis.doctor.machine import small_shared_memory
from rag.environment import compatibility as facts
from rag.environment.installer import install
from rag.environment.interpreter import Interpreter
from rag.environment.setup import Setup
from rag.environment.tools import Tool
from rag.environment.trial import try_imports
from rag.results import Environment, Gpu
from support.environments import Venv, nvidia_smi

INDEX = "--index-url https://download.pytorch.org/whl"
RTX_5090 = Gpu("NVIDIA GeForce RTX 5090", "12.0", "570.86.16")
GTX_1080 = Gpu("NVIDIA GeForce GTX 1080", "6.1", "580.65.06")
A100 = Gpu("NVIDIA A100-SXM4-80GB", "8.0", "535.104.05")
HOPPER = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"


def stated(*gpus, python=None, **packages):
    packages = {name.replace("_", "-"): version for name, version in packages.items()}
    return conflicts(Setup.pasted(Environment(python, packages, list(gpus))))


def commands(cause):
    return cause.advice.split("```sh\n")[1].split("\n```")[0].splitlines()


def torch_source(kernels=None, available=False):
    return (
        "import queue\n"
        f"class _C: _cuda_getArchFlags = lambda: {kernels!r}\n"
        f"class cuda: is_available = lambda: {available}\n"
    )


@pytest.fixture
def venv(tmp_path, monkeypatch):
    made = Venv(tmp_path / "env")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    return made


def findings(venv):
    causes = examine(Interpreter.at(venv.python))[1]
    return [cause for cause in causes if cause != small_shared_memory()]


@pytest.mark.parametrize(
    "packages",
    [
        {"torch": "2.7.1+cu126", "torchvision": "0.22.0+cu128", "numpy": "2.2.6"},
        {"torch": "2.16.0+cu132", "torchvision": "0.29.1+cu130", "torchaudio": "2.11.1+cu130"},
        {"torch": "2.7.0a0+git6c0e746", "torchvision": "0.21.0"},
        {"torch": "2.6.0+cu124", "torchaudio": "2.6.0+cpu", "xformers": "0.0.29.post3"},
        {"torch": "2.1", "torchvision": "0.16.2", "numpy": "1.26.4"},
        {"torch": "3.0.0+cu140", "torchvision": "1.0.0+cu140"},
        {"torchvision": "0.16.2", "numpy": "2.0.0"},
    ],
)
def test_versions_that_agree_or_are_unknown(packages):
    assert stated(replace(A100, driver=None), **packages) == []


@pytest.mark.parametrize(
    ("library", "version", "title", "wanted"),
    [
        (
            "torchvision",
            "0.20.1",
            "torch 2.5.1",
            f"0.21.0 --force-reinstall --no-deps {INDEX}/cu124",
        ),
        ("torchvision", "0.29.2", "torch 2.14 or newer", "torchvision==0.21.0"),
        ("torchvision", "0.21.0+cu118", "CUDA 11.8", "torchvision==0.21.0"),
        ("torchvision", "0.21.0+cpu", "the CPU", "torchvision==0.21.0"),
        ("torchaudio", "2.6.0+cu126", "CUDA 12.6", "torchaudio==2.6.0"),
        ("xformers", "0.0.29.post1", "torch 2.5.1", "xformers==0.0.29.post3"),
        ("torchcodec", "0.7.0", "torch 2.8", '"torchcodec==0.2.*"'),
        ("flash_attn", "2.7.4+cu12torch2.5cxx11abifalse", "torch 2.5", "--no-build-isolation"),
        ("torch_scatter", "2.1.2+pt21cu118", "torch 2.1", "--no-build-isolation --no-cache-dir"),
    ],
)
def test_a_library_for_another_torch(library, version, title, wanted):
    (cause,) = stated(torch="2.6.0+cu124", **{library: version})
    assert f"is built for {title}, and" in cause.title
    assert wanted in commands(cause)[0]


@pytest.mark.parametrize(
    ("gpu", "torch", "title", "wanted"),
    [
        (RTX_5090, "2.4.1+cu121", "too new", "2.7.1+cu128"),
        (RTX_5090, "2.4.1", "too new", "2.7.1+cu128"),
        (RTX_5090, "2.13.0+cu130", "driver 570.86.16 is too old", "2.11.0+cu128"),
        (GTX_1080, "2.9.1+cu128", "too old for torch", "2.9.1+cu126"),
        (GTX_1080, "2.16.0+cu132", "too old for torch", "2.14.1+cu126"),
        (A100, "2.13.0+cpu", "CPU build", "2.13.0+cu126"),
    ],
)
def test_a_build_that_cannot_drive_the_gpu(gpu, torch, title, wanted):
    (cause,) = stated(gpu, torch=torch)
    assert title in cause.title
    first = commands(cause)[0]
    assert first.startswith(f"pip install torch=={wanted} ")
    assert first.endswith(f"{INDEX}/{wanted[-5:]}")


def test_findings_about_one_torch_give_the_same_commands():
    gpu, vision = stated(RTX_5090, torch="2.4.1+cu121", torchvision="0.16.0")
    assert commands(gpu) == commands(vision)
    assert "torchvision==0.22.1+cu128" in commands(gpu)[0]


def test_no_build_is_offered_that_this_python_cannot_install():
    (cause,) = stated(RTX_5090, python="3.8.10", torch="2.4.1+cu121")
    assert "another Python" in cause.advice and "pip" not in cause.advice


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(facts.builds()),
    st.sampled_from(["3.7", "5.2", "6.1", "7.0", "7.5", "8.9", "9.0", "10.3", "12.0"]),
)
def test_following_the_advice_leaves_no_conflict(build, capability):
    gpu = Gpu("GPU", capability, "590.44.01")
    for cause in stated(gpu, torch=f"{build.torch}+{build.tag}", torchvision="0.15.2"):
        pins = [word for line in commands(cause) for word in shlex.split(line) if "==" in word]
        after = dict(pin.replace("*", "1").split("==") for pin in pins)
        assert stated(gpu, **{"torch": f"{build.torch}+{build.tag}"} | after) == []


def test_a_real_torch_beside_a_torchvision_for_another(venv):
    venv.with_real_torch().add("torchvision", "0.24.1", requires=["torch==2.9.1"])
    (cause,) = findings(venv)
    assert commands(cause) == [
        f"{venv.python} -m pip install torchvision==0.28.0 --force-reinstall --no-deps {INDEX}/cpu"
    ]


def test_each_tool_gets_its_own_command(venv):
    venv.add("torch", "2.2.2", installer="conda", __init__=torch_source())
    venv.add("numpy", "2.1.0", installer="conda")
    venv.add("scipy", "1.18", requires=["numpy>=2"], installer="conda", linalg="")
    moved = '"numpy>=1.26,<2" "scipy<1.18"'
    assert commands(*findings(venv)) == [f"{venv.python} -m pip install {moved} torch==2.2.2"]

    (venv.folder / "conda-meta").mkdir()
    for name in ("pytorch-2.2.2-cpu_0", "numpy-2.1.0-py_0", "scipy-1.18-py_0"):
        record = {"url": f"https://conda.anaconda.org/conda-forge/linux-64/{name}.conda"}
        (venv.folder / f"conda-meta/{name}.json").write_text(json.dumps(record))
    assert commands(*findings(venv)) == [
        f"conda install -p {venv.folder} -c conda-forge {moved} pytorch==2.2.2"
    ]
    (venv.folder / "conda-meta/history").write_text("# cmd: /usr/bin/micromamba create -p env\n")
    assert commands(*findings(venv))[0].startswith("micromamba install -p ")

    shutil.rmtree(venv.folder / "conda-meta")
    with (venv.folder / "pyvenv.cfg").open("a") as config:
        config.write("uv = 0.9.0\n")
    (venv.folder.parent / "uv.lock").touch()
    (cause,) = findings(venv)
    assert commands(cause) == [f"uv pip install --python {venv.python} {moved} torch==2.2.2"]
    assert "pyproject.toml" in cause.advice


def test_condas_torch_is_removed_before_a_wheel_replaces_it():
    tool = Tool(prefix=Path("/env"), for_conda=frozenset({"torch"}))
    setup = Setup({"torch": "2.7.1+cpu"}, tool=tool, declared={})
    removal, wheel = install(setup, "torch", build="cu128").lines
    assert removal == "conda remove -p /env --force pytorch"
    assert "pip install torch==2.7.1+cu128" in wheel


def test_broken_requirements(venv):
    venv.add("torch", "2.7.0a0+git1", __init__=torch_source())
    needs = ["tokenizers>=0.21,<0.22", "torch>=2.7", "safetensors", "timm; extra == 'vision'"]
    needs += ["scipy; python_version < '3'", "unknown-package", "not a requirement!"]
    venv.add("transformers", "4.50.0", requires=needs)
    venv.add("tokenizers", "0.19.1", requires=["transformers!=1", "numpy<1"])
    venv.add("vllm", "0.8.0", requires=["tokenizers>=0.19"])
    assert [commands(cause)[0].split(" install ")[1] for cause in findings(venv)] == [
        '"tokenizers>=0.21,<0.22" torch==2.7.0a0 transformers==4.50.0 vllm==0.8.0',
        "safetensors torch==2.7.0a0",
    ]


def test_requirements_that_no_release_meets(venv):
    venv.add("torch", "2.7.0", __init__=torch_source()).add("transformers", "4.50.0")
    venv.add("trl", "0.20", requires=["transformers>=4.53"])
    venv.add("vllm", "0.8", requires=["transformers<4.52"])
    (cause,) = findings(venv)
    assert "trl needs `transformers>=4.53`; vllm needs `transformers<4.52`" in cause.advice
    assert "pip" not in cause.advice


def test_conda_installs_what_is_missing_beside_its_torch(venv):
    venv.add("torch", "2.7.0", installer="conda", requires=["setuptools"], __init__=torch_source())
    (venv.folder / "conda-meta").mkdir()
    (venv.folder / "conda-meta/pytorch-2.7.0-cpu_0.json").write_text("{}")
    assert commands(*findings(venv)) == [
        f"conda install -p {venv.folder} setuptools pytorch==2.7.0"
    ]


@pytest.mark.parametrize("torch", [None, "2.6.0+cpu"])
def test_no_x86_build_is_offered_on_arm(venv, tmp_path, torch):
    nvidia_smi(tmp_path / "bin", "echo 'NVIDIA GH200 480GB, 570.86.16, 9.0'")
    if torch:
        venv.add("torch", torch, __init__=torch_source())
    causes = examine(replace(Interpreter.at(venv.python), machine="aarch64"))[1]
    assert "aarch64" in causes[0].advice and "pip" not in causes[0].advice


@pytest.mark.parametrize(
    ("torch", "source", "smi", "title"),
    [
        ("2.6.0+cu126", torch_source(HOPPER, True), "RTX 5090, 570.86.16, 12.0", "too new"),
        ("2.6.0+cu126", torch_source(f"{HOPPER} compute_90", True), "B200, 570.86.16, 10.0", None),
        ("2.9.1+cu128", torch_source(HOPPER, True), "GTX 1080, 570.86.16, 6.1", None),
        ("2.13.0+cu130", torch_source("sm_80"), "A100, 535.104.05, 8.0", "535.104.05 is too old"),
        ("2.13.0+cu130", torch_source("sm_80", True), "A100, 535.104.05, 8.0", None),
        ("2.13.0+cu130", torch_source("sm_80"), "A100, 580.65.06, 8.0", "sees no GPU"),
    ],
)
def test_torchs_own_word_overrules_the_table(venv, tmp_path, torch, source, smi, title):
    nvidia_smi(tmp_path / "bin", f"echo '{smi}'")
    causes = findings(venv.add("torch", torch, __init__=source))
    assert [title in cause.title for cause in causes] == ([True] if title else [])


@pytest.mark.parametrize(
    ("torch", "flash", "evidence", "wanted"),
    [
        ("import os; os.abort()", "", "the import killed Python", "--force-reinstall"),
        ("import sympy", "", "ModuleNotFoundError", "install torch==2.6.0"),
        (torch_source(), "import flash_attn_2_cuda", "ModuleNotFound", "--no-build-isolation"),
        (torch_source(), "import os; os._exit(3)", "the import ended Python", "flash-attn"),
    ],
)
def test_an_import_that_fails(venv, torch, flash, evidence, wanted):
    venv.add("torch", "2.6.0", __init__=torch).add("flash-attn", "2.7.4", __init__=flash)
    (cause,) = findings(venv)
    assert cause.evidence[0].startswith(evidence) and wanted in commands(cause)[0]


def test_an_import_that_hangs_is_stopped(venv):
    venv.add("torch", "2.6.0", __init__="import time; time.sleep(600)")
    trial = try_imports(Interpreter.at(venv.python), ["torch"], seconds=2)
    assert trial.failures == {"torch": "the import did not finish in 2 seconds"}


def test_local_files_are_reported_and_never_run(venv, monkeypatch):
    venv.add("torch", "2.6.0", __init__=torch_source())
    venv.add("datasets", "3.0.0", __init__="load_dataset = None")
    monkeypatch.setenv("PYTHONPATH", ".")
    for folder in ("datasets", "numpy"):
        Path(folder).mkdir()
    ran = Path("ran").absolute()
    for file in ("torch.py", "queue.py", "train.py", "timm.py", "datasets/__init__.py"):
        Path(file).write_text(f"open({str(ran)!r}, 'w')")
    assert [commands(cause) for cause in findings(venv)] == [
        ["mv datasets my_datasets"],
        ["mv queue.py my_queue.py"],
        ["mv torch.py my_torch.py"],
    ]
    assert not ran.exists() and not list(venv.site.rglob("*.pyc"))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("system", "confidence"),
    [
        ("int needed, extra[999] = {1};", "high"),
        ("extern int absent; int *needed[999] = {&absent};", "low"),
    ],
)
def test_a_system_library_that_the_loader_prefers(
    tmp_path, request, monkeypatch, system, confidence
):
    own, other = tmp_path / "own", tmp_path / "cuda/lib64"
    for folder, source in ((own, "int needed;"), (other, system)):
        folder.mkdir(parents=True)
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcublas.so.12"]
        subprocess.run(command, input=source, text=True, check=True)
    venv = request.getfixturevalue("venv")
    load = "import ctypes; ctypes.CDLL('libcublas.so.12').needed\n"
    venv.add("torch", "2.6.0+cu124", __init__=load + torch_source())
    own = shutil.copytree(own, venv.site / "nvidia/cublas/lib")

    monkeypatch.setenv("LD_LIBRARY_PATH", f"{other}:{own}")
    (cause,) = findings(venv)
    assert (cause.confidence, commands(cause)) == (confidence, [f"export LD_LIBRARY_PATH={own}"])
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{own}:{other}")
    assert findings(venv) == []


@pytest.mark.parametrize(("megabytes", "found"), [(64, True), (8192, False), (0, False)])
def test_shared_memory(tmp_path, monkeypatch, megabytes, found):
    usage = shutil.disk_usage(tmp_path)._replace(total=megabytes * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    assert bool(small_shared_memory(tmp_path)) is found


@pytest.mark.parametrize(
    "said",
    [
        "Failed to initialize NVML: Driver/library version mismatch",
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    ],
)
def test_a_broken_driver_is_a_finding(venv, tmp_path, said):
    nvidia_smi(tmp_path / "bin", f'echo "{said}"; exit 9')
    driver, no_torch = findings(venv)
    assert driver.evidence == [said] and "not installed" in no_torch.title
    venv.add("torch", "2.7.0+cu126", __init__=torch_source(HOPPER))
    assert findings(venv) == [driver]
    (venv.site / "torch/__init__.py").write_text(torch_source(HOPPER, available=True) + "\n\n")
    assert findings(venv) == []


def test_a_driver_that_hangs_is_a_finding(venv, tmp_path, monkeypatch):
    monkeypatch.setattr("rag.environment.gpus._SECONDS", 0.1)
    nvidia_smi(tmp_path / "bin", "while :; do :; done")
    assert "gave no answer" in findings(venv)[0].evidence[0]


def test_a_check_runs_the_examined_interpreter(venv):
    venv.add("torch", "2.7.0+cpu", __init__="raise OSError('damaged')")
    (cause,) = findings(venv)
    command = shlex.split(cause.check.split("`")[1].removeprefix("rag run -- "))
    assert "damaged" in subprocess.run(command, capture_output=True, text=True).stderr


def test_other_findings_do_not_wait_for_torch(venv):
    venv.add("transformers", "4.44.2", requires=["tokenizers<0.20", "torch"])
    venv.add("tokenizers", "0.21.0")
    Path("transformers.py").touch()
    hidden, missing, broken = findings(venv)
    assert "shadows the real `transformers`" in hidden.title
    assert "torch is not installed" in missing.title
    assert commands(broken)[0].endswith('"tokenizers<0.20" transformers==4.44.2')


@pytest.mark.parametrize(
    "failure",
    [
        "ValueError('libcublas.so.*[0-9] not found in the system path []')",
        "ImportError('libcudnn.so.9: cannot open shared object file: No such file or directory')",
    ],
)
def test_missing_cuda_libraries_are_installed_with_torch(venv, failure):
    (cause,) = findings(venv.add("torch", "2.6.0", __init__=f"raise {failure}"))
    assert commands(cause) == [f"{venv.python} -m pip install torch==2.6.0 --force-reinstall"]


def test_no_finding_brings_back_a_torch_that_another_replaces(venv, tmp_path):
    venv.add("torch", "2.4.1+cu121", requires=["triton==3.0.0"], __init__="raise OSError")
    assert len(findings(venv)) == 2
    nvidia_smi(tmp_path / "bin", "echo 'RTX 5090, 570.86.16, 12.0'")
    (cause,) = findings(venv)
    assert "too new" in cause.title
