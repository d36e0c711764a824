"""Ranks that wait for each other."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from rag.core.changes import change_of
from rag.core.patterns import lazy
from rag.core.ranks import WAITING
from rag.core.source import Span, callee
from rag.diagnosis.ranks import different_collectives
from rag.diagnosis.stalls.scene import LOOPS, Scene, Site, assigned_in, cause, names_in, own_parts
from rag.evidence.stall import Waiter
from rag.results import Cause, Change

_RANK_TEST = lazy(r"(?i)rank|is_(?:\w+_)?(?:main|master|zero|chief|leader|primary)|process_index")
_COLLECTIVE = lazy(
    r"(?:barrier|all_reduce|all_gather\w*|broadcast(?:_object_list)?|reduce_scatter\w*"
    r"|all_to_all\w*|new_group|wait_for_everyone|gather_for_metrics)$"
)
_SAME_CALLS = "Every rank must make the same collective calls in the same order."
_AGREE = (
    "put the condition in a tensor, call `dist.all_reduce(flag, op=dist.ReduceOp.MAX)` on every "
    "rank"
)
_MAIN_ONLY = {
    "forward": " The forward pass of a DistributedDataParallel model is one: to evaluate on one "
    "rank, call `model.module` in its place.",
    "new_group": " `new_group` is one, even for the ranks that are not in the group.",
}


def collective_causes(scene: Scene) -> Iterator[Cause]:
    ranks = scene.stall.ranks
    waiting = [each for each in ranks if each.state.startswith(WAITING)]
    calls = {_call(each) for each in waiting}
    if not waiting:
        return
    if elsewhere := [each for each in ranks if each not in waiting]:
        if scene.stall.is_still:
            yield _held_up(elsewhere[0], waiting[0])
    elif calls == {"init_process_group"}:
        yield _never_started(scene, waiting)
    elif calls in ({"recv"}, {"send"}) and len(waiting) >= max(scene.stall.world_size, 2):
        yield cause(
            "send-receive",
            f"Every rank waits in `{_call(waiting[0])}`, so none reaches the matching call",
            "`send` and `recv` block until the other rank makes the matching call. Let one side "
            "send first and the other receive first, or post both with `batch_isend_irecv`.",
            waiting,
            waiting[0].place,
        )
    else:
        yield from _one_sided(scene, waiting)
        yield from _out_of_step(scene, waiting)
        if differing := different_collectives(scene.stall.shown_ranks()):
            yield differing


def _call(waiter: Waiter) -> str:
    return waiter.state.removeprefix(WAITING)


def _held_up(late: Waiter, waiting: Waiter) -> Cause:
    return cause(
        "late-rank",
        f"{late.label} has not reached the collective that the others wait in",
        "The other ranks only wait for it. Find out why this line does not return on this rank.",
        [late, waiting],
        late.place,
        is_sure=False,
    )


def _never_started(scene: Scene, waiting: list[Waiter]) -> Cause:
    return cause(
        "rendezvous",
        "The process group waits for ranks that have not joined",
        "`init_process_group` returns once `world_size` processes have called it. Check that this "
        "many were started, each with a rank of its own and the same address and port, and that "
        "every node can reach that address.",
        [f"{len(waiting)} joined on this node", *waiting],
        waiting[0].place,
        is_sure=False,
    )


def _one_sided(scene: Scene, waiting: list[Waiter]) -> Iterator[Cause]:
    """A collective under a condition that is not true on every rank."""
    for waiter in waiting:
        if _call(waiter) in ("send", "recv"):
            continue
        for site in reversed(scene.around(waiter)):
            outside = [each for each in waiting if not site.holds(each)]
            is_alone = len(waiting) < scene.stall.world_size and not outside
            if _tests_rank(site.node) and (outside or is_alone):
                yield _some_ranks(scene, site, _call(waiter), [waiter, *outside[:1]], not is_alone)
                return
    # An extra call pairs with the others' next one, so the job may hang only further on.
    functions = [each for waiter in waiting for each in scene.around(waiter)[:]]
    for source, node in dict.fromkeys(functions):
        for part in ast.walk(node):
            if isinstance(part, ast.If) and _tests_rank(part):
                made, otherwise = _collectives(part.body), _collectives(part.orelse)
                site = Site(source, part)
                # Ranks may take turns, as when one downloads and the rest wait.
                others = [each for each in scene.everything() if _tests_rank(each.node)]
                is_paired = sum(bool(_collectives([each.node])) for each in others) > 1
                if made != otherwise and not is_paired:
                    yield _some_ranks(scene, site, (made or otherwise)[0], waiting, True)
                    return


def _tests_rank(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and any(map(_RANK_TEST.search, names_in(node.test)))


def _collectives(statements: list[ast.stmt] | list[ast.stmt | ast.expr]) -> list[str]:
    calls = (callee(part) or "" for each in statements for part in ast.walk(each))
    return [name for name in calls if _COLLECTIVE.match(name)]


def _some_ranks(scene: Scene, site: Site, call: str, seen: list[Waiter], is_sure: bool) -> Cause:
    return cause(
        "some-ranks",
        f"Only some ranks call `{call}`, so it never returns",
        f"{_SAME_CALLS}{_MAIN_ONLY.get(call, '')} Otherwise move the call out of this `if`, and "
        "keep only the printing or saving inside it."
        if call == "forward"
        else f"{_SAME_CALLS}{_MAIN_ONLY.get(call, '')} Move the call out of this `if`, and keep "
        "only the printing or saving inside it.",
        seen,
        site.location,
        is_sure,
        _moved_out(scene, site),
    )


def _moved_out(scene: Scene, site: Site) -> Change | None:
    """If the branch starts with its only collective, or ends with a barrier."""
    source, branch = site
    if not isinstance(branch, ast.If) or branch.orelse or len(_collectives(branch.body)) != 1:
        return None
    for statement, after in ((branch.body[0], False), (branch.body[-1], True)):
        call = callee(statement.value) if isinstance(statement, ast.Expr) else None
        if not call or not _COLLECTIVE.match(call) or (after and call != "barrier"):
            continue
        code = source.code(statement)
        if len(branch.body) == 1:
            return change_of(scene.sources, [source.replace(branch, code)])
        # A line that holds more than the call would lose the rest.
        if source.line(statement.lineno).strip() != code:
            return None
        line = Span(source.offset(statement.lineno), source.offset(statement.lineno + 1))
        if after:
            indent = source.line(branch.lineno)[: branch.col_offset]
            return change_of(scene.sources, [source.replace(line, f"{indent}{code}\n")])
        return change_of(scene.sources, [source.insert(branch, code), source.replace(line, "")])
    return None


def _out_of_step(scene: Scene, waiting: list[Waiter]) -> Iterator[Cause]:
    """One rank is still in a loop that another has left."""
    pairs = [(a, b) for a in waiting[:64] for b in waiting[:64] if a.places != b.places]
    # The one in a training step is behind, if any is.
    for behind, ahead in sorted(pairs, key=lambda p: _call(p[0]) not in ("backward", "forward")):
        around = scene.around(behind)
        loops = [each for each in around if isinstance(each.node, LOOPS)]
        left = [each for each in loops if not each.holds(ahead)]
        seen: list[object] = [behind, ahead]
        for name, count in behind.batches.items():
            other = ahead.batches.get(name, count)
            if left and other != count and name in names_in(*(each.node for each in left)):
                sizes = f"`{name}` has {count} batches on rank {behind.rank}, and {other} on rank "
                yield _uneven(left[-1], [f"{sizes}{ahead.rank}", *seen], True)
                return
        suspects = [
            cause for loop in reversed(left or loops) for cause in _jumps(loop, behind, seen)
        ]
        is_alone = len(suspects) == 1
        yield from (each if is_alone else replace(each, confidence="low") for each in suspects)
        if left:
            yield _uneven(left[-1], seen, not suspects)
        if left or suspects:
            return


def _jumps(loop: Site, behind: Waiter, seen: list[object]) -> Iterator[Cause]:
    """The places where a rank can decide, from its own data, to skip a step or to leave."""
    assert isinstance(loop.node, LOOPS)
    varying = assigned_in(loop.node) - _counters(loop.node)
    for part in own_parts(loop.node):
        if isinstance(part, ast.If):
            names = names_in(part.test)
            if not names & varying and not names & {"random", "rand", "time", "monotonic"}:
                continue
        elif not isinstance(part, ast.Try):
            continue
        site = Site(loop.source, part)
        ways = {type(each) for each in own_parts(part)}
        if ways & {ast.Break, ast.Return}:
            yield cause(
                "early-exit",
                "One rank left the loop early, and the others wait for its next step",
                "Each rank decides here from its own values, so they stop at different steps. "
                f"Decide together: {_AGREE}, and stop if it is set.",
                seen,
                site.location,
            )
        elif ast.Continue in ways or (isinstance(part, ast.If) and site.holds(behind)):
            yield cause(
                "skipped-step",
                "A rank skipped a step alone, so the ranks made different numbers of calls",
                f"{_SAME_CALLS} Each `backward()` of a distributed model is one. Run the step on "
                f"every rank, or skip it on all together: {_AGREE}, and skip if it is set.",
                seen,
                site.location,
            )


def _counters(loop: ast.For | ast.While) -> set[str]:
    """These count alike on every rank."""
    steps = (each for each in ast.walk(loop) if isinstance(each, ast.AugAssign))
    found = names_in(*(each.target for each in steps if isinstance(each.value, ast.Constant)))
    match loop:
        case ast.For(target=ast.Tuple(elts=[index, *_])) if callee(loop.iter) == "enumerate":
            found |= names_in(index)
        case ast.For() if callee(loop.iter) == "range":
            found |= names_in(loop.target)
    return found


def _uneven(loop: Site, seen: list[object], is_sure: bool) -> Cause:
    return cause(
        "uneven-batches",
        "The ranks have uneven numbers of batches, so one waits for a step that never comes",
        "Give every rank the same number of batches: split the samples with `DistributedSampler`, "
        "or cut each rank's share to the shortest. If the lengths cannot be known, run a "
        "DistributedDataParallel model's loop inside `with model.join():`.",
        seen,
        loop.location,
        is_sure,
    )
