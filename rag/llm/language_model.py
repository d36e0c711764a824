"""What a summary needs of a language model."""

from collections.abc import Generator, Sequence
from typing import Literal, Protocol, TypedDict


class ChatMessage(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class LanguageModel(Protocol):
    # The longest prompt that fits the model's context and is read in good time.
    prompt_tokens: int
    # Enough for a short answer, and for any thinking that cannot be turned off.
    reply_tokens: int

    def count_tokens(self, text: str) -> int: ...

    def stream(
        self, messages: Sequence[ChatMessage], max_tokens: int
    ) -> Generator[str, None, None]:
        """The reply as it comes. Closing it stops the model. Failures are RagErrors."""


def without_system_role(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The rules move into the first turn, for a chat template that has no place for them."""
    rules = [each["content"] for each in messages if each["role"] == "system"]
    first, *rest = [each for each in messages if each["role"] != "system"]
    return [ChatMessage(role=first["role"], content="\n\n".join([*rules, first["content"]])), *rest]
