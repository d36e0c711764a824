"""Chooses a back end and a device."""

import logging
import platform
import sys
from pathlib import Path

from rag.core import extras
from rag.core.settings import Backend, Device
from rag.embedding.base import Embedder, cpu_count
from rag.embedding.fallback import GpuOrCpuEmbedder
from rag.embedding.spec import ModelSpec
from rag.errors import RagError, first_line

log = logging.getLogger(__name__)


def query_embedder(spec: ModelSpec, backend: Backend = "auto") -> Embedder:
    """On the CPU: a GPU takes longer to start than a query takes, and the user's job needs it."""
    return load_embedder(spec, "cpu", backend, workers=0)


def bulk_embedder(spec: ModelSpec, device: Device = "auto", backend: Backend = "auto") -> Embedder:
    if backend == "onnx" and device in ("cuda", "mps"):
        raise RagError(f"The onnx back end runs on the CPU. For {device}, use --backend torch.")
    return load_embedder(
        spec, "cpu" if backend == "onnx" else choose_device(device), backend, workers=cpu_count()
    )


def choose_device(device: Device) -> str:
    if device == "cpu":
        return "cpu"
    if device != "auto":
        extras.require("torch", f"The device {device}")
        if not _torch_can_use(device):
            raise RagError(
                f"The device is set to {device}, but torch finds no such GPU. Pass --device cpu, "
                f"or install a driver and a build of torch with {device} support."
            )
        return device
    gpu = _gpu_present()
    if gpu is None:
        return "cpu"
    if not extras.installed("torch"):
        log.info("There is a %s GPU here. To use it, %s.", gpu, extras.install_hint("torch"))
    elif _torch_can_use(gpu):
        return gpu
    else:
        log.info(
            "There is a %s GPU here that this torch cannot use, so the CPU is used. "
            "To enable it, install a build that fits the driver: https://pytorch.org/get-started",
            gpu,
        )
    return "cpu"


def load_embedder(spec: ModelSpec, device: str, backend: Backend, *, workers: int) -> Embedder:
    if device == "cpu":
        return _on_device(spec, device, backend, workers)
    return GpuOrCpuEmbedder(
        lambda: _on_device(spec, device, backend, workers),
        lambda: _on_device(spec, "cpu", backend, workers),
    )


def _on_device(spec: ModelSpec, device: str, backend: Backend, workers: int) -> Embedder:
    if backend == "onnx" and spec.onnx is None:
        raise RagError(f"{spec.name} has no ONNX export. Use --backend torch, or another model.")
    if spec.onnx and device == "cpu" and backend != "torch":
        from rag.embedding.onnx import OnnxEmbedder

        return OnnxEmbedder(spec, spec.onnx, workers)
    reason = "The torch back end" if spec.onnx else f"{spec.name} has no ONNX export, so it"
    extras.require("torch", reason)
    from rag.embedding.torch import TorchEmbedder

    return TorchEmbedder(spec, device)


def _gpu_present() -> str | None:
    """Asks the system, not torch, whose import takes seconds."""
    import shutil

    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "mps"
    if shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists():
        return "cuda"
    return None


def _torch_can_use(device: str) -> bool:
    try:
        from rag.embedding.torch_libraries import torch
    except Exception as error:  # A build whose CUDA libraries are missing or do not fit.
        log.warning("torch does not import (%s).", first_line(error))
        return False
    return bool((torch.cuda if device == "cuda" else torch.backends.mps).is_available())
