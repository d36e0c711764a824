"""The workers that a build reads and parses in: a pool of processes, or a Ray cluster.

`multiprocessing` would not do. Forking is unsafe beside the model's threads, spawning runs the
caller's script again, and its pools outlive a build that is killed. These workers read jobs from a
pipe, which the system closes however the build ends.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Batch = TypeVar("Batch")
Job = TypeVar("Job")
JobResult = TypeVar("JobResult")
# Each local worker takes memory. On a cluster, the build keeps up with about this many.
_MOST_HERE, _MOST_ON_RAY = 8, 32
_READY = b"rag worker ready\n"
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


def spread(
    batches: Iterable[Batch],
    job_of: Callable[[Batch], Job],
    function: Callable[[Job], JobResult],
    workers_wanted: Callable[[Batch], int],
    *,
    ray_name: str | None,
) -> Generator[tuple[Batch, JobResult | None], None, None]:
    """Each batch, in order, with its job's result. Closing this ends the workers.

    They start once two or more are wanted. Until then, and for an empty job, the result is None.
    With a `ray_name`, the jobs are Ray tasks of that name.
    """
    # Imported here, so that a worker does not pay for it.
    from rag.embedding.base import cpu_count
    from rag.embedding.cluster import cluster_task

    most = _MOST_ON_RAY if ray_name else min(_MOST_HERE, cpu_count())
    workers: Workers[Job, JobResult] | None = None
    waiting: deque[tuple[Batch, Callable[[], JobResult] | None]] = deque()

    def oldest() -> tuple[Batch, JobResult | None]:
        batch, result = waiting.popleft()
        return batch, result() if result else None

    with ExitStack() as stack:
        for batch in batches:
            if not workers and (count := min(most, workers_wanted(batch))) > 1:
                workers = (
                    Workers(count, cluster_task(function, ray_name))
                    if ray_name
                    else stack.enter_context(local_workers(function, count))
                )
            started = workers.submit(job) if workers and (job := job_of(batch)) else None
            waiting.append((batch, started))
            # Two batches each, so that no worker idles, and no more, so that memory stays level.
            if len(waiting) > (2 * workers.count if workers else 0):
                yield oldest()
        while waiting:
            yield oldest()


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
        except Exception:
            # The worker was killed, or the job raised or could not be sent. Run it here, so that
            # the caller sees any error.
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
    results.write(_READY)
    results.flush()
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
        # Pickled first, so that a failure leaves no half of a job in the pipe.
        sent = pickle.dumps(job)
        # With the first job, so that all the workers start at once.
        if self._function:
            # A site's start-up script may have printed something.
            if not any(line.endswith(_READY) for line in results):
                raise EOFError
            jobs.write(self._function)
            self._function = b""
        jobs.write(sent)
        jobs.flush()
        return pickle.load(results)

    def end(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # Closes the pipes.
            self._process.wait()
