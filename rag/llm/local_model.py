"""A language model run by transformers in this process."""

import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from rag.core.settings import Device
from rag.core.text import without_surrogates
from rag.embedding.loading import choose_device
from rag.embedding.torch_libraries import silence_transformers, torch, transformers
from rag.errors import RagError, first_line
from rag.llm.language_model import ChatMessage, without_system_role
from rag.llm.memory import free_memory
from rag.llm.model_folder import model_folder, size_in_words
from rag.llm.reasoning import CLOSING, OPENING, without_reasoning

log = logging.getLogger(__name__)
# On a CPU, reading the prompt is most of the wait for the first sentence.
_CPU_PROMPT_TOKENS, _GPU_PROMPT_TOKENS = 800, 2000
_ASSUMED_CONTEXT = 2048
_WORKING_MEMORY = 300_000_000
_ALLOCATION_FAILURES = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
_LOAD_OPTIONS = {"local_files_only": True, "trust_remote_code": False}


class _ReplyStreamer(transformers.TextIteratorStreamer):  # type: ignore[misc]
    """Also keeps the tokens, so that the CPU can go on from where a GPU failed."""

    def __init__(self, tokenizer: Any, prompt: list[int], ends: list[int]) -> None:
        super().__init__(
            tokenizer,
            skip_prompt=True,
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )
        self.tokens = list(prompt)
        self.abandoned = False
        self._ends = ends

    def put(self, value: Any) -> None:
        if not self.next_tokens_are_prompt:
            # Not every model marks its end token as special, and it must not be shown.
            if value.item() in self._ends:
                return
            self.tokens.append(value.item())
        super().put(value)


class LocalModel:
    reply_tokens = 200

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
        ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._ends = sorted(ends - {None})
        added = self._tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        self._tokenizer_lock = threading.Lock()
        # `generate` can stream only from another thread. Replies take turns on this one.
        self._generator = ThreadPoolExecutor(1)

    def count_tokens(self, text: str) -> int:
        with self._tokenizer_lock:
            return len(self._tokenizer.encode(self._as_text(text), add_special_tokens=False))

    def stream(
        self, messages: Sequence[ChatMessage], max_tokens: int
    ) -> Generator[str, None, None]:
        yield from without_reasoning(self._pieces(messages, max_tokens))

    def _pieces(self, messages: Sequence[ChatMessage], max_tokens: int) -> Iterator[str]:
        with self._tokenizer_lock, self._failing_as("failed"):
            prompt = self._prompt(messages)
        if len(prompt) >= self._context:
            raise RagError(
                f"The prompt has {len(prompt)} tokens, but {self._name} reads at most "
                f"{self._context}. Name a model with a longer context with --llm."
            )
        reply = _ReplyStreamer(self._tokenizer, prompt, self._ends)
        length = min(len(prompt) + max_tokens, self._context)
        # The copied context sends a warning to whoever asked.
        job = self._generator.submit(copy_context().run, self._write, reply, length)
        # After a failure, `generate` leaves the stream open.
        job.add_done_callback(lambda _: reply.on_finalized_text("", stream_end=True))
        try:
            # The last token can end in the middle of a character.
            yield from filter(None, (text.rstrip("\N{REPLACEMENT CHARACTER}") for text in reply))
            job.result()
        finally:
            reply.abandoned = True

    def _write(self, reply: _ReplyStreamer, length: int) -> None:
        with self._failing_as("failed"):
            try:
                self._generate(reply, length)
            except Exception as error:
                self._leave_gpu(error)
                reply.next_tokens_are_prompt = True
                self._generate(reply, length)

    def _generate(self, reply: _ReplyStreamer, length: int) -> None:
        tokens = torch.tensor([reply.tokens], device=self._device)
        # Replaces the model's own settings, which may ask for sampling or for penalties.
        self._model.generation_config = transformers.GenerationConfig(
            do_sample=False, eos_token_id=self._ends or None
        )
        self._model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=length - len(reply.tokens),
            streamer=reply,
            stopping_criteria=[lambda *_, **__: reply.abandoned],
        )

    def _leave_gpu(self, error: Exception) -> None:
        """Any failure is blamed on the GPU. If it has another cause, the CPU raises it again."""
        if self._device == "cpu":
            raise error
        cause = first_line(error)
        log.warning("The language model cannot use the GPU (%s), so the CPU takes over.", cause)
        # One assignment, so that neither changes if the CPU has too little memory.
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
        # Some templates start the thinking whatever they are told, and it would outlast the reply.
        if text.rstrip().endswith(OPENING):
            text += f"\n{CLOSING}\n\n"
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
            "Free some memory, or name a smaller model with --llm."
        )


def _dtype_for(device: str) -> Any:
    if device == "cpu":
        # Half the memory, and faster, but only where the processor computes in it.
        is_native = getattr(torch.cpu, "get_capabilities", dict[str, bool])().get("avx512_bf16")
        return torch.bfloat16 if is_native else torch.float32
    # Most models are trained in bfloat16, and some overflow float16.
    return torch.bfloat16 if device == "cuda" and torch.cuda.is_bf16_supported() else torch.float16
