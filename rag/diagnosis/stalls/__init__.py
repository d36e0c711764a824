"""Why a job has stalled, from who waits where and the source around those lines."""

from collections.abc import Iterator
from itertools import chain, islice

from rag.core.findings import Basis, Finding
from rag.diagnosis.rank import MOST_CAUSES
from rag.evidence.failure import Failure


def stall_causes(failure: Failure) -> Iterator[Finding]:
    if not failure.stall:
        return
    from rag.diagnosis.stalls.collectives import collective_causes
    from rag.diagnosis.stalls.loops import loop_causes
    from rag.diagnosis.stalls.scene import StallScene
    from rag.diagnosis.stalls.workers import worker_causes

    scene = StallScene(failure.stall, failure.sources)
    # A rank that is held up by something of its own is why the others wait.
    causes = chain(loop_causes(scene), worker_causes(scene), collective_causes(scene))
    yield from (Finding(cause, Basis.WATCH) for cause in islice(causes, MOST_CAUSES))
