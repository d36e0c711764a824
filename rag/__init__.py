"""Says why a PyTorch job failed, what to change, and in which threads that fix worked."""

from typing import TYPE_CHECKING, Any

from rag.core.version import __version__ as __version__
from rag.errors import RagError
from rag.results import (
    Answer,
    Card,
    Cause,
    Change,
    Citation,
    Edit,
    Environment,
    Gpu,
    Location,
    Rank,
    Reply,
    Result,
    ShownThread,
    Summary,
    SummaryPart,
    UnderstoodError,
)

if TYPE_CHECKING:
    from rag.assistant import Assistant

__all__ = [
    "Answer",
    "Assistant",
    "Card",
    "Cause",
    "Change",
    "Citation",
    "Edit",
    "Environment",
    "Gpu",
    "Location",
    "RagError",
    "Rank",
    "Reply",
    "Result",
    "ShownThread",
    "Summary",
    "SummaryPart",
    "UnderstoodError",
]


def __getattr__(name: str) -> object:
    # On first use, so that `rag --help` and `rag run` do not load FAISS.
    if name == "Assistant":
        from rag.assistant import Assistant

        return Assistant
    raise AttributeError(f"module 'rag' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    from rag.fronts.notebook.magic import Explainer

    shell.meta.rag = Explainer(shell)
    shell.meta.rag.register()


def unload_ipython_extension(shell: Any) -> None:
    shell.meta.pop("rag").unregister()
