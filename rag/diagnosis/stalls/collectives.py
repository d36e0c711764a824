"""Ranks that wait for each other."""

import ast
import textwrap
from collections.abc import Iterator

from rag.core.patterns import lazy
from rag.core.source import callee, calls_in, names_in
from rag.diagnosis.ranks import different_collectives, held_up
from rag.diagnosis.stalls.scene import StallScene, WaitSite, cause, siblings, text_of
from rag.diagnosis.stalls.steps import SAME_CALLS, out_of_step
from rag.evidence.stall import BLOCKED, GPU_CALL, LONG_SECONDS, RUNNING, Waiter
from rag.results import Cause, Change

_RANK_TEST = lazy(r"(?i)rank|is_(?:\w+_)?(?:main|master|zero|chief|leader|primary)|process_index")
_COLLECTIVE = lazy(
    r"(?:barrier|all_reduce|all_gather\w*|broadcast(?:_object_list)?|reduce_scatter\w*"
    r"|all_to_all\w*|new_group|wait_for_everyone|gather_for_metrics)$"
)
_MOVE = "Move the call out of this `if`, and keep only the printing or saving under it."
_ADVICE = {
    "forward": "The forward pass of a DistributedDataParallel model is one. To evaluate on one "
    "rank, call `model.module` in its place.",
    "new_group": f"`new_group` is one, even for the ranks that are not in the group. {_MOVE}",
}
_WRITING = {"print", "save", "save_pretrained", "open", "log", "info", "add_scalar", "write"}


def collective_causes(scene: StallScene) -> Iterator[Cause]:
    stall = scene.stall
    waiting = [each for each in stall.ranks if each.call]
    calls = {each.call for each in waiting}
    if not waiting:
        return
    if elsewhere := [each for each in stall.ranks if not each.call]:
        # It is usual for ranks to wait while one computes, or downloads for a while.
        late = {
            each.rank
            for each in elsewhere
            if each.state == BLOCKED or (each.stood > LONG_SECONDS and each.state != RUNNING)
        }
        if late:
            yield held_up([each for each in stall.shown_ranks() if each.rank in late])
    elif calls == {"init_process_group"}:
        yield cause(
            "rendezvous",
            "The process group waits for ranks that have not joined",
            "`init_process_group` returns once `world_size` processes have called it. Check that "
            "this many were started, each with a rank of its own and the same address and port, "
            "and that every node can reach that address.",
            waiting[0].place,
            f"{len(waiting)} joined on this node",
            is_sure=False,
        )
    elif calls in ({"recv"}, {"send"}) and len(waiting) >= max(stall.world_size, 2):
        yield cause(
            "send-receive",
            f"Every rank waits in `{waiting[0].call}`, so none reaches the matching call",
            "`send` and `recv` block until the other rank makes the matching call. Let one side "
            "send first and the other receive first, or post both with `batch_isend_irecv`.",
            waiting[0].place,
        )
    else:
        if found := _waits_alone(scene, waiting) or _called_alone(scene, waiting):
            yield found
        yield from out_of_step(scene, waiting)
        if differing := different_collectives(stall.shown_ranks()):
            yield differing


def _waits_alone(scene: StallScene, waiting: list[Waiter]) -> Cause | None:
    """A rank is in a collective, under a condition that is not true on every rank."""
    for waiter in (each for each in waiting if each.call not in ("send", "recv", GPU_CALL)):
        for site in reversed(scene.around(waiter)):
            earlier = (each for each in siblings(site) if each.lineno < site.node.lineno)
            test = site.node if _tests_rank(site.node) else next(filter(_leaves, earlier), None)
            outside = [each for each in waiting if not site.holds(each)]
            is_elsewhere = len(waiting) < scene.stall.world_size
            if test and (outside or is_elsewhere):
                return _some_ranks(scene, WaitSite(site.source, test), waiter.call, bool(outside))
    return None


def _called_alone(scene: StallScene, waiting: list[Waiter]) -> Cause | None:
    """An extra call pairs with the others' next one, so the job may hang only further on."""
    tests = [
        (site, made, _collectives(scene, site.node.orelse))
        for site in scene.everything()
        if isinstance(site.node, ast.If) and _tests_rank(site.node)
        for made in [_collectives(scene, site.node.body)]
    ]
    uneven = [(site, made or otherwise) for site, made, otherwise in tests if made != otherwise]
    # Ranks may take turns, as when one downloads and the rest wait.
    if len(uneven) != 1 or len({each.place for each in waiting}) == 1:
        return None
    site, calls = uneven[0]
    return _some_ranks(scene, site, calls[0], True)


def _tests_rank(node: ast.AST) -> bool:
    """`if rank != -1` only asks whether the job is distributed."""
    return (
        isinstance(node, ast.If)
        and any(map(_RANK_TEST.search, names_in(node.test)))
        and not ast.unparse(node.test).endswith((" -1", " None", ">= 0"))
    )


def _leaves(node: ast.stmt) -> bool:
    last = getattr(node, "body", [None])[-1]
    return _tests_rank(node) and isinstance(last, ast.Return | ast.Continue)


def _collectives(scene: StallScene, statements: list[ast.stmt]) -> list[str]:
    return sorted(filter(_COLLECTIVE.match, scene.reached_by(*statements)))


def _some_ranks(scene: StallScene, site: WaitSite, call: str, is_sure: bool) -> Cause:
    is_guard = isinstance(site.node, ast.stmt) and _leaves(site.node)
    move = "Make the call on the ranks that leave here too." if is_guard else _MOVE
    return cause(
        "some-ranks",
        f"Only some ranks call `{call}`, so the job waits for ever",
        f"{SAME_CALLS} {_ADVICE.get(call, move)}",
        site.location,
        is_sure=is_sure,
        change=_unwrapped(scene, site) if call == "forward" else _moved_out(scene, site),
        check="Give the logs of all nodes to `rag ask`, to see where the other ranks are.",
    )


def _unwrapped(scene: StallScene, site: WaitSite) -> Change | None:
    wrapped = {
        ast.unparse(node.targets[0])
        for _, node in scene.everything()
        if isinstance(node, ast.Assign) and callee(node.value) in ("DistributedDataParallel", "DDP")
    }
    uses = (part for each in calls_in(site.node) for part in (each.func, *each.args))
    models = [each for each in uses if ast.unparse(each) in wrapped]
    return scene.change(*(site.source.replace(x, f"{ast.unparse(x)}.module") for x in models))


def _moved_out(scene: StallScene, site: WaitSite) -> Change | None:
    """If the branch ends with a barrier, or writes nothing until its collectives are made."""
    source, branch = site
    if not isinstance(branch, ast.If) or branch.orelse or branch.body[0].lineno == branch.lineno:
        return None
    body = branch.body
    making = [at for at, each in enumerate(body) if _collectives(scene, [each])]
    if not making or isinstance(branch.test, ast.BoolOp):  # The rest of it must still apply.
        return None
    is_last = making == [len(body) - 1] and len(body) > 1
    after = is_last and callee(getattr(body[-1], "value", branch)) == "barrier"
    moved = body[-1:] if after else body[: making[-1] + 1]
    is_plain = all(isinstance(each, ast.Assign | ast.Expr) for each in moved)
    if not is_plain or scene.reached_by(*moved) & _WRITING:
        return None
    text = text_of(source, moved)
    if after:
        indent = source.line(branch.lineno)[: branch.col_offset]
        return scene.change(source.cut(moved, textwrap.indent(f"{text}\n", indent)))
    return scene.change(
        source.insert(branch, text), source.cut([branch] if moved == body else moved)
    )
