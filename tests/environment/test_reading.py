import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from rag.environment.gpus import local_gpus
from rag.environment.interpreter import Interpreter
from rag.environment.reading import read_environment
from rag.errors import RagError
from rag.results import Environment, Gpu
from support.environments import Venv, nvidia_smi

COLLECT_ENV = """\
PyTorch version: 2.4.1
Is debug build: False
CUDA used to build PyTorch: 12.1
ROCM used to build PyTorch: N/A
Python version: 3.10.14 (main, May  6 2024, 19:42:50) [GCC 11.2.0] (64-bit runtime)
Python platform: Linux-5.15.0-x86_64-with-glibc2.35
CUDA runtime version: 11.8.89
GPU models and configuration:
GPU 0: NVIDIA GeForce RTX 5090
GPU 1: NVIDIA GeForce RTX 5090

Nvidia driver version: 570.86.16
[pip3] numpy==1.26.4
[pip3] mypy==1.8.0
[pip3] torch==2.4.1
[conda] numpy                     1.24.3          py311h08b1b3b_1
[conda] torchaudio                2.4.1               py310_cu121    pytorch
vLLM Version                 : 0.6.1.post2
"""
NVIDIA_SMI = """\
| NVIDIA-SMI 535.104.05             Driver Version: 535.104.05   CUDA Version: 12.2     |
|   0  Tesla T4                       Off | 00000000:00:04.0 Off |                    0 |
| N/A   38C    P8               9W /  70W |      0MiB / 15360MiB |      0%      Default |
|   1  NVIDIA GeForce ...  WDDM  | 00000000:01:00.0  On |                  N/A |
"""
PINS = "attrs==23.1.0 click==8.1.7 filelock==3.13.1 fsspec==2024.2.0 idna==3.6 Jinja2==3.1.3 "
FREEZE = (PINS + "mpmath==1.3.0 six==1.16.0 sympy==1.12 torch==2.2.0").replace(" ", "\n")


def anywhere(folder):
    return True


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_collect_env(newline):
    assert read_environment(COLLECT_ENV.replace("\n", newline), []) == Environment(
        "3.10.14",
        {
            "numpy": "1.26.4",
            "torch": "2.4.1+cu121",
            "torchaudio": "2.4.1+cu121",
            "vllm": "0.6.1.post2",
        },
        [Gpu("NVIDIA GeForce RTX 5090", "12.0", "570.86.16")],
    )


@pytest.mark.parametrize(
    ("text", "packages"),
    [
        (
            "- `transformers` version: 4.46.0\n- Huggingface_hub version: 0.26.1\n"
            "- PyTorch version (GPU?): 2.5.0+cu124 (True)\n- Flax version: not installed (NA)",
            {"transformers": "4.46.0", "huggingface-hub": "0.26.1", "torch": "2.5.0+cu124"},
        ),
        ("Package  Version\n------- ---\nrich     13.7.0\ntorch    2.2.0", {"torch": "2.2.0"}),
        ("pytorch   2.1.0   py3.10_cuda11.8_cudnn8.7.0_0   pytorch", {"torch": "2.1.0+cu118"}),
        ("pytorch   2.1.0   py3.10_cpu_0   pytorch", {"torch": "2.1.0+cpu"}),
        ("$ pip freeze | grep torch\ntorch==2.2.0", {"torch": "2.2.0"}),
        (FREEZE, {"torch": "2.2.0"}),
        ("Name: flash_attn\nVersion: 2.6.3\nSummary: x", {"flash-attn": "2.6.3"}),
        ("Successfully installed six-1.16.0 flash-attn-2.6.3", {"flash-attn": "2.6.3"}),
        (" - numpy==2.1.0\n + numpy==1.26.4", {"numpy": "1.26.4"}),
        ("peft 0.9.0 requires torch>=2.1, but you have torch 1.13.1.", {"torch": "1.13.1"}),
        (
            "compiled using NumPy 1.x cannot be run in\nNumPy 2.0.1 as it may crash.",
            {"numpy": "2.0.1"},
        ),
        ("INFO Initializing a V1 LLM engine (v0.8.3) with config", {"vllm": "0.8.3"}),
        ("I'm using PyTorch 2.1 and peft==0.7.1.", {"torch": "2.1", "peft": "0.7.1"}),
        ("After upgrading to torch 2.6 from torch 2.5, loading fails.", {"torch": "2.6"}),
        ("It worked on torch 2.5, but I am on torch 2.6.0 now", {"torch": "2.6.0"}),
        ("torch：２.２.０\nnumpy: ١.٢", {"torch": "2.2.0"}),
        ("\x1b[1mtorch\x1b[0m:\xa02.2.0", {"torch": "2.2.0"}),
    ],
)
def test_stated_versions(text, packages):
    assert read_environment(text, []).packages == packages


