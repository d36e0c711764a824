"""What a summary needs of a language model, and the choice of one."""

from collections.abc import Generator, Sequence
from typing import Literal, Protocol, TypedDict

from rag import extras
from rag.config import Settings

DEFAULT_LLM = "HuggingFaceTB/SmolLM2-360M-Instruct"
NO_LLM = "none"


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class LanguageModel(Protocol):
    # The longest prompt that fits the model's context and is read in good time.
    prompt_tokens: int

    def count_tokens(self, text: str) -> int: ...

    def stream(self, messages: Sequence[Message], most_tokens: int) -> Generator[str, None, None]:
        """The reply as it comes. Closing it stops the model. Failures are RagErrors."""


def load_language_model(settings: Settings) -> LanguageModel | None:
    if settings.llm == NO_LLM:
        return None
    if settings.llm_url:
        from rag.summary.server_model import ServerModel

        return ServerModel(settings.llm_url, settings.llm)
    extras.require("torch", "A local language model")
    from rag.summary.local_model import LocalModel

    return LocalModel(settings.llm or DEFAULT_LLM, settings.device)
