"""The thread that looks at a job while it runs, and ends it when asked."""

import threading
from collections.abc import Callable
from contextlib import suppress

_EVERY_SECONDS = 0.25


class Looker:
    def __init__(
        self, look: Callable[[int, float | None], None], stop: threading.Event | None
    ) -> None:
        self.stopped = False
        # When a signal last asked the job to end.
        self.told_at: float | None = None
        self._look = look
        self._stop = stop
        self._ended = threading.Event()

    def start(self, pid: int) -> None:
        self._thread = threading.Thread(target=self._run, args=[pid], daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """After one more look, at the last of the output."""
        self._ended.set()
        self._thread.join()

    def _run(self, pid: int) -> None:
        while not self._ended.wait(_EVERY_SECONDS):
            self._look(pid, self.told_at)
            if self._stop and self._stop.is_set() and not self.stopped:
                self.stopped = True
                _end_family(pid)
        self._look(pid, self.told_at)


def _end_family(pid: int) -> None:
    """The job shares our process group, and a launcher puts its workers in groups of their own."""
    import psutil

    with suppress(psutil.Error):
        job = psutil.Process(pid)
        family = [job, *job.children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                process.kill()
