"""The pool of processes that a build parses in, unless it runs on a Ray cluster.

`multiprocessing` would not do. Forking is unsafe beside the model's threads, spawning runs the
caller's script again, and its pools outlive a build that is killed. These workers read jobs from a
pipe, which the system closes however the build ends.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")
JobResult = TypeVar("JobResult")
# Ctrl-C is for the build, which then ends its workers. They import from where it does.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve()"
)


@dataclass(frozen=True, slots=True)
class Workers(Generic[Job, JobResult]):
    count: int
    # Starts a job, and returns a function that awaits its result.
    submit: Callable[[Job], Callable[[], JobResult]]


@contextmanager
def local_workers(
    function: Callable[[Job], JobResult], count: int
) -> Iterator[Workers[Job, JobResult]]:
    idle: SimpleQueue[_Process] = SimpleQueue()

    def run(job: Job) -> Any:
        process = idle.get()
        try:
            return process.run(job)
        finally:
            idle.put(process)

    def result(job: Job, future: Future[JobResult]) -> JobResult:
        try:
            return future.result()
        except (OSError, EOFError, pickle.UnpicklingError):
            # The worker was killed or the job raised. Run it here, so the caller sees any error.
            return function(job)

    pickled = pickle.dumps(function)
    # The processes end first, which frees the threads that wait for them.
    with ThreadPoolExecutor(count) as threads, ExitStack() as processes:
        for _ in range(count):
            process = _Process(pickled)
            processes.callback(process.end)
            idle.put(process)
        yield Workers(count, lambda job: partial(result, job, threads.submit(run, job)))


def serve() -> None:
    """A worker's life, until a pipe closes or a job raises."""
    jobs, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # So that nothing printed is taken for a result.
    function = pickle.load(jobs)
    while True:
        pickle.dump(function(pickle.load(jobs)), results)
        results.flush()


class _Process:
    def __init__(self, function: bytes) -> None:
        self._function = function
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Each worker has one core; idle thread pools would only take memory.
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def run(self, job: object) -> Any:
        jobs, results = self._process.stdin, self._process.stdout
        assert jobs and results
        # Sent with the first job, so that all the workers start at once.
        jobs.write(self._function)
        self._function = b""
        pickle.dump(job, jobs)
        jobs.flush()
        return pickle.load(results)

    def end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # Closes the pipes.
            self._process.wait()
