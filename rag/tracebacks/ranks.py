"""What a log says about each rank: who failed first, who is silent, and who waits where."""

import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from rag.core.patterns import lazy
from rag.core.ranks import FAILED_FIRST, SILENT, WAITING, grouped, number_runs
from rag.results import Location, Rank
from rag.tracebacks.cleaning import MAX_LINE_CHARS, plain_text
from rag.tracebacks.frames import read_frame
from rag.tracebacks.model import Frame

MOST_RANKS = 1 << 17
# Text with none of these says nothing about ranks.
MARKERS = ("[rank", "] Watchdog", "rag: rank", "(local_rank: ", "srun: error")
_FAILED, _STOPPED = "failed: ", "stopped by the launcher"

_RUNS = r"\d{1,6}(?:-\d{1,6})?(?:,\d{1,6}(?:-\d{1,6})?)*+"
_OURS = lazy(rf"rag: ranks? ({_RUNS})(?: on (\S+))?: (.+?)(?:, at (.+?):(\d{{1,9}}):(?: (.*))?)?$")
_GLUED = lazy(r"(?<=[^\n: ])(?=\[rank\d+\]:)")
_PREFIX = lazy(r"(?:^ *(\d{1,6}): )?\[rank(\d{1,6})\]: ?")
_WATCHDOG = lazy(
    r"\[Rank (\d{1,6})\] Watchdog caught collective operation timeout: "
    r"WorkNCCL\((?:SeqNum=(\d+), )?OpType=(\w+)(?:, NumelIn=(\d+))?"
)
_SRUN = lazy(rf"srun: error: (\S+): tasks? ({_RUNS}): (.+)")
_TORCHRUN = lazy(
    r"(Root Cause \(first.*\n.*\n.*\n.{0,40}?)?host +: (\S+) *\n"
    r".{0,40}?rank +: (\d{1,6}) \(local_rank: \d+\) *\n.{0,40}?exitcode +: (-?\d{1,3})"
)
_ERROR = lazy(r"(?:\w+\.)*+([A-Z]\w*+)(:.*|$)")
_ONLY_WAITED = lazy(
    r"Timed out waiting|Connection (?:closed|reset) by|Watchdog caught|communicator was aborted"
    r"|remote process exited|caused pair closure|failed to pass monitoredBarrier"
)


def rank_lines(ranks: Iterable[Rank]) -> list[str]:
    """Lines for a log, which `read_ranks` reads back."""
    by_host: dict[str | None, list[Rank]] = {}
    for rank in ranks:
        by_host.setdefault(rank.host, []).append(rank)
    lines = []
    for host, local in by_host.items():
        for group in grouped(local):
            runs, at = number_runs(each.rank for each in group.ranks), group.location
            lines += [
                f"rag: rank {','.join(runs[start : start + 100])}{f' on {host}' if host else ''}: "
                + group.state
                + (f", at {at.file}:{at.line}: {at.code}" if at else "")
                for start in range(0, len(runs), 100)
            ]
    return lines


def read_ranks(text: str, is_whole: bool = True) -> tuple[Rank, ...]:
    log = RankLog()
    log.read(text)
    return log.ranks(is_whole)


def only_waited(message: str) -> bool:
    """Whether an error says no more than that another rank did not answer."""
    return _ONLY_WAITED.search(message) is not None


