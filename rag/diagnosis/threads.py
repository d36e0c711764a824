"""What the search adds to a diagnosis: threads that back a cause, and causes of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from rag.core.findings import Finding
from rag.core.guards import risks
from rag.diagnosis.diagnose import consult
from rag.diagnosis.notes import noted_causes
from rag.diagnosis.quoting import (
    answering,
    error_signal,
    is_only_match,
    is_too_common,
    quoted_cause,
)
from rag.diagnosis.rank import MOST_CAUSES, shortlist
from rag.evidence.failure import Failure, gather_evidence
from rag.results import Result

_MOST_THREADS = 2
# A thread that scores this far below the best one seldom has the user's fix.
_MOST_SCORE_GAP = 0.05
_LIKE_ERROR = 0.8


def thread_diagnosis(question: str) -> dict[str, float]:
    """The odds that the built-in notes give each cause of a thread's error. No file is opened."""
    return {each.cause.key: each.odds for each in consult(noted_causes, gather_evidence(question))}


def with_threads(
    failure: Failure, findings: Sequence[Finding], results: Sequence[Result]
) -> list[Finding]:
    """The best findings with the threads that give their fix, and those that only threads know."""
    usable = [each for each in results if _has_usable_fix(each)]
    backed = [
        replace(each, cause=replace(each.cause, threads=_backing(each, usable)))
        for each in shortlist(findings)
    ]
    return backed + consult(partial(_quoted_causes, known=backed, usable=usable), failure)


def _backing(finding: Finding, usable: Sequence[Result]) -> list[str]:
    best = max((each.score for each in usable if each.kind == "thread"), default=0)
    return [
        each.id
        for each in usable
        if each.cause_key == finding.cause.key and each.score >= best - _MOST_SCORE_GAP
        if each.confidence == "high" or _has_like_error(each)
        # A cause that warns against `strict=False` has all the words of a fix that advises it.
        if each.fix and not risks(each.fix.text or "")
    ][:_MOST_THREADS]


def _has_like_error(result: Result) -> bool:
    """A match is weak if a name in its message differs. That matters little for the same fix."""
    return max(error_signal(result, n) for n in ("same_error", "error_meaning")) >= _LIKE_ERROR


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
        # A weak match hardly ever has the fix, nor has a second guess. They stay related threads.
        rest = [each for each in usable if each.id not in taken and each.confidence == "high"]
        guess = [each for each in rest if each.kind == "thread"][:1]
        guess = [each for each in guess if not is_too_common(failure.paste)]
        guess = [each for each in guess if not known or is_only_match(each, usable)]
        rest = [each for each in rest if each.kind == "note" or each in guess]
    alone = [each for each in rest if is_only_match(each, usable)]
    # Quoting is slow, so stop once the answer has no room for more causes.
    room = 0 if known and known[0].is_sure else MOST_CAUSES - len(known)
    quote = partial(quoted_cause, failure.paste, others=usable)
    yield from filter(None, map(quote, alone))
    yield from islice(filter(None, (quote(each) for each in rest if each not in alone)), room)
