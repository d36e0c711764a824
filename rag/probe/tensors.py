"""What is recorded of a tensor or an array: its layout and a few statistics, never its contents."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import Any

from .passive import Record, loaded, type_name

# Some statistics make a temporary copy, and the job may be short of memory.
_MAX_ELEMENTS = 1 << 24
_SETTLE_SECONDS = 1.0


class Budget:
    """Decides whose contents may still be read."""

    def __init__(self, seconds: float, gpu_is_sound: bool) -> None:
        self._deadline = time.monotonic() + seconds
        self._gpu_is_sound = gpu_is_sound

    @property
    def spent(self) -> bool:
        return time.monotonic() > self._deadline

    def allows(self, elements: int, device: str) -> bool:
        # Reading on other accelerators can start a compilation.
        readable = device == "cpu" or (self._gpu_is_sound and device in ("cuda", "mps"))
        return readable and 0 < elements <= _MAX_ELEMENTS and not self.spent


def gpu_settles() -> bool:
    """Reading a tensor waits for queued work, and a collective whose peer died never ends."""
    cuda = sys.modules.get("torch.cuda")
    deadline = time.monotonic() + _SETTLE_SECONDS
    while cuda and cuda.is_initialized() and not cuda.current_stream().query():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def read(tensor: object, name: str) -> Any:
    """A tensor's property as torch defines it, whatever a subclass does."""
    return getattr(loaded("torch.Tensor"), name).__get__(tensor)


def dtype_of(tensor: object) -> str:
    return str(read(tensor, "dtype")).removeprefix("torch.")


def shape_of(tensor: object) -> list[int]:
    return [int(size) for size in read(tensor, "shape")]


def size_in_bytes(tensor: object) -> int:
    return int(read(tensor, "numel")() * read(tensor, "element_size")())


def plain(tensor: object) -> bool:
    """Whether operations on it run torch's own code. A distributed tensor's could block."""
    return type(tensor) is loaded("torch.Tensor") or type(tensor) is loaded("torch.nn.Parameter")


def describe_tensor(tensor: object, budget: Budget) -> Record:
    grad_fn = read(tensor, "grad_fn")
    found: Record = {
        "kind": "tensor",
        "dtype": dtype_of(tensor),
        "device": str(read(tensor, "device")),
        "requires_grad": read(tensor, "requires_grad"),
        "grad_fn": None if grad_fn is None else type_name(grad_fn),
        "is_leaf": read(tensor, "is_leaf"),
    }
    # Nested, sparse and inference tensors each lack some of the rest.
    with contextlib.suppress(Exception):
        found["version"] = read(tensor, "_version")
    with contextlib.suppress(Exception):
        found["inference"] = read(tensor, "is_inference")()
        found["shape"] = shape_of(tensor)
        found["ndim"] = len(found["shape"])
        contiguous = read(tensor, "is_contiguous")
        found["contiguous"] = contiguous()
        found["channels_last"] = not found["contiguous"] and contiguous(
            memory_format=loaded("torch.channels_last")
        )
        data = contents(tensor, budget)
        if data is not None and not data.is_complex() and found["dtype"] != "bool":
            found.update(_statistics(data, data.is_floating_point(), sys.modules["torch"]))
    return found


def contents(tensor: Any, budget: Budget) -> Any:
    """The tensor outside its graph if it may be read, or else None."""
    readable = plain(tensor) and budget.allows(tensor.numel(), tensor.device.type)
    return read(tensor, "detach")() if readable else None


def describe_array(array: object, budget: Budget) -> Record:
    numpy = sys.modules["numpy"]
    data = numpy.asarray(array)  # A view of the base class: no subclass's methods run.
    found: Record = {
        "kind": "array",
        "shape": list(data.shape),
        "ndim": data.ndim,
        "dtype": "str" if data.dtype.kind in "US" else data.dtype.name,
        "device": "cpu",
        "contiguous": data.flags.c_contiguous,
        "negative_strides": any(stride < 0 for stride in data.strides),
    }
    if data.dtype.kind in "iuf" and budget.allows(data.size, "cpu"):
        with numpy.errstate(all="ignore"):
            found.update(_statistics(data, data.dtype.kind == "f", numpy))
    return found


def _statistics(data: Any, floating: bool, library: Any) -> Record:
    low, high = data.min().item(), data.max().item()
    if not floating:
        found = {"nan": False, "inf": False, "min": low, "max": high}
        if data.ndim > 1 and (low, high) == (0, 1):  # Tells one-hot labels from multi-hot ones.
            found["rows_sum_to_one"] = bool((data.sum(-1) == 1).all())
        return found
    if math.isnan(low):
        return {"nan": True, "inf": bool(library.isinf(data).any())}
    return {
        "nan": False,
        "inf": math.isinf(low) or math.isinf(high),
        "negative": bool(low < 0),
        "above_one": bool(high > 1),
        "whole": bool((data == data.round()).all()),
        "rows_sum_to_one": data.ndim > 0 and bool((abs(data.sum(-1) - 1) < 0.01).all()),
    }