class RankLog:
    """Takes a log piece by piece, each ending with a whole line."""

    def __init__(self) -> None:
        self._said: dict[int, Rank] = {}  # in the order in which they spoke
        self._told: dict[int, Rank] = {}  # by rag itself, which saw more than this text shows
        self._frames: dict[int, list[Frame]] = {}
        self._exits: dict[int, tuple[str, str]] = {}  # host and state, from torchrun
        self._tasks: dict[int, tuple[str, str]] = {}  # the same, from srun
        self._labels_agree: set[bool] = set()

    def read(self, text: str) -> None:
        if not any(marker in text for marker in MARKERS):
            return
        text = plain_text(text)
        for line in _GLUED.sub("\n", text).split("\n"):
            if "ank" in line or "srun" in line:
                self._line(line[:MAX_LINE_CHARS].rstrip())
        for first, host, number, status in _TORCHRUN.findall(text) if "local_rank" in text else ():
            self._exits[int(number)] = host, _exit_state(int(status), bool(first))

    def ranks(self, is_whole: bool = True) -> tuple[Rank, ...]:
        """Nobody is called silent in a log with parts cut out."""
        # A task of srun is a rank, unless it runs a launcher, which starts several.
        are_ranks = self._labels_agree == {True} and not self._exits
        ended = self._tasks if are_ranks else self._exits
        ranks = self._said | self._told
        for number, (host, state) in ended.items():
            known = ranks.get(number, Rank(number, host, state))
            ranks[number] = replace(known, host=known.host or host)
        if is_whole:
            ranks |= _silent(ranks)
        failed = [each for each in ranks.values() if each.state.startswith(_FAILED)]
        is_named = any(each.state.startswith(FAILED_FIRST) for each in ranks.values())
        if failed and not is_named and len({each.state for each in ranks.values()}) > 1:
            state = FAILED_FIRST + failed[0].state.removeprefix(_FAILED)
            ranks[failed[0].rank] = replace(failed[0], state=state)
        return tuple(ranks[number] for number in sorted(ranks))

    def _line(self, line: str) -> None:
        if "rag: rank" in line and (ours := _OURS.search(line)):
            at = Location(ours[4], int(ours[5]), ours[6] or "") if ours[4] else None
            self._told |= {each: Rank(each, ours[2], ours[3], at) for each in _numbers(ours[1])}
            return
        if "srun" in line and (ended := _SRUN.search(line)):
            is_own = ended[3].startswith(("Killed", "Out Of Memory", "Segmentation", "Bus error"))
            state = _FAILED + ended[3] if is_own else _STOPPED if "Term" in ended[3] else SILENT
            self._tasks |= dict.fromkeys(_numbers(ended[2]), (ended[1], state))
            return
        prefix = _PREFIX.search(line)
        if prefix and prefix[1]:
            self._labels_agree.add(prefix[1] == prefix[2])
        if "Watchdog" in line and (work := _WATCHDOG.search(line)):
            # The watchdog counts ranks within a process group, and the prefix within the job.
            number = int(prefix[2] if prefix else work[1])
            self._said.setdefault(number, Rank(number, None, _collective(*work.groups()[1:])))
        elif prefix:
            self._traceback_line(int(prefix[2]), line[prefix.end() :])

    def _traceback_line(self, number: int, text: str) -> None:
        frames = self._frames.get(number)
        if frame := read_frame(text.strip()):
            self._frames.setdefault(number, []).append(frame)
        elif frames and text.startswith(" ") and frames[-1].code is None:
            frames[-1] = replace(frames[-1], code=text.strip())
        elif frames and (error := _ERROR.match(text)):
            del self._frames[number]
            own = next((each for each in reversed(frames) if each.module is None), None)
            at = Location(own.path, own.line, own.code or "") if own and own.line else None
            if only_waited(text):
                state = WAITING + _waited_in(frames)
            else:
                state = _STOPPED if error[1] == "KeyboardInterrupt" else _FAILED + error[1]
            if state.startswith(_FAILED):
                self._told.clear()  # The job has got over that silence.
            known = self._said.setdefault(number, Rank(number, None, state, at))
            self._said[number] = replace(known, location=known.location or at)


def _silent(ranks: dict[int, Rank]) -> dict[int, Rank]:
    """The few ranks that are missing among many that wait. More are a part of the log only."""
    waiting = sum(each.state.startswith(WAITING) for each in ranks.values())
    missing = max(ranks, default=0) + 1 - len(ranks)
    if not missing or waiting < 3 * missing:
        return {}
    return {each: Rank(each, None, SILENT) for each in range(max(ranks)) if each not in ranks}


def _collective(sequence: str | None, operation: str, size: str | None) -> str:
    name = operation.lower().strip("_").removesuffix("_base")
    name = name.replace("alltoall", "all_to_all").replace("allr", "all_r").replace("allg", "all_g")
    # Other collectives may take a different size on each rank.
    sized = f", size {size}" if size and name in ("all_reduce", "broadcast") else ""
    return WAITING + name + (f" (collective {sequence}{sized})" if sequence else "")


def _waited_in(frames: list[Frame]) -> str:
    for frame in frames:
        is_call = frame.module == "torch.distributed.distributed_c10d"
        if frame.function and (is_call or (frame.module and frame.function == "backward")):
            return frame.function
    return "a collective"


def _exit_state(status: int, is_first: bool) -> str:
    """Whatever ends after the first failure, or is aborted by NCCL's watchdog, may be a victim."""
    if status in (-signal.SIGTERM, -signal.SIGINT):
        return _STOPPED
    lead = _FAILED if is_first and status != -signal.SIGABRT else "ended: "
    with suppress(ValueError):
        return f"{lead}signal {signal.Signals(-status).name}"
    return f"{lead}exit status {status}"


def _numbers(runs: str) -> list[int]:
    numbers: list[int] = []
    for run in runs.split(","):
        first, _, last = run.partition("-")
        numbers += range(int(first), int(last or first) + 1)[: MOST_RANKS - len(numbers)]
    return numbers
