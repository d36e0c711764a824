"""Who waits where in a job that has fallen silent, from the stacks that the probe sampled."""

import linecache
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rag.core.ranks import WAITING
from rag.core.stacks import (
    STUCK_SECONDS,
    Sample,
    frames_of,
    is_in,
    is_own,
    path_of,
    working_threads,
)
from rag.results import Location, Rank

GET, PUT = "waiting for an item of a queue", "waiting for room in a queue"
TASKS, FLUSH = "waiting for a queue's tasks", "waiting for its queued items to be read"
JOIN, EXIT = "waiting for a worker to end", "waiting at exit for a worker to end"
LOCK, SIGNAL = "waiting for a lock", "waiting for a signal from another worker"
RESULT, PROGRAM = "waiting for a pool's result", "waiting for another program"
DATA, IDLE = "waiting for a batch", "idle"
INPUT, DEBUGGER = "waiting for input", "stopped in a debugger"
NETWORK, GPU = "waiting for the network", "waiting for the GPU"
LIBRARY, BUILD = "waiting inside a library", "waiting for an extension's build lock"
SLEEPING, BLOCKED, RUNNING, IMPORTING = "sleeping", "blocked", "running", "importing"
# NCCL's calls return at once, so a rank waits at the next line that needs the GPU's result.
GPU_CALL = "a call to the GPU"
# Until then, a sleep or a download may be what the program means to do.
LONG_SECONDS = 120

# By "file:function" of the library frames below the user's last line. The outermost decides.
_IN_LIBRARY = {
    r"/(?:pdb|bdb)\.py:": DEBUGGER,
    r"/file_baton\.py:wait$": BUILD,
    r"/getpass\.py:": INPUT,
    r"/dataloader\.py:_get_data$": DATA,
    r"/multiprocessing/queues\.py:_finalize_join$": FLUSH,
    r"/queues?\.py:get$|/multiprocessing/connection\.py:recv": GET,
    r"/queues?\.py:put$|/multiprocessing/connection\.py:send": PUT,
    r"/queues?\.py:join$": TASKS,
    r"/(?:threading|process|spawn|pool)\.py:join$|/futures/\w+\.py:shutdown$": JOIN,
    r"/threading\.py:_shutdown$": EXIT,
    r"/pool\.py:(?:get|wait|next)$|/futures/_base\.py:(?:result|wait|as_completed)$": RESULT,
    r"/(?:threading|synchronize|filelock/\w+)\.py:(?:acquire|__enter__)$": LOCK,
    r"/(?:threading|synchronize)\.py:wait(?:_for)?$": SIGNAL,
    r"/subprocess\.py:(?:wait|communicate)$": PROGRAM,
    r"/(?:socket|ssl|http/client|urllib3/util/connection)\.py:": NETWORK,
    r"/torch/cuda/\w+\.py:synchronize$": GPU,
}
# Calls into C leave no frame, so the user's line has to tell.
_ON_LINE = {
    r"(?<![\w.])input\(|sys\.stdin\b": INPUT,
    r"\.acquire\(|^with [\w., \[\]]+:": LOCK,
    r"\.get\(\)": GET,
    r"\.(?:recv|accept|connect)\(": NETWORK,
}
_NEEDS_GPU = r"\.(?:item|cpu|tolist|to|cuda|synchronize)\(|\b(?:float|print)\(|/grad_scaler\.py:"
# A GPU that is only behind with its work catches up within this time.
_GPU_SECONDS = 10
_WORKER_LOOPS = {
    ("worker", "_worker_loop"): "DataLoader worker",
    ("pool", "worker"): "Pool worker",
    ("process", "_process_worker"): "Pool worker",
}
_MOST_GROUPS = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class Waiter:
    """A thread, and what it was doing."""

    # "Rank", "Main process", "Process", "Thread", "DataLoader worker" or "Pool worker".
    role: str
    name: str
    pid: int
    rank: int | None
    state: str
    # For how many seconds it has not moved.
    stood: float
    # Its wait has a timeout.
    is_timed: bool
    # The user's own lines on its stack, outermost first.
    places: list[Location]
    # The innermost of them that is in a call which has lasted.
    lasting: Location | None
    # Of the DataLoaders, lists and tensors that its variables hold. None is for an unknown one.
    lengths: dict[str, int | None]

    @property
    def is_still(self) -> bool:
        return self.stood >= STUCK_SECONDS

    @property
    def call(self) -> str:
        """The collective that it waits in, if any."""
        return self.state.removeprefix(WAITING) if self.state.startswith(WAITING) else ""

    @property
    def place(self) -> Location | None:
        return self.places[-1] if self.places else None

    @property
    def label(self) -> str:
        return f"{self.role} {self.name}".strip()


