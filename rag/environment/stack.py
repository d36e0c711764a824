"""The libraries whose versions matter to a PyTorch error, and how their names are written."""

import re
from functools import lru_cache

Series = tuple[int, ...]

# The libraries that are built on torch, so that installing one may replace it.
ON_TORCH = """
    torchvision torchaudio torchtext torchdata torchcodec torchao torchmetrics xformers flash-attn
    bitsandbytes deepspeed apex torch-geometric torch-scatter torch-sparse torch-cluster torch-xla
    accelerate peft trl sentence-transformers timm lightning pytorch-lightning vllm sglang unsloth
    ultralytics
""".split()  # noqa: SIM905
_OTHERS = """
    triton numpy scipy pandas numba pyarrow transformers tokenizers huggingface-hub safetensors
    datasets diffusers sentencepiece onnx onnxruntime tensorboard setuptools
""".split()  # noqa: SIM905
# The only package names that reach an answer or a command. Each has the name it is imported by.
MODULES = {name: name.replace("-", "_") for name in ("torch", *ON_TORCH, *_OTHERS)} | {
    "flashinfer-python": "flashinfer",
    "onnxruntime-gpu": "onnxruntime",
    "opencv-python": "cv2",
    "opencv-python-headless": "cv2",
    "pillow": "PIL",
    "protobuf": "google.protobuf",
    "scikit-learn": "sklearn",
}
_ALIASES = {"pytorch": "torch", "flashinfer": "flashinfer-python", "sklearn": "scikit-learn"}


@lru_cache(maxsize=4096)  # It is asked of each word of a log.
def package_name(written: str) -> str | None:
    """The distribution that "PyTorch" or "huggingface_hub" means, if it is of this stack."""
    name = re.sub(r"[-_.]+", "-", written).lower()
    name = _ALIASES.get(name, name)
    return name if name in MODULES else None


def series(version: str | None) -> Series:
    """(2, 7) for "2.7.1+cu126". Empty if it is unknown or no version."""
    found = re.match(r"(?a)(\d{1,9})(?:\.(\d{1,9}))?", version or "")
    return (int(found[1]), int(found[2] or 0)) if found else ()


def dotted(numbers: Series) -> str:
    return ".".join(map(str, numbers))


def with_build(version: str, cuda: str | None) -> str:
    """A version that names its CUDA build as PyTorch's wheels do: 2.7.0 and 12.6 is 2.7.0+cu126."""
    if "+" in version or not cuda:
        return version
    return f"{version}+cu{''.join(cuda.split('.')[:2])}"
