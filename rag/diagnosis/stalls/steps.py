"""Ranks that have taken different numbers of steps."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from rag.core.source import Source, callee, names_in
from rag.diagnosis.stalls.scene import (
    LOOPS,
    StallScene,
    WaitSite,
    assigned_in,
    cause,
    own_parts,
)
from rag.evidence.stall import GPU_CALL, Waiter
from rag.results import Cause, Change, Edit

SAME_CALLS = "Every rank must make the same collective calls in the same order."
_AGREE = "put the condition in a tensor, and `all_reduce` it on every rank before the `if`"
_IN_STEP = ("backward", "forward", GPU_CALL)
_COUNT = "Print on each rank how often it takes this branch: this cause fits if the counts differ."


def out_of_step(scene: StallScene, waiting: list[Waiter]) -> Iterator[Cause]:
    """One rank is still in a loop that another has left."""
    distinct = {tuple(each.places): each for each in reversed(waiting)}.values()
    pairs = [(a, b) for a in distinct for b in distinct if a is not b]
    # The one in a training step is behind, if any is.
    for behind, ahead in sorted(pairs, key=lambda pair: pair[0].call not in _IN_STEP):
        loops = [each for each in scene.around(behind) if isinstance(each.node, LOOPS)]
        left = [each for each in loops if not each.holds(ahead)]
        for loop in reversed(left):
            for name, (mine, theirs) in _lengths(loop, behind, ahead).items():
                if mine != theirs:
                    sizes = f"{mine} on rank {behind.rank}, and {theirs} on rank {ahead.rank}"
                    yield _uneven(scene, loop, behind, True, f"The length of `{name}` is {sizes}")
                    return
        suspects = [x for loop in reversed(left or loops) for x in _jumps(scene, loop, behind)]
        doubted = (replace(each, confidence="low", check=_COUNT) for each in suspects)
        yield from suspects if len(suspects) == 1 else doubted
        if left and not _lengths(left[-1], behind, ahead):
            yield _uneven(scene, left[-1], behind, not suspects)
        if left or suspects:
            return


def _lengths(loop: WaitSite, one: Waiter, other: Waiter) -> dict[str, tuple[int, int]]:
    """Of what the loop goes over, where both are known."""
    names = sorted(names_in(loop.node.iter)) if isinstance(loop.node, ast.For) else []
    both = ((name, one.lengths.get(name), other.lengths.get(name)) for name in names)
    return {name: (a, b) for name, a, b in both if a is not None and b is not None}


def _uneven(
    scene: StallScene, loop: WaitSite, behind: Waiter, is_sure: bool, *evidence: str
) -> Cause:
    return cause(
        "uneven-batches",
        "The ranks have uneven numbers of batches, so one waits for a step that never comes",
        "Give every rank the same number of batches. Best, split the samples with "
        "`DistributedSampler`. Or stop every rank at the shortest length, which leaves the longer "
        "ranks' last batches out.",
        loop.location,
        *evidence,
        is_sure=is_sure,
        change=_cut_to_shortest(scene, loop, behind),
        check="Print on each rank how many batches it gets: this cause fits if they differ.",
    )


def _cut_to_shortest(scene: StallScene, site: WaitSite, behind: Waiter) -> Change | None:
    source, loop = site
    if not isinstance(loop, ast.For):
        return None
    batches = loop.iter
    while isinstance(batches, ast.Call) and callee(batches) in ("enumerate", "tqdm"):
        batches = [*batches.args, batches.func][0]
    code = source.code(batches)
    if code not in behind.lengths and callee(batches) != "range":
        return None
    imports = [] if "itertools" in source.names else [source.add_import("import itertools")]
    return scene.change(
        *imports,
        _agreeing(scene, source, loop, "fewest", f"len({code})", "MIN"),
        source.replace(batches, f"itertools.islice({code}, fewest.item())"),
    )


def _jumps(scene: StallScene, loop: WaitSite, behind: Waiter) -> Iterator[Cause]:
    """The places where a rank can decide, from its own data, to skip a step or to leave."""
    assert isinstance(loop.node, LOOPS)
    varying = _varying(loop.node) | {"random", "rand", "time", "monotonic", "exists"}
    parts = [
        each
        for each in own_parts(loop.node)
        if isinstance(each, ast.Try) or (isinstance(each, ast.If) and names_in(each.test) & varying)
    ]
    jumped: set[ast.AST] = set()
    for part in parts:
        site = WaitSite(loop.source, part)
        ways = {x for x in own_parts(part) if isinstance(x, ast.Break | ast.Return | ast.Continue)}
        # Only what every rank reaches in each round can hold a collective.
        change = _deciding_together(scene, site, bool(ways)) if part in loop.node.body else None
        is_inside = isinstance(part, ast.If) and site.holds(behind)
        if any(not isinstance(each, ast.Continue) for each in ways - jumped):
            yield cause(
                "early-exit",
                "One rank left the loop early, and the others wait for its next step",
                "Each rank decides here from its own values, so they stop at different steps. "
                f"Let them stop together: {_AGREE}.",
                site.location,
                change=change,
            )
        elif is_inside and not ways and behind.call not in _IN_STEP:
            yield cause(
                "some-ranks",
                f"Only some ranks call `{behind.call}`, since this condition differs between them",
                f"{SAME_CALLS} Move the call out of this `if`, or `all_reduce` the value that it "
                "tests, so that all ranks decide alike.",
                site.location,
            )
        elif ways - jumped or is_inside:
            yield cause(
                "skipped-step",
                "A rank skipped a step alone, so the ranks made different numbers of calls",
                f"{SAME_CALLS} Each `backward()` of a distributed model is one. Run the step on "
                f"every rank, or skip it on all together: {_AGREE}.",
                site.location,
                change=change,
            )
        jumped |= ways


def _varying(loop: ast.For | ast.While) -> set[str]:
    """The variables that may differ between the ranks."""
    parts = list(ast.walk(loop))
    tested = {part for each in parts if isinstance(each, ast.If) for part in ast.walk(each)}
    steps = (each for each in parts if isinstance(each, ast.AugAssign) and each not in tested)
    alike = names_in(*(each.target for each in steps if isinstance(each.value, ast.Constant)))
    for each in parts:
        match each:
            case ast.For(target=ast.Tuple(elts=[index, *_])) if callee(each.iter) == "enumerate":
                alike |= names_in(index)
            case ast.For() if callee(each.iter) == "range":
                alike |= names_in(each.target)
            case ast.Call(args=[first, *_]) if callee(each) in ("all_reduce", "broadcast"):
                alike |= names_in(first)
    varying = assigned_in(loop) - alike
    # An object that is told such a value, as an early stopper is.
    told = (x.value for x in parts if isinstance(x, ast.Expr) and isinstance(x.value, ast.Call))
    owners = (getattr(x.func, "value", x.func) for x in told if names_in(*x.args) & varying)
    return varying | names_in(*owners) - {"self", "torch", "dist"}


def _deciding_together(scene: StallScene, site: WaitSite, jumps: bool) -> Change | None:
    """All ranks jump if any would. They run a conditional step only if all can."""
    source, branch = site
    if not isinstance(branch, ast.If) or branch.orelse:
        return None
    if jumps and not isinstance(branch.body[-1], ast.Break | ast.Continue | ast.Return):
        return None
    name, operation = ("on_any_rank", "MAX") if jumps else ("on_all_ranks", "MIN")
    value = f"1 if {ast.unparse(branch.test)} else 0"
    return scene.change(
        _agreeing(scene, source, branch, name, value, operation),
        source.replace(branch.test, f"{name}.item()"),
    )


def _agreeing(
    scene: StallScene, source: Source, before: ast.stmt, name: str, value: str, operation: str
) -> Edit | None:
    """Lines that leave the same tensor in `name` on every rank."""
    # Without `set_device`, every rank's "cuda" is the first GPU.
    if name in source.names or (scene.stall.uses_gpu and not scene.calls("set_device")):
        return None
    device = ', device="cuda"' if scene.stall.uses_gpu else ""
    aliases = (each for each in ast.walk(source.tree) if isinstance(each, ast.alias))
    known = (each.asname for each in aliases if each.name.endswith("distributed"))
    dist = next(filter(None, known), "torch.distributed")
    reduce = f"{dist}.all_reduce({name}, op={dist}.ReduceOp.{operation})"
    return source.insert(before, f"{name} = torch.tensor({value}{device})\n{reduce}")
