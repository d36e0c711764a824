"""Says how far a download has come, in lines that a terminal, a log and the page can all show."""

import logging
from contextvars import copy_context
from typing import Any

from huggingface_hub.utils.tqdm import tqdm

log = logging.getLogger(__name__)
_STEPS = 10
_LEAST_BYTES = 20_000_000


def reporting_bar(label: str) -> type[tqdm]:
    """A progress bar for the hub's client, which draws nothing and logs each tenth of a file."""
    # The client may count on threads of its own, and with two bars at once.
    caller, said = copy_context(), 0

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal said
            self.n += n or 0
            step = int(_STEPS * self.n / self.total) if (self.total or 0) > _LEAST_BYTES else 0
            if step > said:
                said = step
                caller.copy().run(log.info, "Downloading %s: %d%%", label, 100 * step // _STEPS)

    return Bar
