"""A language model run by transformers in this process."""

import inspect
import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rag.core.settings import Device
from rag.core.text import without_surrogates
from rag.embedding.loading import choose_device
from rag.embedding.torch_libraries import silence_transformers, torch, transformers
from rag.errors import RagError, first_line
from rag.llm.language_model import ChatMessage, without_system_role
from rag.llm.memory import free_memory
from rag.llm.model_folder import model_folder, size_in_words
from rag.llm.reasoning import without_reasoning

log = logging.getLogger(__name__)
# On a CPU, reading the prompt is most of the wait for the first sentence.
_CPU_PROMPT_TOKENS, _GPU_PROMPT_TOKENS = 450, 2000
_ASSUMED_CONTEXT = 2048
_WORKING_MEMORY = 300_000_000
_ALLOCATION_FAILURES = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
# The key-value cache's name depends on the release of transformers.
_CACHE_NAMES = ("cache", "past_key_values")
_LOAD_OPTIONS = {"local_files_only": True, "trust_remote_code": False}


class LocalModel:
    def __init__(self, name: str, device: Device = "auto") -> None:
        self._name = name
        self._device = choose_device(device)
        self.prompt_tokens = _CPU_PROMPT_TOKENS if self._device == "cpu" else _GPU_PROMPT_TOKENS
        silence_transformers()
        self._folder = folder = model_folder(name)
        with self._failing_as("cannot be loaded"):
            try:
                self._model = self._load(self._device)
            except Exception as error:
                self._leave_gpu(error)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_LOAD_OPTIONS)
        config = self._model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or _ASSUMED_CONTEXT
        # Half is left for the chat template and the reply.
        self.prompt_tokens = min(self.prompt_tokens, self._context // 2)
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        added = self._tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        accepted = inspect.signature(self._model.forward).parameters
        self._last_logits = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        # Never held across a yield, so an abandoned reply blocks nobody.
        self._lock = threading.Lock()

    def count_tokens(self, text: str) -> int:
        with self._lock:
            return len(self._tokenizer.encode(self._as_text(text), add_special_tokens=False))

    def stream(
        self, messages: Sequence[ChatMessage], max_tokens: int
    ) -> Generator[str, None, None]:
        yield from without_reasoning(self._pieces(messages, max_tokens))

    def _pieces(self, messages: Sequence[ChatMessage], max_tokens: int) -> Iterator[str]:
        with self._step():
            prompt = self._prompt(messages)
        if len(prompt) >= self._context:
            raise RagError(
                f"The prompt has {len(prompt)} tokens and {self._name} reads {self._context}. "
                "Name a model with a longer context with --llm."
            )
        reply: list[int] = []
        shown = 0
        for token in self._greedy(prompt, min(max_tokens, self._context - len(prompt))):
            reply.append(token)
            with self._step():
                text = self._tokenizer.decode(
                    reply, skip_special_tokens=True, clean_up_tokenization_spaces=False
                )
            # A token can end in the middle of a character.
            text = text.rstrip("\N{REPLACEMENT CHARACTER}")
            if len(text) > shown:
                yield text[shown:]
                shown = len(text)

    def _greedy(self, prompt: list[int], max_tokens: int) -> Iterator[int]:
        """Greedy decoding, a token at a time. `generate` can stream only from a second thread."""
        tokens, device = list(prompt), self._device
        cache: dict[str, Any] = {}
        for _ in range(max_tokens):
            with self._step():
                try:
                    # Another reply may have moved the model since this cache was made.
                    token, cache = self._next(tokens, cache if device == self._device else {})
                except Exception as error:
                    self._leave_gpu(error)
                    token, cache = self._next(tokens, {})
                device = self._device
            if token in self._ends:
                return
            yield token
            tokens.append(token)

    def _next(self, tokens: list[int], cache: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        with torch.inference_mode():
            unread = torch.tensor([tokens[-1:] if cache else tokens], device=self._device)
            output = self._model(unread, use_cache=True, **cache, **self._last_logits)
            token = int(output.logits[0, -1].argmax())
        return token, {name: value for name, value in output.items() if name in _CACHE_NAMES}

    def _leave_gpu(self, error: Exception) -> None:
        """Any failure counts as the GPU's. One of another kind comes again on the CPU."""
        if self._device == "cpu":
            raise error
        cause = first_line(error)
        log.warning("The language model cannot use the GPU (%s), so the CPU takes over.", cause)
        # In one step, so that a CPU with too little memory leaves the two in agreement.
        self._model, self._device = self._load("cpu"), "cpu"
        self.prompt_tokens = min(self.prompt_tokens, _CPU_PROMPT_TOKENS)

    def _prompt(self, messages: Sequence[ChatMessage]) -> list[int]:
        turns = [ChatMessage(role=m["role"], content=self._as_text(m["content"])) for m in messages]
        if not self._tokenizer.chat_template:
            lines = [f"{turn['role'].title()}: {turn['content']}" for turn in turns]
            return list(self._tokenizer.encode("\n\n".join([*lines, "Assistant:"])))
        try:
            text = self._templated(turns)
        except Exception:  # Some templates raise an error of any kind at a system role.
            text = ""
        # Other templates drop the system message silently.
        if not text or not all(turn["content"].strip() in text for turn in turns):
            text = self._templated(without_system_role(turns))
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _templated(self, turns: list[ChatMessage]) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        )

    def _as_text(self, content: str) -> str:
        """Breaks up control tokens, so that a post cannot end its turn in the chat."""
        content = without_surrogates(content)
        for token in self._control_tokens:
            content = content.replace(token, f"{token[0]} {token[1:]}")
        return content

    def _load(self, device: str) -> Any:
        folder = self._folder
        config = transformers.AutoConfig.from_pretrained(folder, **_LOAD_OPTIONS)
        if config.is_encoder_decoder:
            raise ValueError("it is not a decoder-only model")
        dtype = _dtype_for(device)
        # Imports the model's code, which may compute on tensors as it loads and so fail on "meta".
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
        with torch.device("meta"):
            weightless = transformers.AutoModelForCausalLM.from_config(
                config, trust_remote_code=False
            )
        needed = weightless.num_parameters() * dtype.itemsize + _WORKING_MEMORY
        free = torch.cuda.mem_get_info()[0] if device == "cuda" else free_memory()
        if free is not None and free < needed:
            short = f"needs {size_in_words(needed)} of memory and {size_in_words(free)} is free"
            raise self._too_large(short) if device == "cpu" else MemoryError(f"it {short}")
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, output_loading_info=True, **_LOAD_OPTIONS
        )
        # transformers would fill missing weights with random numbers.
        if report["missing_keys"]:
            raise ValueError(f"its weights lack {min(report['missing_keys'])}")
        return model.to(device)

    @contextmanager
    def _step(self) -> Iterator[None]:
        with self._lock, self._failing_as("failed"):
            yield

    @contextmanager
    def _failing_as(self, failure: str) -> Iterator[None]:
        try:
            yield
        except RagError:
            raise
        except Exception as error:  # Each file format and device has exceptions of its own.
            said = str(error).lower()
            if isinstance(error, MemoryError) or any(sign in said for sign in _ALLOCATION_FAILURES):
                raise self._too_large("ran out of memory") from error
            cause = (
                "it needs code of its own, which is never run"
                if "trust_remote_code" in said
                else first_line(error)
            )
            raise RagError(
                f"The language model {self._name} {failure} ({cause}). "
                "Fetch it again, or name another with --llm."
            ) from error

    def _too_large(self, cause: str) -> RagError:
        return RagError(
            f"The language model {self._name} {cause}. "
            "Free some, or name a smaller model with --llm."
        )


def _dtype_for(device: str) -> Any:
    if device == "cpu":
        return torch.float32
    # Most models are trained in bfloat16, and some overflow float16.
    return torch.bfloat16 if device == "cuda" and torch.cuda.is_bf16_supported() else torch.float16
