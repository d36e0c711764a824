"""Who holds the GPU's memory. Only the allocator's own books are read, never the device."""

from __future__ import annotations

import contextlib
import re
import subprocess
import sys
from typing import Any

from .gpu_processes import other_jobs
from .models import stored
from .passive import Record, entries, fields, is_tensor
from .tensors import size_in_bytes

_MAX_PARAMETERS = 50_000


def memory(models: list[Any], optimizers: list[Any], message: str) -> Record:
    parameters = {id(tensor): tensor for model in models for _, tensor in stored(model)}
    state = [
        tensor
        for optimizer in optimizers
        for _, slots in entries(fields(optimizer).get("state"), _MAX_PARAMETERS)
        for _, tensor in entries(slots, 8)
        if is_tensor(tensor)
    ]
    found: Record = {
        "parameter_bytes": sum(map(size_in_bytes, parameters.values())),
        "optimizer_bytes": sum(map(size_in_bytes, state)),
    }
    cuda = sys.modules["torch"].cuda
    if not cuda.is_initialized():
        return found
    # torch numbers the devices that CUDA_VISIBLE_DEVICES leaves, and `nvidia-smi` numbers all.
    named = re.search(r"\bGPU (\d+)\b", message)
    device = int(named[1]) if named else cuda.current_device()
    properties = cuda.get_device_properties(device)
    found["allocated"] = cuda.memory_allocated(device)
    found["reserved"] = cuda.memory_reserved(device)
    found["peak"] = cuda.max_memory_allocated(device)
    found["total"] = properties.total_memory
    # Old releases of torch have no UUID. MIG's slices are all listed under that of their card.
    if hasattr(properties, "uuid") and "MIG" not in properties.name:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            if (others := other_jobs(str(properties.uuid), found["reserved"])) is not None:
                found["other_processes"] = others
    return found
