"""What the search adds to a diagnosis: threads that back a cause, and causes of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from rag.core.findings import Finding
from rag.diagnosis.diagnose import consult
from rag.diagnosis.notes import noted_causes
from rag.diagnosis.quoting import answering, is_only_match, quoted_cause
from rag.diagnosis.rank import MOST_CAUSES, shortlist
from rag.evidence.failure import Failure, gather_evidence
from rag.results import Result

_MOST_THREADS = 2


def thread_diagnosis(question: str) -> list[Finding]:
    """What the built-in notes make of a thread's own error and code. No file is opened."""
    return consult(noted_causes, gather_evidence(question))


def with_threads(
    failure: Failure, findings: Sequence[Finding], results: Sequence[Result]
) -> list[Finding]:
    """The best findings with the threads that give their fix, and those that only threads know."""
    usable = [each for each in results if _has_usable_fix(each)]
    backed = []
    for finding in shortlist(findings):
        same = (each for each in usable if each.cause_key == finding.cause.key)
        threads = [each.id for each in same if each.confidence == "high"][:_MOST_THREADS]
        backed.append(replace(finding, cause=replace(finding.cause, threads=threads)))
    return backed + consult(partial(_quoted_causes, known=backed, usable=usable), failure)


def _has_usable_fix(result: Result) -> bool:
    if result.kind == "builtin" or result.confidence == "none" or result.status == "unresolved":
        return False
    return bool(result.fix and result.fix.text) and not result.outdated


def _quoted_causes(
    failure: Failure, known: Sequence[Finding], usable: Sequence[Result]
) -> Iterator[Finding]:
    taken = {name for each in known for name in (each.cause.note, *each.cause.threads)}
    if failure.paste.error is None and not known:
        rest = answering(usable)
    else:
        # A weak match for an error hardly ever has its fix, so it stays a related thread.
        rest = [each for each in usable if each.id not in taken and each.confidence == "high"]
    alone = [each for each in rest if is_only_match(each, usable)]
    # Quoting is slow, so stop once the answer has no room for more causes.
    room = 0 if known and known[0].is_sure else MOST_CAUSES - len(known)
    quote = partial(quoted_cause, failure.paste, others=usable)
    yield from filter(None, map(quote, alone))
    yield from islice(filter(None, (quote(each) for each in rest if each not in alone)), room)
