"""Logs of distributed jobs, from the ranks' lines to the cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.diagnosis.diagnose import diagnose
from rag.evidence.failure import gather_evidence
from rag.tracebacks.ranks import rank_lines, read_ranks

C10D = "/env/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py"
WAITED = "RuntimeError: Timed out waiting 4000ms for recv operation to complete"
REDUCTION = (
    "RuntimeError: Expected to have finished reduction in the prior iteration before starting a "
    "new one.\n"
)


def timeout(rank, call="ALLREDUCE"):
    work = f"WorkNCCL(SeqNum=7, OpType={call})"
    return (
        f"{rank}: [rank{rank}]:[Rank {rank}] Watchdog caught collective operation timeout: {work}"
    )


def raised(rank, call, error):
    lines = [
        "Traceback (most recent call last):",
        f'  File "job.py", line {10 + rank}, in <module>',
        f"    dist.{call}()",
        f'  File "{C10D}", line 9, in {call}',
        "    work.wait()",
        error,
    ]
    return "\n".join(f"[rank{rank}]: {line}" for line in lines)


def first_cause(*lines):
    return diagnose(gather_evidence("\n".join(lines)))[0].cause


def test_ranks_in_different_calls_are_not_told_to_wait_longer():
    cause = first_cause(raised(0, "barrier", WAITED), raised(1, "all_reduce", WAITED))
    assert (cause.key, cause.confidence) == ("ranks/different-collectives", "high")
    assert cause.location.code == "dist.barrier()"


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.permutations(range(8)), st.integers(0, 6))
def test_the_silent_rank_is_found_in_any_order_and_survives_a_round_trip(order, silent):
    ranks = read_ranks("\n".join(timeout(rank) for rank in order if rank != silent))
    assert [each.rank for each in ranks if each.state == "silent"] == [silent]
    assert read_ranks("\n".join(rank_lines(ranks))) == ranks


def test_a_killed_rank_is_named_with_its_host():
    cause = first_cause(*map(timeout, (0, 1, 3)), "srun: error: node-2: task 2: Out Of Memory")
    assert cause.title == "Rank 2 on node-2 died first, and the others waited for it"


def test_a_ranks_own_exception_is_explained_in_place_of_the_wait():
    error = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)"
    cause = first_cause(timeout(0), raised(1, "step", error))
    assert cause.note == "builtin/mat1-mat2-shapes"


@pytest.mark.parametrize("names", ["", "aux.bias, aux.weight"])
def test_ddps_names_are_used_or_asked_for(names):
    named = f"Parameters which did not receive grad for rank 0: {names}" if names else ""
    cause = first_cause(REDUCTION + named)
    assert cause.title.endswith(names)
    assert ("TORCH_DISTRIBUTED_DEBUG=INFO" in cause.advice) == (not names)
