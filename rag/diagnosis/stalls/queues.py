"""Queues, joins and events, in a job of which no part can act any more."""

import ast
from collections.abc import Iterator

from rag.core.source import callee, calls_in, names_in
from rag.diagnosis.stalls.scene import (
    StallScene,
    WaitSite,
    cause,
    own_parts,
    siblings,
    text_of,
)
from rag.evidence import stall as states
from rag.evidence.stall import Waiter
from rag.results import Cause, Change

_STARTING = ("Thread", "Process", "start")
_FOR_NOBODY = {
    states.GET: (
        "empty-queue",
        "The queue is empty, and its producer has ended or waits too",
        "Let the producer put an item that means stop when it ends, in a `finally`, and stop "
        "reading at that item. If you read a fixed number of items, check that so many are put in.",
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
        "A `multiprocessing.Pool` loses the task of a worker that calls `exit` or is killed, as "
        "for lack of memory. A `ProcessPoolExecutor` raises an error in that case.",
    ),
}


def queue_causes(scene: StallScene) -> Iterator[Cause]:
    stall = scene.stall
    if stall.in_state(states.TASKS):
        yield _never_done(scene)
    joiners = sorted(stall.in_state(states.JOIN, states.EXIT), key=lambda each: not each.place)
    for joiner in joiners[:1]:
        if writers := stall.in_state(states.PUT, states.FLUSH):
            yield cause(
                "join-before-reading",
                "The job joins a worker that cannot end until its queue is read",
                "Take all the items from the queue first, and call `join()` after that. A process "
                "does not end while what it has put in a queue is more than the pipe holds.",
                joiner.place or writers[0].place,
                change=_joining_later(scene, joiner),
            )
        elif readers := stall.in_state(states.GET):
            yield cause(
                "no-stop-item",
                "The job waits for a worker that is never told to stop",
                "Before the join, put one item that means stop, such as `None`, in the queue for "
                "each worker, and let a worker return when it gets one.",
                joiner.place or readers[0].place,
                change=_stopping_each(scene, joiner),
            )
    yield from _unanswered_wait(scene)


def _never_done(scene: StallScene) -> Cause:
    done = scene.calls("task_done")
    takers = scene.stall.in_state(states.GET) or scene.stall.in_state(states.TASKS)
    skips: list[WaitSite] = []
    if len(done) == 1:
        source, call = done[0]
        *_, loop = None, *(x for x in source.around(source.span(call)) if isinstance(x, ast.While))
        if loop and isinstance(last := loop.body[-1], ast.Expr) and last.value is call:
            # What a handler skips is a `get` that timed out.
            tests = [each for each in loop.body if isinstance(each, ast.If)]
            got = min((x.lineno for x in loop.body if "get" in names_in(x)), default=loop.lineno)
            ways = (x for test in tests if test.lineno > got for x in own_parts(test))
            skips = [WaitSite(source, x) for x in ways if isinstance(x, ast.Continue | ast.Break)]
    edits = (s.insert(x, s.code(done[0].node)) for s, x in skips if isinstance(x, ast.stmt))
    return cause(
        "task-done",
        "`join()` waits for items of the queue that are never marked as done",
        "Call `task_done()` once for every `get()`, so that skipped items and the item that means "
        "stop count too. Put nothing in after the workers have stopped.",
        (skips or done)[0].location if done else takers[0].place,
        change=scene.change(*edits),
    )


def _joining(scene: StallScene, joiner: Waiter) -> WaitSite | None:
    """The statement that joins, with the loop around it if that does nothing else."""
    around = scene.around(joiner)
    loop = scene.innermost_loop(joiner)
    is_only = loop and isinstance(loop.node, ast.For) and loop.node.body == [around[-1].node]
    return loop if is_only else around[-1] if around else None


def _joining_later(scene: StallScene, joiner: Waiter) -> Change | None:
    """If the reading that follows takes a known number of items."""
    if not (site := _joining(scene, joiner)) or not isinstance(join := site.node, ast.stmt):
        return None
    later = (each for each in siblings(site) if each.lineno > join.lineno)
    reading = next((each for each in later if "get" in names_in(each)), None)
    is_counted = isinstance(reading, ast.Assign | ast.For | ast.Expr)
    if not reading or not is_counted or names_in(reading) & {"empty", "qsize"}:
        return None
    source = site.source
    moved = source.insert(reading, text_of(source, [join]), after=True)
    return scene.change(source.cut([join]), moved)