@dataclass(frozen=True, slots=True, kw_only=True)
class Stall:
    silent_seconds: float
    # No thread has moved between the last samples.
    is_still: bool
    waiters: list[Waiter]
    # Live processes that gave no stack, as "pid (name, status)".
    unanswered: list[str]
    world_size: int
    uses_gpu: bool
    # The end of what the job printed.
    output: str

    @property
    def ranks(self) -> list[Waiter]:
        return [each for each in self.waiters if each.role == "Rank"]

    def in_state(self, *states: str) -> list[Waiter]:
        return [each for each in self.waiters if each.state in states]

    def shown_ranks(self) -> list[Rank]:
        host = socket.gethostname()
        return [Rank(each.rank or 0, host, each.state, each.place) for each in self.ranks]

    def observed(self) -> list[str]:
        """Of all but the ranks. Equal stacks share a line, and the odd one out leads."""
        is_stuck = self.is_still and not self.in_state(RUNNING)
        how = ", and it stands still" if is_stuck else ", but it is still running"
        lines = [f"The job has printed nothing for {self.silent_seconds:.0f} seconds"]
        lines[0] += f"{how if self.waiters else ''}."
        groups: dict[tuple[object, ...], list[Waiter]] = {}
        for each in self.waiters:
            if each.role != "Rank":
                groups.setdefault((each.role, each.state, *each.places), []).append(each)
        for first, *alike in sorted(groups.values(), key=len)[:_MOST_GROUPS]:
            more = f" and {len(alike)} more" if alike else ""
            outer = list(dict.fromkeys(reversed(first.places)))[1:3]
            callers = "".join(f", from {_short(each)}" for each in outer)
            lines.append(f"{first.label}{more}: {first.state}{_at(first.place)}{callers}")
        if self.unanswered:
            lines.append(f"No Python stack from process {', '.join(self.unanswered[:4])}.")
        if 0 < len(self.ranks) < self.world_size:
            lines.append(
                f"{len(self.ranks)} of the {self.world_size} ranks answered here. If the rest are "
                "on other nodes, give the logs of all nodes to `rag ask`, each with `--file`."
            )
        return lines


def read_stall(record: Mapping[str, Any]) -> Stall:
    processes = record["processes"]
    ranks = {each["pid"]: each["rank"] for each in processes}
    return Stall(
        silent_seconds=record["silent"],
        is_still=record["is_still"],
        waiters=[waiter for process in processes for waiter in _waiters(process, ranks)],
        unanswered=record["unanswered"],
        world_size=max((each["world"] or 0 for each in processes), default=0),
        uses_gpu=any(each["uses_gpu"] for each in processes),
        output=record.get("output", ""),
    )


def _waiters(process: Sample, ranks: dict[int, int | None]) -> Iterator[Waiter]:
    for thread in working_threads(process):
        frames = frames_of(thread)
        own = [at for at, frame in enumerate(frames) if is_own(frame)]
        places = [_location(frames[at]) for at in own]
        loops = (
            role for loop, role in _WORKER_LOOPS.items() if any(is_in(f, *loop) for f in frames)
        )
        if not thread["is_main"]:
            role, name = "Thread", repr(thread["name"])
        elif worker := next(loops, None):
            role, name = worker, str(process["pid"])
        elif process["rank"] is not None and ranks.get(process["parent"]) != process["rank"]:
            role, name = "Rank", str(process["rank"])
        elif process["parent"] in ranks:
            role, name = "Process", str(process["pid"])
        else:
            role, name = "Main process", ""
        below = frames[max(own, default=-1) + 1 :]
        state = _state(below, places[-1].code if places else "", process, thread["stood"])
        if role.endswith("worker") and not own and state in (GET, LOCK):
            state = IDLE
        elif state in (GET, PUT, TASKS, SIGNAL, LOCK) and any(map(_is_library, below)):
            state = LIBRARY  # Its own threads, which we leave out, may be on the other side.
        lasting = [at for at in own if frames[at]["callers_stood"] >= STUCK_SECONDS]
        yield Waiter(
            role=role,
            name=name,
            pid=process["pid"],
            rank=process["rank"],
            state=state,
            stood=thread["stood"],
            is_timed=thread["is_timed"],
            places=places,
            lasting=_location(frames[lasting[-1]]) if lasting else None,
            lengths={name: n for at in own for name, n in frames[at]["lengths"].items()},
        )


def _is_library(frame: Sample) -> bool:
    return not frame["is_standard"] and "/tqdm/" not in path_of(frame)


def _state(below: list[Sample], code: str, process: Sample, stood: float) -> str:
    calls = [f"{path_of(frame)}:{frame['function']}" for frame in below]
    is_still = stood >= (_GPU_SECONDS if process["uses_gpu"] else STUCK_SECONDS)
    is_rank = process["rank"] is not None
    if is_still and is_rank and (collective := _collective(calls, code, process)):
        return WAITING + collective
    for call in calls:
        if known := next((s for where, s in _IN_LIBRARY.items() if re.search(where, call)), None):
            is_exiting = any(each.endswith("/util.py:_exit_function") for each in calls)
            return EXIT if known == JOIN and is_exiting else known
    if any(call.startswith("<frozen importlib") for call in calls):
        return IMPORTING
    if not calls and "sleep(" in code:
        return SLEEPING
    if not is_still:
        return RUNNING
    known = next((state for line, state in _ON_LINE.items() if re.search(line, code)), None)
    return known if known and not calls else RUNNING if process["is_busy"] else BLOCKED


def _collective(calls: list[str], code: str, process: Sample) -> str | None:
    for call in calls:
        if found := re.search(r"/distributed_c10d\.py:([a-z]\w*)$", call):
            return found[1]
    last = calls[-1] if calls else ""
    # A process that waits for its GPU is busy too.
    if "/torch/autograd/" in last and (process["uses_gpu"] or not process["is_busy"]):
        return "backward"
    if any(call.endswith("/parallel/distributed.py:__init__") for call in calls):
        return "DistributedDataParallel"
    if "/parallel/distributed.py:" in last:
        return "forward"
    if "/torch/distributed/" in last or (".wait(" in code and not last):
        return "a collective"
    return GPU_CALL if process["uses_gpu"] and re.search(_NEEDS_GPU, f"{code} {last}") else None


def _location(frame: Sample) -> Location:
    code = linecache.getline(frame["file"], frame["line"]).strip()
    return Location(frame["file"], frame["line"], code)


def _short(place: Location) -> str:
    return f"{Path(place.file).name}:{place.line}"


def _at(place: Location | None) -> str:
    return f", at {_short(place)}" + (f" `{place.code}`" if place.code else "") if place else ""
