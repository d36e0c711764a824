"""A log whose loss has become NaN and stayed so."""

from collections.abc import Iterator

from rag.core.findings import Basis, Finding
from rag.core.losses import lasting_nan
from rag.evidence.failure import Failure
from rag.results import Cause

_GROWTH = 50
_WATCH = "Run it with `rag run --watch`, which finds the step and the line of the first NaN."


def nan_loss(failure: Failure) -> Iterator[Finding]:
    error = failure.paste.error
    if (error and error.kind == "exception") or "nan" not in failure.paste.text.lower():
        return
    before, nans = lasting_nan(failure.paste.text)
    # In a paste, a single one may be part of a question.
    if len(nans) < (1 if failure.facts.get("inspected") else 2):
        return
    sizes = [abs(each.value) for each in before if each.value]
    grew = bool(sizes) and sizes[-1] > _GROWTH * max(sizes[0], 1)
    if grew:
        title = "Training diverged: the loss grew until it became NaN"
        advice = (
            "Lower the learning rate, ten times to begin with, and scale the inputs and targets to "
            "about unit size. If single batches cause the jumps, clip the gradients."
        )
    else:
        title = "The loss became NaN and stayed so" if before else "The loss is NaN from the start"
        advice = (
            "One NaN in a gradient spoils the weights for good, so the job has stopped learning. "
            "Look for NaN in the data, a `log`, `sqrt` or division that meets zero, a row that is "
            "masked entirely, float16, and a learning rate that is too high."
        )
    cause = Cause(
        key="nan-loss",
        title=title,
        advice=advice,
        confidence="high" if grew else "low",
        evidence=[f"`{each.line[:120]}`" for each in (*before[-2:], nans[0])],
        check=None if grew else _WATCH,
        note="builtin/nan-loss",
    )
    yield Finding(cause, Basis.RULE, words="nan loss learning rate log zero epsilon clip gradients")
