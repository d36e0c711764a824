"""Notices that a job has fallen silent, and whether it still moves."""

import math
import time
from contextlib import suppress
from typing import NamedTuple

from rag.core.stacks import is_helper, mark, paced_threads
from rag.jobs.inspection import Probe, Record

_DEFAULT_SECONDS = 300
# A signal ends the job before it could be asked, so sampling starts long before we speak.
_FIRST_SAMPLE_SECONDS = 2
_LONGEST_GAP_SECONDS = 10
# The probe looks for a request a few times a second, but a busy machine delays it.
_ANSWER_SECONDS, _LATE_ANSWER_SECONDS = 0.5, 3
# A shorter pause may be one slow step.
_STUCK_SECONDS = 2
_BUSY_SHARE = 0.1


class _Round(NamedTuple):
    at: float
    # By process id.
    answers: dict[int, Record]
    # The same as before, if the job has not moved.
    pace: dict[tuple[int, int], object]


class Silence:
    """With `seconds`, any silence of that length is a stall. Without, the job must stand still."""

    def __init__(self, probe: Probe | None, seconds: float | None) -> None:
        self._probe, self._seconds = probe, seconds
        self._stall: Record | None = None
        self._stall_ended = math.inf
        self._start(time.monotonic())

    def broken(self) -> None:
        """The job has written something."""
        self._stall_ended = min(self._stall_ended, time.monotonic())
        self._start(time.monotonic())

    def look(self, pid: int) -> Record | None:
        """A stall, when it is time to speak of one."""
        now, limit = time.monotonic(), self._seconds or _DEFAULT_SECONDS
        silent, waited = now - self._since, now - self._asked_at
        if self._answers is None:
            gap = min(max(silent / 8, 1), _LONGEST_GAP_SECONDS, limit / 4)
            if silent >= min(_FIRST_SAMPLE_SECONDS, limit / 3) and waited >= gap:
                self._answers, self._asked_at = {}, now
                if self._probe:
                    self._probe.ask_for_stacks()
            return None
        self._answers |= self._probe.stacks() if self._probe else {}
        is_complete = not self._last or self._last.answers.keys() <= self._answers.keys()
        if waited < (_ANSWER_SECONDS if is_complete else _LATE_ANSWER_SECONDS):
            return None
        answers, self._answers = self._answers, None
        if not (stall := self._compare(pid, answers, now)) or silent < limit:
            return None
        if stall["is_still"]:
            is_due = not self._told_still and (self._seconds or now - self._still_since >= limit)
            self._told_still |= bool(is_due)
        else:  # What it runs may change, but we look less and less often.
            is_due = self._seconds and self._still_since == now and silent >= 2 * self._told_at
        if not is_due:
            return None
        self._told_at = silent
        return stall

    def latest(self, since: float) -> Record | None:
        """The last silence that was sampled, unless it had ended by that moment."""
        return self._stall if self._stall_ended > since else None

    def _start(self, now: float) -> None:
        self._since = self._still_since = self._asked_at = now
        # None while no request is open.
        self._answers: dict[int, Record] | None = None
        self._last: _Round | None = None
        self._told_still, self._told_at = False, 0.0

    def _compare(self, pid: int, answers: dict[int, Record], now: float) -> Record | None:
        processes = [each for each in answers.values() if not is_helper(each)]
        pace = {(p["pid"], t["id"]): mark(t) for p in processes for t in paced_threads(p)}
        last, self._last = self._last, _Round(now, answers, pace)
        if not (last and pace and pace == last.pace):
            self._still_since, self._told_still = now, False
        if last is None:
            return None
        for process in processes:
            before = last.answers.get(process["pid"], {"cpu": 0, "threads": []})
            process["is_busy"] = process["cpu"] - before["cpu"] > _BUSY_SHARE * (now - last.at)
            marks = {each["id"]: mark(each) for each in before["threads"]}
            for thread in process["threads"]:
                thread["is_still"] = marks.get(thread["id"]) == mark(thread)
        is_still = now - self._still_since >= _STUCK_SECONDS
        self._stall_ended = math.inf
        self._stall = {
            "began": self._since,
            "silent": now - self._since,
            "is_still": is_still,
            "processes": processes,
            "unanswered": _unanswered(pid, answers) if is_still or self._seconds else [],
        }
        return self._stall


def _unanswered(pid: int, answers: dict[int, Record]) -> list[str]:
    """Other programs, and Pythons that are stopped, or in C code that keeps the GIL."""
    import psutil

    family = []
    with suppress(psutil.Error):
        job = psutil.Process(pid)
        for process in [job, *job.children(recursive=True)]:
            with suppress(psutil.Error):
                family.append(process.as_dict(["pid", "ppid", "name", "status"]))
    # One with children is a shell or another launcher.
    known = {each["ppid"] for each in family} | answers.keys()
    rest = (each for each in family if each["pid"] not in known and each["status"] != "zombie")
    return ["{pid} ({name}, {status})".format(**each) for each in rest]