@pytest.mark.parametrize(
    "text",
    [
        "ImportError: this model requires torch>=2.1.0",
        "Please run `pip install transformers==4.30.0`",
        "requirements.txt:\ntorch==2.2.0\nnumpy==1.26.4",
        f"My requirements:\n```\n{FREEZE}",
        "Required torch version: 2.1.0",
        "I have a project that pins torch==2.1.0",
        "Should I use torch 2.4?",
        "In PyTorch 2.6, we changed the default value of the `weights_only` argument",
        "It will be removed in transformers 4.50.",
        "CUDA used to build PyTorch: 12.1",
        "torch: 2.1.0\ntorch: 2.2.0",
        "loss: 0.25\naccuracy   0.91",
        "RuntimeError: CUDA out of memory. GPU 0 has a total capacity of 14.75 GiB",
    ],
)
def test_what_states_no_version(text):
    assert read_environment(text, []) is None


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        (
            NVIDIA_SMI,
            [Gpu("Tesla T4", "7.5", "535.104.05"), Gpu("NVIDIA GeForce ...", None, "535.104.05")],
        ),
        (
            "NVIDIA Graphics Device with CUDA capability sm_120 is not compatible with",
            [Gpu("NVIDIA Graphics Device", "12.0")],
        ),
        ("Found GPU0 Quadro K4200 which is of cuda capability 3.0.", [Gpu("Quadro K4200", "3.0")]),
        ("It fails on my new rtx5070ti.", [Gpu("RTX5070TI", "12.0")]),
    ],
)
def test_stated_gpus(text, gpus):
    assert read_environment(text, []).gpus == gpus


@pytest.mark.parametrize(
    ("path", "version"),
    [
        ("/opt/conda/lib/python3.10/site-packages/torch/nn/x.py", "3.10"),
        (r"C:\Users\a\AppData\Local\Programs\Python\Python312\Lib\site-packages\a\x.py", "3.12"),
        ("/home/a/python3.8-old/.venv/lib/python3.13t/site-packages/a/x.py", "3.13"),
    ],
)
def test_python_from_the_frames(path, version):
    own = "/home/a/.local/pipx/lib/python3.14/site-packages/rag/probe/x.py"
    assert read_environment("I use Python 3.7.1", [own, path]).python == version


def test_metadata_beside_a_frame_is_read_only_where_allowed(tmp_path):
    build = "__version__ = '2.4.1+cu121'\n"
    venv = Venv(tmp_path).add("torch", "2.4.1", version=build).add("rich", "13.0")
    (venv.site / "numpy-1.0.dist-info").mkdir()
    frame = str(venv.site / "torch/__init__.py")

    def packages(text, frame, may_read):
        return read_environment(text, [frame], may_read=may_read).packages

    assert packages("", frame, anywhere) == {"torch": "2.4.1+cu121"}
    assert packages("", frame, None) == packages("", frame, lambda folder: False) == {}
    assert packages("", f"/{frame}", anywhere) == {}
    # Both of these come from another machine with the same folders.
    assert packages("", frame.replace("__init__", "absent"), anywhere) == {}
    assert packages("torch: 2.1.0", frame, anywhere) == {"torch": "2.1.0"}


def test_an_interpreter_overrules_the_paste(tmp_path, monkeypatch):
    venv = Venv(tmp_path / "env").add("numpy", "1.26.4")
    (tmp_path / "sitecustomize.py").write_text("import os; os._exit(1)")
    (tmp_path / "json.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    for python in (venv.python, "env"):
        found = read_environment("torch: 2.1.0", [], interpreter=Interpreter.at(python))
        assert (found.python, found.packages) == (sys.version.split()[0], {"numpy": "1.26.4"})


@pytest.mark.parametrize("python", ["/no/such/python", "/tmp", "/bin/true", "", "a\0b"])
def test_a_bad_interpreter(python):
    with pytest.raises(RagError, match="Give the path of a Python"):
        read_environment("", [], interpreter=Interpreter.at(python))


@pytest.mark.parametrize(
    ("script", "gpus"),
    [
        (
            "echo 'NVIDIA L4, 550.90.07, 8.9\nNVIDIA L4, 550.90.07, 8.9'",
            [Gpu("NVIDIA L4", "8.9", "550.90.07")],
        ),
        (
            "case $1 in *cap) echo 'Field \"compute_cap\" is not valid.'; exit 2;; "
            "esac; echo 'Tesla K80, 470.82.01'",
            [Gpu("Tesla K80", "3.7", "470.82.01")],
        ),
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", []),
    ],
)
def test_local_gpus(tmp_path, monkeypatch, script, gpus):
    monkeypatch.setenv("PATH", nvidia_smi(tmp_path, script))
    assert local_gpus() == gpus


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*COLLECT_ENV.split(" "), "\n", "+", "=="]) | st.text(max_size=3)))
def test_every_version_read_is_valid(words):
    found = read_environment(" ".join(words), words, may_read=anywhere)
    for version in found.packages.values() if found else []:
        assert Version(version).release


def test_an_ordinary_paste_imports_nothing_heavy():
    script = (
        "import sys; from rag.environment.reading import read_environment as read\n"
        "before = set(sys.modules); read('ValueError: 0.5', ['/a/b.py'], may_read=bool)\n"
        "print(set(sys.modules) - before, 'rag.environment.installed' in before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() False\n"
