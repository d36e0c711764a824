"""Threads and processes that wait for something which cannot come."""

import ast
from collections.abc import Iterator

from rag.core.changes import change_of
from rag.core.patterns import lazy
from rag.core.ranks import WAITING
from rag.diagnosis.stalls.scene import Scene, cause
from rag.evidence import stall as states
from rag.evidence.stall import Waiter
from rag.results import Cause, Location
from rag.tracebacks import parse

_WORKER_DIED = lazy(r"(?m)^(?:Exception in thread .*|Process [\w:-]+):$")
_MAY_GO_ON = (states.RUNNING, states.SLEEPING, states.BLOCKED, states.NETWORK, states.PROGRAM)


def worker_causes(scene: Scene) -> Iterator[Cause]:
    stall = scene.stall
    for waiter in stall.in_state(states.DEBUGGER):
        advice = "Remove the `breakpoint()` or `set_trace()` at or just before this line."
        yield cause("debugger", "The job has stopped in a debugger", advice, [waiter], waiter.place)
    for waiter in stall.in_state(states.INPUT):
        if waiter.role != "Thread":
            advice = "Type the answer. For a job that runs unattended, take it from an argument."
            yield cause("input", "The job waits for input", advice, [waiter], waiter.place)
    # While anything else can still act, a wait may yet end.
    if stall.is_still and not stall.in_state(*_MAY_GO_ON):
        yield from _locks(scene)
        if not stall.unanswered:
            yield from _dead_worker(scene)
            yield from _joins(scene)
            yield from _unanswered_waits(scene)
    yield from _stuck_worker(scene)
    for waiter in stall.in_state(states.PROGRAM) if stall.is_still else []:
        opened = [each for each in scene.calls("Popen") if "PIPE" in each.source.code(each.node)]
        if opened and waiter.place and ".wait(" in waiter.place.code:
            yield cause(
                "full-pipe",
                "The job waits for a program whose output nobody reads",
                "A program blocks once its pipe is full. Call `communicate()`, not `wait()`.",
                [waiter, f"It writes to a pipe: `{opened[0].location.code}`"],
                waiter.place,
                is_sure=False,
            )


def _locks(scene: Scene) -> Iterator[Cause]:
    waiters = scene.stall.in_state(states.LOCK)
    holding = [(each, _held(scene, each)) for each in waiters]
    for waiter, held in holding:
        if len(held) > len(set(held)):
            made = scene.calls("Lock")
            edits = [
                source.replace(node.func, f"{source.code(node.func.value)}.RLock")
                for source, node in made
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
            ]
            yield cause(
                "lock-twice",
                "A thread waits for a lock that it holds itself",
                "A `Lock` cannot be taken twice. Make it an `RLock`, or take it in one place only.",
                [waiter],
                made[0].location if len(made) == 1 else waiter.place,
                change=change_of(scene.sources, edits) if len(made) == 1 else None,
            )
            return
    if len(crossed := [waiter for waiter, held in holding if len(held) > 1]) > 1:
        advice = "Each holds one lock and waits for the next. Take the locks in the same order "
        title = "Two workers each wait for a lock that the other holds"
        yield cause("lock-order", title, f"{advice}everywhere.", crossed, crossed[0].place)
    elif waiters:
        is_child = waiters[0].role in ("Process", "DataLoader worker", "Pool worker")
        advice = (
            "A forked worker gets a copy of each lock as it was, so one that was held then stays "
            "held. Make the lock inside the worker, or start the workers with `spawn`."
            if is_child
            else "Take it with `with lock:`, so that an early return or an error releases it too, "
            "and do not wait for other workers while holding it."
        )
        title = f"{waiters[0].role} waits for a lock that is never released"
        is_sure = not scene.stall.unanswered
        yield cause("lock", title, advice, waiters, waiters[0].place, is_sure)


def _held(scene: Scene, waiter: Waiter) -> list[str]:
    """The locks of the `with` statements that it is in, the one that it waits for included."""
    blocks = (each.node for each in scene.around(waiter) if isinstance(each.node, ast.With))
    taken = (item.context_expr for block in blocks for item in block.items)
    return [ast.unparse(each) for each in taken if not isinstance(each, ast.Call)]


def _dead_worker(scene: Scene) -> Iterator[Cause]:
    stall = scene.stall
    waiters = stall.in_state(states.GET, states.PUT, states.TASKS, states.SIGNAL)
    died = _WORKER_DIED.search(stall.output)
    if waiters and died and (error := parse(stall.output[died.end() :]).error):
        own = [each for each in error.frames if each.is_editable and each.line]
        yield cause(
            "dead-worker",
            f"A worker died of {error.type}, and the job still waits for it",
            "Mend that error. So that the next one ends the job, catch it in the worker and pass "
            "it to the waiting side, or wait with a `timeout` and check `is_alive()`.",
            [f"{error.type}: {error.message.partition(chr(10))[0]}", waiters[0]],
            Location(own[-1].path, own[-1].line or 0, own[-1].code or "") if own else None,
        )


