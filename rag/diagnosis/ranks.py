"""Why the ranks of a job waited in vain: one died, one never came, or they made different calls."""

from collections.abc import Iterator, Sequence

from rag.core.findings import Basis, Finding
from rag.core.patterns import lazy
from rag.core.ranks import FAILED_FIRST, SILENT, WAITING, grouped, ranks_label
from rag.evidence.failure import Failure
from rag.results import Cause, Rank
from rag.tracebacks.ranks import only_waited

_CALL = lazy(rf"{WAITING}(?!a |i?send|i?recv|batch_isend|coalesced)(\w+)(?: \(collective (\d+))?")
_SUBGROUP = lazy(r"\[PG (?:ID )?[1-9]|\bgroup=|new_group|[Dd]evice_?[Mm]esh")
# What `rag run` says of a rank that is in no collective.
_ELSEWHERE = lazy(rf"(?!{WAITING})waiting|sleeping|blocked|running|importing|stopped in")
_NO_LONGER = "A longer timeout would only delay the failure."


def rank_causes(failure: Failure) -> Iterator[Finding]:
    ranks, error = failure.paste.ranks, failure.paste.error
    waiting = [each for each in ranks if each.state.startswith(WAITING)]
    # A rank's own exception is the failure, and the other diagnosers explain it.
    if not waiting or (error and error.kind == "exception" and not only_waited(error.message)):
        return
    if first := next((each for each in ranks if each.state.startswith(FAILED_FIRST)), None):
        # The notes know more about a crash that is itself the root error.
        is_root = error is not None and not only_waited(error.message)
        yield Finding(_died_first(first, waiting), Basis.RULE if is_root else Basis.RANKS)
    elif cause := different_collectives(ranks, not _SUBGROUP.search(failure.paste.text)):
        yield Finding(cause, Basis.RANKS)
    elif silent := [each for each in ranks if each.state == SILENT]:
        yield Finding(_never_came(silent, waiting), Basis.RANKS)
    elif late := [each for each in ranks if _ELSEWHERE.match(each.state)]:
        yield Finding(held_up(late), Basis.RANKS)


def held_up(late: Sequence[Rank]) -> Cause:
    odd = grouped(late)[0]
    return Cause(
        title=f"{odd.label} did not reach the collective that the others wait in",
        advice="The other ranks only wait. Find out why this line does not return.",
        confidence="low",
        key="ranks/late",
        evidence=[f"{odd.label}: {odd.state}"],
        check="If the line is only slow, the job goes on by itself.",
        location=odd.location,
    )


def different_collectives(ranks: Sequence[Rank], is_one_group: bool = True) -> Cause | None:
    """Ranks of different process groups may rightly be in different calls."""
    # NCCL numbers its collectives, and only those with one number have to match.
    by_number: dict[str | None, list[Rank]] = {}
    for rank in ranks:
        if call := _CALL.match(rank.state):
            by_number.setdefault(call[2], []).append(rank)
    clashes = (each for each in by_number.values() if len({rank.state for rank in each}) > 1)
    if not (clash := next(clashes, None)):
        return None
    odd, *others = grouped(clash)
    usual = next(each for each in reversed(others) if each.state != odd.state)
    # While a rank is elsewhere, the others may be held up at different points by that one.
    are_all_waiting = all(each.state.startswith(WAITING) for each in ranks)
    advice = (
        "Every rank must make the same collective calls in the same order, with matching sizes. "
        "Find the condition that lets only some ranks reach this call, such as `if rank == 0:`, "
        "and move the call out of it. Logging, evaluation and saving can hide such a call."
    )
    if any(each.state == f"{WAITING}backward" for each in (odd, usual)):
        advice += (
            " A rank in `backward` is still training, so also check that all ranks get the same "
            "number of batches, and that none skips a batch alone."
        )
    return Cause(
        title="The ranks wait for each other in different collectives",
        advice=f"{advice} {_NO_LONGER}",
        confidence="high" if is_one_group and are_all_waiting else "low",
        key="ranks/different-collectives",
        evidence=[f"{each.label}: {each.state}" for each in (odd, usual)],
        check="Print the rank and the step before each of these calls, to see where they part.",
        location=odd.location,
    )


def _died_first(first: Rank, waiting: list[Rank]) -> Cause:
    how = first.state.removeprefix(FAILED_FIRST)
    if "kill" in how.lower() or "Memory" in how:
        step = (
            "A process that is killed without a traceback has most often run out of RAM: look for "
            '"Out of memory" in `dmesg` on its machine, or in the scheduler\'s record of the job.'
        )
    else:
        step = "Read its last lines of output. `PYTHONFAULTHANDLER=1` prints the stack of a crash."
    return Cause(
        title=f"{ranks_label([first])} died first, and the others waited for it",
        advice=f"{step} {_NO_LONGER}",
        confidence="high",
        key="ranks/died-first",
        evidence=[f"{ranks_label([first])}: {how}", f"{ranks_label(waiting)} only waited"],
        location=first.location,
    )


def _never_came(silent: list[Rank], waiting: list[Rank]) -> Cause:
    label = ranks_label(silent)
    is_one_call = len({each.state for each in waiting}) == 1
    return Cause(
        title=f"{label} never reported, while the others waited",
        advice=(
            f"Look at {label[0].lower()}{label[1:]}, not at the ranks that timed out. "
            "A silent rank is stuck or slow before the collective, or its process or machine "
            "has died. Read its last lines of output, and `dmesg` on its machine. Next time it "
            "hangs, `py-spy dump --pid PID` shows where it stands. Raise the timeout only if it "
            "turns out to be making progress."
        ),
        confidence="high" if len(silent) == 1 and len(waiting) > 2 and is_one_call else "low",
        key="ranks/silent",
        evidence=[f"{ranks_label(waiting)} timed out, and the log has no such line from the rest"],
        check="If a silent rank writes to a log of its own, add that with another `--file`.",
    )
