"""Which parts of the sampled stacks do a job's work. The probe's `sampler.py` records them."""

from collections.abc import Iterator
from typing import Any

from rag.core.patterns import lazy

Sample = dict[str, Any]

# A shorter pause may be one slow step.
STUCK_SECONDS = 2

_HELPER = lazy(
    r"/(?:distributed/elastic/agent|accelerate/commands|deepspeed/launcher|compile_worker|wandb)/"
    r"|/multiprocessing/(?:resource_tracker|forkserver)\.py$"
)
_IN_COLLECTIVE = lazy(r"/torch/(?:distributed|autograd|nn/parallel)/")
# These wait in a loop with a timeout, which is no progress.
_POLLING = {"_try_get_data", "_get_data", "_worker_loop", "is_alive"}


def path_of(frame: Sample) -> str:
    return str(frame["file"]).replace("\\", "/")


def is_own(frame: Sample) -> bool:
    path = path_of(frame)
    is_script = path.endswith(".py") or path in ("<string>", "<stdin>")
    is_installed = "-packages/" in path or "/rag/probe/" in path
    return is_script and not is_installed and not frame["is_standard"]


def own_files(processes: list[Sample]) -> list[str]:
    """The innermost first."""
    stacks = (thread["frames"] for each in processes for thread in each["threads"])
    return list(dict.fromkeys(f["file"] for stack in stacks for f in reversed(stack) if is_own(f)))


def frames_of(thread: Sample) -> list[Sample]:
    """Outermost first, without those that a forked process has from its parent."""
    frames: list[Sample] = thread["frames"]
    starts = [at for at, each in enumerate(frames) if is_in(each, "process", "_bootstrap")]
    return frames[max(starts, default=0) :]


def is_in(frame: Sample, module: str, function: str) -> bool:
    return frame["function"] == function and path_of(frame).endswith(f"/{module}.py")


def is_helper(process: Sample) -> bool:
    """A launcher or a service, which runs on whether or not the job does."""
    frames = [frame for thread in process["threads"] for frame in frames_of(thread)]
    mains = (thread for thread in process["threads"] if thread["is_main"])
    helps = any(_HELPER.search(path_of(frame)) for each in mains for frame in frames_of(each))
    return helps and not any(is_own(each) and each["file"] != "<string>" for each in frames)


def working_threads(process: Sample) -> Iterator[Sample]:
    """Without the threads that libraries keep for themselves."""
    for thread in process["threads"]:
        frames = frames_of(thread)
        if thread["is_main"] or any(map(is_own, frames)) or _has_task(frames):
            yield thread


def _has_task(frames: list[Sample]) -> bool:
    """A pool's thread that is at work, or a `Timer`."""
    is_timer = all(path_of(each).endswith("/threading.py") for each in frames)
    in_pool = any(is_in(each, "pool", "worker") for each in frames[:-1])
    return is_timer or in_pool or any(is_in(each, "futures/thread", "run") for each in frames)


def paced_threads(process: Sample) -> list[Sample]:
    """Those whose progress is the job's. A rank's monitor ticks on while the rank waits."""
    threads = list(working_threads(process))
    mains = [each for each in threads if each["is_main"]]
    waits = any(_IN_COLLECTIVE.search(path_of(each["frames"][-1])) for each in mains)
    return mains if waits else threads


def paced_frames(thread: Sample) -> list[Sample]:
    """Those whose line or mark changes only if the thread makes progress."""
    frames = (each for each in frames_of(thread) if not each["is_standard"])
    return [each for each in frames if is_own(each) or each["function"] not in _POLLING]
