"""Chooses a language model: none, a server's, or a local one."""

from rag.core import extras
from rag.core.settings import Settings
from rag.llm.language_model import LanguageModel

NO_LLM = "none"


def load_language_model(settings: Settings) -> LanguageModel | None:
    """None unless one is named: no model that is quick on a CPU beats quoting the diagnosis."""
    if settings.llm == NO_LLM:
        return None
    if settings.llm_url:
        from rag.llm.server_model import ServerModel

        return ServerModel(settings.llm_url, settings.llm)
    if not settings.llm:
        return None
    extras.require("torch", "A local language model")
    from rag.llm.local_model import LocalModel

    return LocalModel(settings.llm, settings.device)
