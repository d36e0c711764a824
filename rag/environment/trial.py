"""Imports torch, then the libraries built on it, in a child process that may crash."""

import re
import signal
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rag.environment.interpreter import Interpreter, run_script

_SECONDS = 60
# The module that loads each library's compiled code.
COMPILED = {
    "torch": "torch",
    "torchvision": "torchvision",
    "torchaudio": "torchaudio",
    "flash-attn": "flash_attn",
    "torch-scatter": "torch_scatter",
    "torch-sparse": "torch_sparse",
    "torch-cluster": "torch_cluster",
}
# A first use of each other library, since many load their modules only when used. Each comes before
# those that import it. One whose import needs a GPU, writes files or contacts a host is left out.
FIRST_USES = {
    "numpy": "import numpy",
    "scipy": "import scipy.linalg",
    "pyarrow": "import pyarrow",
    "pandas": "import pandas",
    "numba": "import numba",
    "scikit-learn": "import sklearn",
    "pillow": "import PIL.Image",
    "opencv-python": "import cv2",
    "opencv-python-headless": "import cv2",
    "onnx": "import onnx",
    "tensorboard": "import tensorboard.compat.proto.event_pb2",
    "sentencepiece": "import sentencepiece",
    "tokenizers": "import tokenizers",
    "safetensors": "import safetensors",
    "torchtext": "import torchtext",
    "torchcodec": "import torchcodec",
    "torch-geometric": "import torch_geometric",
    "transformers": "from transformers import PreTrainedModel; PreTrainedModel.from_pretrained",
    "accelerate": "from accelerate import Accelerator",
    "datasets": "from datasets import load_dataset",
    "peft": "from peft import PeftModel",
    "trl": "from trl import SFTTrainer",
    "diffusers": "from diffusers import DiffusionPipeline; DiffusionPipeline.from_pretrained",
    "sentence-transformers": "from sentence_transformers import SentenceTransformer",
    "timm": "from timm import create_model",
    "torchmetrics": "from torchmetrics import Metric",
    "lightning": "from lightning import Trainer",
    "pytorch-lightning": "from pytorch_lightning import Trainer",
}
# Each step is announced first, so that we know which one crashed.
_SCRIPT = """
import importlib, os
for name, module in steps:
    reply(trying=name)
    try:
        imported = importlib.import_module(module)
        reply(**{"version " + name: str(getattr(imported, "__version__", ""))})
        if name == "torch":
            flags = getattr(imported._C, "_cuda_getArchFlags", lambda: None)()
            reply(kernels=flags or "")
            reply(cuda=bool(imported.cuda.is_available()))
    except Exception as error:
        reply(**{"failed " + name: type(error).__name__ + ": " + str(error)})
        # They import the compiled libraries, and would only fail the same way.
        uses = []
        if name == "torch":
            break
files = {n: getattr(m, "__file__", None) for n, m in list(sys.modules.items()) if "." not in n}
maps = open("/proc/self/maps").read().splitlines() if os.path.exists("/proc/self/maps") else []
reply(
    trying=None,
    modules={name: file for name, file in files.items() if isinstance(file, str)},
    mapped=list({line[line.index("/"):] for line in maps if ".so" in line and "/" in line}),
)
for name, statement in uses:
    reply(trying=name)
    try:
        exec(statement, {})
    except Exception as error:
        while error.__cause__:
            error = error.__cause__
        reply(**{"failed " + name: type(error).__name__ + ": " + str(error)})
reply(trying=None)
os._exit(0)
"""
_LONGEST = 300


@dataclass(frozen=True, slots=True)
class ImportTrial:
    # Each library that did not load, and the reason.
    failures: dict[str, str] = field(default_factory=dict)
    # What `torch.cuda.get_arch_list()` has, as in "sm_86" and "compute_120".
    kernels: list[str] = field(default_factory=list)
    cuda_available: bool | None = None
    # The top-level modules that were imported, and the shared libraries that were loaded.
    modules: dict[str, Path] = field(default_factory=dict)
    libraries: list[Path] = field(default_factory=list)
    # What each compiled library gives as its `__version__`.
    versions: dict[str, str] = field(default_factory=dict)


def try_imports(
    interpreter: Interpreter, installed: Collection[str], seconds: float = _SECONDS
) -> ImportTrial:
    steps = [(name, module) for name, module in COMPILED.items() if name in installed]
    uses = [(name, statement) for name, statement in FIRST_USES.items() if name in installed]
    outcome = run_script(interpreter.program, f"steps, uses = {(steps, uses)!r}{_SCRIPT}", seconds)
    facts = {key: value for reply in outcome.replies for key, value in reply.items()}
    failures, unfinished = _by_library(facts, "failed "), facts.get("trying")
    # On a slow disk, the many first uses can run out of time with nothing wrong.
    if unfinished and (unfinished in COMPILED or outcome.status is not None):
        failures[unfinished] = _ending(outcome.status, seconds)
    return ImportTrial(
        failures,
        facts.get("kernels", "").split(),
        facts.get("cuda"),
        {name: Path(file) for name, file in facts.get("modules", {}).items()},
        [Path(file) for file in facts.get("mapped", [])],
        _by_library(facts, "version "),
    )


def _by_library(facts: dict[str, Any], prefix: str) -> dict[str, str]:
    return {
        key.removeprefix(prefix): re.sub(r"\s+", " ", said)[:_LONGEST].strip()
        for key, said in facts.items()
        if key.startswith(prefix)
    }


def _ending(status: int | None, seconds: float) -> str:
    if status is None:
        return f"the import did not finish in {seconds:g} seconds"
    if status < 0:
        return f"the import killed Python: {signal.strsignal(-status)}"
    return f"the import ended Python with status {status}"
