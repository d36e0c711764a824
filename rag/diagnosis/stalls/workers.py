"""Threads and processes that wait for something which cannot come."""

import ast
from collections.abc import Iterator

from rag.core.patterns import lazy
from rag.diagnosis.stalls.loops import may_leave
from rag.diagnosis.stalls.queues import queue_causes
from rag.diagnosis.stalls.scene import StallScene, cause
from rag.evidence import stall as states
from rag.evidence.stall import Waiter
from rag.results import Cause, Location
from rag.tracebacks import parse

_WORKER_DIED = lazy(r"(?m)^(?:Exception in thread .*|Process [\w:-]+):$")
_WAKING = {"put", "get", "put_nowait", "get_nowait", "task_done", "set", "set_result", "send"}
_WAKING |= {"release", "notify", "notify_all", "recv"}
_MAY_GO_ON = {states.RUNNING, states.IMPORTING, states.SLEEPING, states.BLOCKED, states.NETWORK}
_MAY_GO_ON |= {states.PROGRAM, states.LIBRARY, states.GPU, states.BUILD}
# A sample that takes this long is no longer just slow.
_SAMPLE_SECONDS = 20


def worker_causes(scene: StallScene) -> Iterator[Cause]:
    yield from _plain_waits(scene)
    # While anything else can still act, a wait may yet end.
    if not any(_may_act(scene, each) for each in scene.stall.waiters):
        yield from _locks(scene)
        if not scene.stall.unanswered:
            yield from _dead_worker(scene)
            yield from queue_causes(scene)
    yield from _kept_alive(scene)
    yield from _stuck_worker(scene)


def _may_act(scene: StallScene, waiter: Waiter) -> bool:
    around = scene.around(waiter)
    is_polling = any(isinstance(each.node, ast.While) for each in around)
    is_awaited = scene.stall.in_state(states.JOIN, states.EXIT, states.RESULT, states.LOCK)
    is_monitor = waiter.role == "Thread" and is_polling and not is_awaited
    if is_monitor and not scene.reached_by(around[0].node) & _WAKING:
        return False
    wakes = waiter.is_timed and not is_polling and waiter.state not in (states.DATA, states.IDLE)
    return wakes or not waiter.is_still or waiter.state in _MAY_GO_ON


def _plain_waits(scene: StallScene) -> Iterator[Cause]:
    for waiter in (each for each in scene.stall.waiters if each.is_still and each.role != "Thread"):
        if waiter.state == states.DEBUGGER:
            advice = "Remove the `breakpoint()` or `set_trace()` at or just before this line."
            yield cause("debugger", "The job has stopped in a debugger", advice, waiter.place)
        elif waiter.state == states.INPUT:
            advice = "Type the answer. For a job that runs unattended, take it from an argument."
            yield cause("input", "The job waits for input", advice, waiter.place)
        elif waiter.state == states.BUILD and not scene.stall.unanswered:
            yield cause(
                "build-lock",
                "The job waits for an extension that none of its processes is building",
                "A build that was killed leaves a file named `lock` behind. Delete it from the "
                "extension's folder, under `~/.cache/torch_extensions` or `TORCH_EXTENSIONS_DIR`.",
                waiter.place,
                is_sure=False,
                check="Make sure first that no other job or node is building it.",
            )
        elif waiter.state == states.PROGRAM and waiter.place and ".wait(" in waiter.place.code:
            for opened in scene.calls("Popen"):
                if "PIPE" in opened.source.code(opened.node) and not scene.calls("Thread"):
                    yield cause(
                        "full-pipe",
                        "The job waits for a program whose output nobody reads",
                        "A program blocks once its pipe is full. Call `communicate()` in place of "
                        "`wait()`, and take the output from its result.",
                        waiter.place,
                        f"It writes to a pipe: `{opened.location.code}`",
                        is_sure=False,
                    )
        else:
            continue
        return


