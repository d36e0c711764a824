"""Who holds the GPU's memory. Only the allocator's own books are read, never the device."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from typing import Any

from .models import stored
from .passive import Record, entries, fields, is_tensor
from .tensors import size_in_bytes

_QUERY = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
_MAX_PARAMETERS = 50_000


def memory(models: list[Any], optimizers: list[Any]) -> Record:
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
    if cuda.is_initialized():
        found["allocated"] = cuda.memory_allocated()
        found["reserved"] = cuda.memory_reserved()
        found["peak"] = cuda.max_memory_allocated()
        found["total"] = cuda.get_device_properties(cuda.current_device()).total_memory
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        found["other_processes"] = _other_processes()
    return found


def _other_processes() -> list[Record]:
    listing = subprocess.run(
        _QUERY, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=3, check=True
    )
    rows = [line.split(", ") for line in listing.stdout.splitlines()]
    return [
        {"pid": int(row[0]), "bytes": int(row[1]) << 20}
        for row in rows
        if len(row) == 2 and all(map(str.isdigit, row)) and int(row[0]) != os.getpid()
    ]
