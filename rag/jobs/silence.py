"""Notices that a job has fallen silent, and whether it still moves."""

import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from rag.core.stacks import STUCK_SECONDS, is_helper, paced_frames, paced_threads
from rag.jobs.inspection import Probe, ProbeRecord

_DEFAULT_SECONDS = 300
# A signal ends the job before it could be asked, so sampling starts long before we speak.
_FIRST_SAMPLE_SECONDS = 2
_LONGEST_GAP_SECONDS = 10
# The probe looks for a request a few times a second, but a busy machine delays it.
_ANSWER_SECONDS, _LATE_ANSWER_SECONDS = 0.5, 3
# Of one core. On a crowded machine, a busy process gets little more.
_BUSY_SHARE = 0.03


class _Round(NamedTuple):
    at: float
    # By process id.
    answers: dict[int, ProbeRecord]
    # When each stack, and each outer part of one, was first seen as it is now.
    first_seen: dict[object, float]


class Silence:
    """With `seconds`, any silence of that length is a stall. Without, the job must stand still."""

    def __init__(self, probe: Probe | None, seconds: float | None) -> None:
        self._probe, self._seconds = probe, seconds
        # The last few silences that were sampled, and when each ended.
        self._past: deque[tuple[ProbeRecord, float]] = deque(maxlen=30)
        self._start(time.monotonic())

    def _start(self, now: float) -> None:
        self._since = self._asked_at = now
        # None while no request is open.
        self._answers: dict[int, ProbeRecord] | None = None
        self._last: _Round | None = None
        self._stall: ProbeRecord | None = None
        self._told_still, self._told_at = False, 0.0

    def broken(self) -> None:
        """The job has written something."""
        if self._stall:
            self._past.append((self._stall, time.monotonic()))
        self._start(time.monotonic())

    def look(self, pid: int) -> ProbeRecord | None:
        """A stall, when it is time to look at one. If it is not overdue, it may be no fault."""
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
        stood = stall["stood"]
        if 0 < stood < STUCK_SECONDS:  # It would be called running now, and stuck a moment later.
            return None
        stall["is_overdue"] = bool(self._seconds) or stood >= limit
        is_new = stall["is_still"] and stall["is_overdue"] and not self._told_still
        self._told_still |= is_new
        # What it runs may change, and a wait says more as it lasts. We look less and less often.
        if not (is_new or silent >= 2 * self._told_at):
            return None
        self._told_at = silent
        return stall

    def longest(self, since: float) -> ProbeRecord | None:
        """Of the silences that had not ended by that moment, and of the still ones if any."""
        recent = [stall for stall, ended in self._past if ended > since]
        stalls = filter(None, [*recent, self._stall])
        return max(stalls, key=lambda each: (each["is_still"], each["silent"]), default=None)

    def _compare(self, pid: int, answers: dict[int, ProbeRecord], now: float) -> ProbeRecord | None:
        processes = [each for each in answers.values() if not is_helper(each)]
        last, self._last = self._last, _Round(now, answers, {})
        seen, before = self._last.first_seen, last.first_seen if last else {}

        def age(state: object) -> float:
            seen[state] = before.get(state, now)
            return now - seen[state]

        for process in processes:
            for thread in process["threads"]:
                stack = hash((process["pid"], thread["id"]))
                for frame in paced_frames(thread):
                    frame["callers_stood"] = age(stack)
                    stack = hash((stack, frame["line"], frame["mark"]))
                thread["stood"] = age((stack, "whole"))
        stood = min((t["stood"] for each in processes for t in paced_threads(each)), default=0)
        self._told_still &= stood > 0
        if last is None:
            return None
        for process in processes:
            spent = process["cpu"] - last.answers.get(process["pid"], {"cpu": 0})["cpu"]
            process["is_busy"] = spent > _BUSY_SHARE * (now - last.at)
        self._stall = {
            "began": self._since,
            "silent": now - self._since,
            "stood": stood,
            "is_still": stood >= STUCK_SECONDS,
            "processes": processes,
            "unanswered": _unanswered(pid, answers),
        }
        return self._stall


def _unanswered(pid: int, answers: dict[int, ProbeRecord]) -> list[str]:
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