def _locks(scene: StallScene) -> Iterator[Cause]:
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
                made[0].location if len(made) == 1 else waiter.place,
                change=scene.change(*edits) if len(made) == 1 else None,
            )
            return
    if len(crossed := [waiter for waiter, held in holding if len(held) > 1]) > 1:
        advice = "Each holds one lock and waits for the next. Take the locks in the same order "
        title = "Two workers each wait for a lock that the other holds"
        yield cause("lock-order", title, f"{advice}everywhere.", crossed[0].place)
    elif waiters:
        is_child = waiters[0].role in ("Process", "DataLoader worker", "Pool worker")
        advice = "Do not wait for other workers while holding it."
        if scene.calls("acquire"):
            advice = "Take it with `with lock:`, so that a return or an error releases it too."
        elif is_child:
            advice = (
                "A forked worker gets a copy of each lock as it was, so one that was held then "
                "stays held. Make the lock inside the worker, or start it while the lock is free."
            )
        title = f"{'A worker' if is_child else 'The job'} waits for a lock that is never released"
        # `with` may also open a file or a connection.
        is_sure = not scene.stall.unanswered and bool(scene.calls("Lock", "RLock", "Semaphore"))
        yield cause("lock", title, advice, waiters[0].place, is_sure=is_sure)


def _held(scene: StallScene, waiter: Waiter) -> list[str]:
    """The locks of the `with` statements that it is in, the one that it waits for included."""
    blocks = (each.node for each in scene.around(waiter) if isinstance(each.node, ast.With))
    taken = (item.context_expr for block in blocks for item in block.items)
    return [ast.unparse(each) for each in taken if not isinstance(each, ast.Call)]


def _dead_worker(scene: StallScene) -> Iterator[Cause]:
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
            Location(own[-1].path, own[-1].line or 0, own[-1].code or "") if own else None,
            f"{error.type}: {error.message.partition(chr(10))[0]}",
        )


def _kept_alive(scene: StallScene) -> Iterator[Cause]:
    exiting = {each.pid for each in scene.stall.in_state(states.EXIT)}
    for waiter in scene.stall.waiters:
        if waiter.role != "Thread" or waiter.pid not in exiting:
            continue
        match [each.node for each in scene.around(waiter)]:
            case [ast.FunctionDef(name=name), ast.While(test=ast.Constant()) as loop, *_]:
                starts = [x for x in scene.calls("Thread") if name in x.source.code(x.node)]
                if may_leave(loop) or not starts or "daemon=True" in ast.unparse(starts[0].node):
                    continue
                source, call = starts[0]
                assert isinstance(call, ast.Call)
                yield cause(
                    "kept-alive",
                    "The job has finished, but a thread that never ends keeps it alive",
                    "Python waits at exit for every thread that is no daemon. Start this one with "
                    "`daemon=True`, or tell it to stop and join it.",
                    starts[0].location,
                    change=scene.change(source.set_keyword(call, "daemon", "True")),
                )


def _stuck_worker(scene: StallScene) -> Iterator[Cause]:
    """One that computes is not stuck, and one that sleeps or downloads gets time."""
    stall = scene.stall
    waits = (states.GET, states.JOIN, states.EXIT, states.RESULT, states.TASKS)
    for worker in stall.in_state(*_MAY_GO_ON, states.GET):
        is_loader = worker.role == "DataLoader worker"
        waiting = stall.in_state(states.DATA) if is_loader else stall.in_state(*waits)
        is_awaited = any(each.is_still and each.role != "Thread" for each in waiting)
        is_late = worker.stood > (_SAMPLE_SECONDS if is_loader else states.LONG_SECONDS)
        is_stuck = is_late or (is_loader and worker.is_still and worker.state == states.BLOCKED)
        is_suspect = worker.state != states.RUNNING and (is_loader or worker.state != states.GET)
        is_worker = worker.place and worker.role not in ("Rank", "Main process")
        if is_awaited and is_stuck and is_suspect and is_worker:
            advice = "Find out why this line does not return, and give any wait in it a timeout."
            if is_loader:
                advice += (
                    " If it works with `num_workers=0`, the worker has inherited a lock, thread "
                    "or connection: open it in the worker, or pass "
                    '`multiprocessing_context="spawn"`.'
                )
            title = f"A {worker.role if is_loader else 'worker'} is stuck, and the job waits for it"
            yield cause("stuck-worker", title, advice, worker.place, is_sure=False)
            return
