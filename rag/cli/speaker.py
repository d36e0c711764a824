"""What `rag run` prints while it follows a job. No trouble of ours changes the job's status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rag.cli.output import say
from rag.errors import RagError, first_line
from rag.following.follow import JobListener
from rag.fronts.run.report import Report
from rag.fronts.wording import unseen_by_watch
from rag.jobs.inspection import ProbeRecord
from rag.jobs.job import Ending
from rag.results import Answer
from rag.rules.team.last_error import forget_last


class Speaker(JobListener):
    def __init__(self, report: Report, everything: bool) -> None:
        self._report, self._everything = report, everything
        self._said: set[str] = set()
        self.saw_training = False

    def found(self, new: Answer, so_far: Answer) -> None:
        from rag.fronts.run.advice import show_found

        with harmless():
            self._report.update(so_far)
        if sys.stderr:
            show_found(new, self._everything)

    def recorded(self, record: ProbeRecord) -> None:
        self.saw_training |= record.get("key") == "progress"
        if (limit := unseen_by_watch(record)) and limit not in self._said:
            self._said.add(limit)
            say(f"rag: {limit}")

    def stalled(self, stall: Answer, so_far: Answer, is_hopeless: bool) -> None:
        from rag.fronts.run.advice import show_stall

        with harmless():
            self._report.update(so_far)
        if sys.stderr:
            show_stall(stall, self._everything)

    def ended(self, ending: Ending) -> None:
        if ending.status:  # After a good run, the last error is the one whose fix has just worked.
            forget_last()
        os.dup2(2, 1)  # Standard output is the job's, whatever a library prints.

    def trouble(self, error: BaseException) -> None:
        if str(error) not in self._said:
            self._said.add(str(error))
            _complain(error)


@contextmanager
def harmless() -> Iterator[None]:
    """Whatever happens to us, the status is the job's."""
    try:
        yield
    except BaseException as error:
        _complain(error)


def _complain(error: BaseException) -> None:
    if isinstance(error, RagError):
        say(f"rag: {error}")
    elif not isinstance(error, KeyboardInterrupt | SystemExit):
        say(f"rag: Cannot look for fixes: {first_line(error)}. Try `rag ask` with the error.")
