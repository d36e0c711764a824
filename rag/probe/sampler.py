"""Writes down where each thread stands, whenever `rag run` asks.

A signal would interrupt the job's system calls, so a thread that `threading` does not list looks
for the request. It imports nothing: a fork in the middle of an import would hang the child.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import gc
import os
import sys

# Bound now, so that a test's mocks never hear from us.
from io import FileIO
from os import getpid, getppid, lstat, replace
from time import process_time, sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

# This file grows by a byte with each request.
REQUEST = "request"
_POLL_SECONDS = 0.4
_MAX_FRAMES = 200
_STANDARD_LIBRARY = os.__file__.rpartition(os.sep)[0] + os.sep
_OPTIMIZED = 1


def start(folder: str) -> None:
    def begin() -> None:
        # A thread inherits the mask, so every signal is left to the job's own threads.
        mask = getattr(_signal, "pthread_sigmask", lambda *_: ())
        before = mask(0, _signal.valid_signals())
        try:
            _thread.start_new_thread(_serve, (folder, request))
        except RuntimeError:  # The job is at its limit of threads.
            pass
        finally:
            mask(getattr(_signal, "SIG_SETMASK", 0), before)

    def in_child() -> None:
        caller = sys._getframe().f_back
        if not caller or caller.f_globals.get("__name__") != "subprocess":  # which will exec
            begin()

    request = lstat(f"{folder}/{REQUEST}")
    begin()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_excuse_our_thread, after_in_child=in_child)


def own_rank() -> int | None:
    """From the process group if there is one, or else as the launcher says."""
    try:
        return int(sys.modules["torch.distributed.distributed_c10d"].GroupMember.WORLD.rank())
    except Exception:
        return _variable("RANK")


class _ForkWarning:
    """Since 3.12, Python warns of a fork in a process with threads. Ours must not cause that."""

    is_our_fault = False

    def match(self, message: str) -> bool:
        return self.is_our_fault and "is multi-threaded, use of fork" in message


_FORK_WARNING = _ForkWarning()


def _excuse_our_thread() -> None:
    if sys.version_info >= (3, 12):
        filters = (sys.modules.get("warnings") or sys.modules["_warnings"]).filters
        try:
            _FORK_WARNING.is_our_fault = len(os.listdir("/proc/self/task")) == 2  # noqa: PTH208
        except OSError:
            _FORK_WARNING.is_our_fault = _thread._count() == 1
        entry = ("ignore", _FORK_WARNING, DeprecationWarning, None, 0)
        if _FORK_WARNING.is_our_fault and entry not in filters:
            filters.insert(0, entry)


def _serve(folder: str, first: os.stat_result) -> None:
    answered = first.st_size
    while True:
        sleep(_POLL_SECONDS)
        try:
            request = lstat(f"{folder}/{REQUEST}")
        except OSError:
            return
        if request.st_uid != first.st_uid:  # The job has ended, and another user took the name.
            return
        if request.st_size == answered:
            continue
        answered = request.st_size
        try:
            if not (threads := list(_threads())):
                return  # Or a process would live on through this thread alone.
            name = f"{folder}/{getpid()}"
            with FileIO(name, "w") as file:
                file.write(ascii(_process(answered) | {"threads": threads}).encode())
            replace(name, f"{name}.stacks")  # noqa: PTH105
        except Exception:
            continue


def _process(request: int) -> dict[str, Any]:
    return {
        "request": request,
        "pid": getpid(),
        "parent": getppid(),
        "rank": own_rank(),
        "world": _variable("WORLD_SIZE"),
        "executable": sys.executable,
        "cpu": process_time(),
        "uses_gpu": getattr(sys.modules.get("torch.cuda"), "_initialized", False) is True,
    }


def _variable(name: str) -> int | None:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else None


def _threads() -> Iterator[dict[str, Any]]:
    threading = sys.modules.get("threading")
    listed = dict(getattr(threading, "_active", {}))
    for ident, innermost in _current_frames().items():
        if ident == _thread.get_ident():
            continue
        frames: list[FrameType] = []
        frame: FrameType | None = innermost
        while frame and len(frames) < _MAX_FRAMES:
            frames.append(frame)
            frame = frame.f_back
        # A tracer writes the locals back after each of its calls, so they must be left alone.
        is_traced = any(each.f_trace or _is_profiler(each) for each in frames)
        thread = listed.get(ident)
        yield {
            "id": ident,
            "name": getattr(thread, "_name", ""),
            "is_main": not threading or thread is getattr(threading, "_main_thread", None),
            "is_timed": not is_traced and _is_timed(frames),
            "frames": [_frame(each, is_traced) for each in reversed(frames)],
        }


def _current_frames() -> dict[int, FrameType]:
    """In Python 3.11, a collection that starts inside this call can deadlock the process."""
    if not gc.isenabled():
        return sys._current_frames()
    gc.disable()
    try:
        return sys._current_frames()
    finally:
        gc.enable()


def _is_profiler(frame: FrameType) -> bool:
    return {"frame", "event"} <= set(frame.f_code.co_varnames[: frame.f_code.co_argcount])


def _is_standard(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file == "<string>":  # Generated code, such as a dataclass's, unless it came from `-c`.
        return frame.f_globals.get("__name__") != "__main__"
    return file.startswith((_STANDARD_LIBRARY, "<frozen ")) and "-packages" not in file


def _is_timed(frames: list[FrameType]) -> bool:
    """Whether the wait that it is in has a timeout."""
    for frame in frames:
        if not _is_standard(frame):
            break
        timeout = _locals(frame).get("timeout") if "timeout" in frame.f_code.co_varnames else None
        if type(timeout) in (int, float) and timeout != -1:
            return True
    return False


def _frame(frame: FrameType, is_traced: bool) -> dict[str, Any]:
    file, is_standard = frame.f_code.co_filename, _is_standard(frame)
    values = {} if is_traced or is_standard else _locals(frame)
    measured = {} if "-packages" in file else values
    return {
        "file": file,
        "line": frame.f_lineno or 0,
        "function": frame.f_code.co_name,
        "is_standard": is_standard,
        # It changes as the frame makes progress, even if every sample finds it on one line.
        "mark": hash(tuple(v if type(v) in (int, float) else id(v) for v in values.values())),
        "lengths": {name: _length(v) for name, v in measured.items() if _is_sized(v)},
    }


def _locals(frame: FrameType) -> dict[str, Any]:
    code, shared = frame.f_code, frame.f_locals
    values = dict(shared) if type(shared) is dict or code.co_flags & _OPTIMIZED else {}
    # Before 3.13 the frame keeps this copy, which would keep its tensors alive. With more than
    # three references, the program is using the copy itself.
    if type(shared) is dict and code.co_flags & _OPTIMIZED and sys.getrefcount(shared) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            shared.pop(name, None)
    return values


def _is_sized(value: Any) -> bool:
    if _is_torch(value, "DataLoader"):
        return bool(value._dataset_kind == 0)  # Its dataset is not an iterable one.
    return type(value) is list or (_is_torch(value, "Tensor") and value.dim() > 0)


def _length(value: Any) -> int | None:
    """None where it would take the user's code to tell."""
    if not _is_torch(value, "DataLoader"):
        return len(value)
    data = value.dataset
    is_plain = type(data) is list or _is_torch(data, "Tensor", "TensorDataset", "Subset")
    is_known = _is_torch(value.sampler, "DistributedSampler") or (
        is_plain and _is_torch(value.sampler, "RandomSampler", "SequentialSampler")
    )
    return len(value) if is_known and _is_torch(value.batch_sampler, "BatchSampler") else None


def _is_torch(value: object, *names: str) -> bool:
    kind = type(value)
    return kind.__name__ in names and kind.__module__.partition(".")[0] == "torch"
