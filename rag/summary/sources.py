"""The posts that a summary may rest on."""

from collections.abc import Iterable

from rag.analysis.quotable import QuotablePost, source_of
from rag.results import Answer, Cause, Result

_MOST_RESULTS = 5


def backing_posts(cause: Cause, answer: Answer) -> list[QuotablePost]:
    return _fixes(each for each in answer.results if each.id in cause.threads)


def leading_posts(answer: Answer) -> list[QuotablePost]:
    """For an error that only threads know: the first cause's post, then other confident matches.

    A weaker match would bring another problem's cause.
    """
    first = answer.causes[0].threads if answer.causes else []
    usable = [
        each
        for rank, each in enumerate(answer.results)
        if rank < _MOST_RESULTS or each.id in first
        if each.kind != "builtin" and each.confidence != "none" and not each.outdated
    ]
    usable.sort(key=lambda each: each.id not in first)
    sure = [each for each in usable if each.confidence == "high"]
    return _fixes(sure if sure and sure[0] is usable[0] else usable[:1])


def _fixes(results: Iterable[Result]) -> list[QuotablePost]:
    found = (source_of(result, result.fix) for result in results if result.fix)
    return [source for source in found if source.sentences or source.code]