def _stopping_each(scene: StallScene, joiner: Waiter) -> Change | None:
    """If one `put(None)` comes just before the loop that joins several workers."""
    if not (site := _joining(scene, joiner)) or not isinstance(loop := site.node, ast.For):
        return None
    match [each for each in siblings(site) if each.lineno < loop.lineno]:
        case [*_, ast.Expr(ast.Call(args=[ast.Constant(None)]) as call) as put]:
            if callee(call) == "put" and isinstance(loop.iter, ast.Name | ast.Attribute):
                source = site.source
                each = f"for _ in {source.code(loop.iter)}:\n    {source.code(put)}"
                return scene.change(source.insert(loop, each), source.cut([put]))
    return None


def _unanswered_wait(scene: StallScene) -> Iterator[Cause]:
    stall = scene.stall
    if any(each.call for each in stall.waiters):
        suspects = stall.ranks  # A helper thread idles while its rank waits for the others.
    else:
        suspects = sorted(stall.waiters, key=lambda each: each.role not in ("Main process", "Rank"))
    waiter = next((each for each in suspects if each.place and each.state in _FOR_NOBODY), None)
    if not waiter:
        return
    nested = (each for each in stall.in_state(states.RESULT) if each.role == "Thread")
    if waiter.state == states.RESULT and (task := next(nested, None)):
        yield cause(
            "nested-tasks",
            "A pool's tasks wait for tasks of the same pool, which has no worker left",
            "Call the inner function directly, or give the inner tasks a pool of their own.",
            task.place,
        )
    elif waiter.state == states.GET and (once := _started_once(scene, waiter)):
        yield once
    else:
        # A library's own thread, or another machine, may be on the other side.
        has_workers = scene.calls("Thread", "Process", "Pool", "ThreadPoolExecutor", "Queue")
        is_sure = bool(has_workers) and not waiter.is_timed
        yield cause(*_FOR_NOBODY[waiter.state], waiter.place, is_sure=is_sure)


def _started_once(scene: StallScene, reader: Waiter) -> Cause | None:
    """An iterable whose producer is not started anew for each pass."""
    *_, site = None, *(x for x in scene.around(reader) if isinstance(x.node, ast.FunctionDef))
    if not site or not isinstance(method := site.node, ast.FunctionDef):
        return None
    source, methods = site.source, {getattr(x, "name", ""): x for x in siblings(site)}
    owners = (x for name in ("__iter__", "__init__") if (x := methods.get(name)))
    starts = [x for each in owners for x in getattr(each, "body", []) if calls_in(x, *_STARTING)]
    is_alone = all(each is reader or each.pid != reader.pid for each in scene.stall.waiters)
    stops = any("None" in source.code(x.node) for x in scene.calls("put") if x.source is source)
    if "__iter__" not in methods or not starts or not is_alone or not stops:
        return None
    start, change = WaitSite(source, starts[0]), None
    passing = getattr(methods["__iter__"], "body", [])
    match starts:
        case [ast.If(test=ast.Compare(left=kept, ops=[ast.Is()]) | ast.UnaryOp(operand=kept))]:
            if method.name == "__iter__" and "join" in names_in(passing[-1]):
                reset = f"{source.code(kept)} = None"
                change = scene.change(source.insert(passing[-1], reset, after=True))
        case [first, *_] if first in passing:
            return None
        case [first, *rest] if siblings(start)[-len(starts) :] == starts:
            text = text_of(source, [first, *rest])
            change = scene.change(source.cut(starts), source.insert(passing[0], text))
    return cause(
        "started-once",
        "The producer is started only once, and has ended, so a later pass finds the queue empty",
        "A thread or process runs only once. Start a new one in `__iter__`, for each pass.",
        start.location,
        "No other thread is running the job's code",
        change=change,
    )