def _joins(scene: Scene) -> Iterator[Cause]:
    stall = scene.stall
    for waiter in stall.in_state(states.TASKS)[:1]:
        done = scene.calls("task_done")
        takers = stall.in_state(states.GET)
        yield cause(
            "task-done",
            "`join()` waits for items of the queue that are never marked as done",
            "Call `task_done()` once for every `get()`, in a `finally`, so that skipped items and "
            "the item that means stop count too. Put nothing in after the workers have stopped.",
            [waiter, *takers],
            done[0].location if done else (takers or [waiter])[0].place,
        )
    joiners = sorted(stall.in_state(states.JOIN, states.EXIT), key=lambda each: not each.place)
    for joiner in joiners[:1]:
        if writers := stall.in_state(states.PUT, states.FLUSH):
            yield cause(
                "join-before-reading",
                "The job joins a worker that cannot end until its queue is read",
                "Take all the items from the queue first, and call `join()` after that. A process "
                "does not end while what it has put in a queue is more than the pipe holds.",
                [joiner, *writers],
                joiner.place or writers[0].place,
            )
        elif readers := stall.in_state(states.GET):
            yield cause(
                "no-stop-item",
                "The job waits for a worker that is never told to stop",
                "Before the join, put one item that means stop, such as `None`, in the queue for "
                "each worker, and let a worker return when it gets one.",
                [joiner, *readers],
                joiner.place or readers[0].place,
            )


def _unanswered_waits(scene: Scene) -> Iterator[Cause]:
    stall = scene.stall
    if any(each.state.startswith(WAITING) for each in stall.waiters):
        # A helper thread idles while its rank waits for the others.
        suspects = stall.ranks
    else:
        suspects = sorted(stall.waiters, key=lambda each: each.role not in ("Main process", "Rank"))
    for waiter in (each for each in suspects if each.place):
        if found := _FOR_NOBODY.get(waiter.state):
            others = [each for each in stall.waiters if each is not waiter and each.place]
            seen: list[object] = [*others] or [
                "No other thread or process is running the job's code"
            ]
            key, title, advice = found
            # A library's own thread, or another machine, may be on the other side.
            is_sure = bool(scene.calls("Thread", "Process", "Pool", "ThreadPoolExecutor"))
            yield cause(key, title, advice, [waiter, *seen], waiter.place, is_sure)
            return


_FOR_NOBODY = {
    states.GET: (
        "empty-queue",
        "The queue is empty, and its producer has ended or waits too",
        "Let the producer put an item that means stop when it ends, in a `finally`, and stop "
        "reading at that item. A thread or process runs only once, so a second pass over the data "
        "needs a new one.",
    ),
    states.PUT: (
        "full-queue",
        "The queue is full, and nothing reads it",
        "Start the reader before filling the queue, and keep it reading until the last item.",
    ),
    states.SIGNAL: (
        "no-signal",
        "The job waits for an event, condition or barrier that no worker is left to signal",
        "Set the event in a `finally`, so that every way out of the worker does. A `Barrier` needs "
        "exactly as many workers as it was made for.",
    ),
    states.RESULT: (
        "lost-task",
        "The job waits for a task that no worker of the pool is running",
        "A task must not wait for another task of its own pool, which may have no worker left. A "
        "`multiprocessing.Pool` also loses the task of a worker that exits or is killed, where a "
        "`ProcessPoolExecutor` raises an error.",
    ),
}


def _stuck_worker(scene: Scene) -> Iterator[Cause]:
    stall = scene.stall
    waits = (states.DATA, states.GET, states.JOIN, states.EXIT, states.RESULT, states.TASKS)
    waiting = [each for each in stall.in_state(*waits) if each.is_still and each.role != "Thread"]
    for_data = [each for each in waiting if each.state == states.DATA]
    for worker in stall.in_state(*_MAY_GO_ON, states.GET) if waiting else []:
        is_loader = worker.role == "DataLoader worker"
        is_suspect = for_data if is_loader else stall.is_still and worker.state != states.GET
        if is_suspect and worker.place and worker.role not in ("Rank", "Main process"):
            advice = "Find out why this line does not return, and give any wait in it a timeout."
            if is_loader:
                advice += (
                    " If it works with `num_workers=0`, the worker has inherited a lock, thread "
                    "or connection: open it in the worker, or pass "
                    '`multiprocessing_context="spawn"`.'
                )
            title = f"A {worker.role if is_loader else 'worker'} is stuck, and the job waits for it"
            seen = [worker, (for_data or waiting)[0]]
            yield cause("stuck-worker", title, advice, seen, worker.place, is_sure=False)
            return
