"""A language model behind an OpenAI-compatible server: Ollama, llama.cpp, vLLM."""

import json
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import httpx2

from rag.core import http
from rag.core.text import without_surrogates
from rag.errors import RagError
from rag.llm.language_model import ChatMessage, without_system_role
from rag.llm.reasoning import CLOSING, OPENING, without_reasoning

_KEY_VARIABLE = "RAG_LLM_API_KEY"
# The read timeout is long, because a server may load its model before the first byte.
LIMITS = http.Limits(connect_seconds=5, read_seconds=90, overall_seconds=180, reply_bytes=2_000_000)
# An estimate: one token for up to four letters, and one for each digit or punctuation mark.
_TOKEN = re.compile(rb"[A-Z]?[a-z]{1,3}|[^ ]| (?![A-Za-z])")
_VISIBLE_ASCII = re.compile(r"[!-~]*")
# Ollama forwards a model with such a tag to its own servers.
_UNFIT_NAME = re.compile(r"embed|rerank|:(?:.*-)?cloud$", re.IGNORECASE)
# A refusal with these words objects to a part of the request that can be left out.
_ABOUT_REASONING = re.compile(r"reasoning|think", re.IGNORECASE)
_ABOUT_ROLES = re.compile(r"\bsystem\b|\broles?\b", re.IGNORECASE)
_CHECK_ADDRESS = "Check that --llm-url names an OpenAI-compatible server."
_SEE_LOG = "See the server's log."
_CHECK_KEY = f"Set {_KEY_VARIABLE} to a key that it accepts."
_CHECK_NAMES = "Check the address in --llm-url and the model's name in --llm."
_REMEDIES = {
    400: _CHECK_NAMES,
    401: _CHECK_KEY,
    403: _CHECK_KEY,
    404: _CHECK_NAMES,
    429: "Try again later.",
}


class _ReportedError(Exception):
    pass


class _RefusalError(RagError):
    """The server turned a request down. `said` is all that it gave as the reason."""

    def __init__(self, failure: RagError, said: str) -> None:
        super().__init__(str(failure))
        self.said = said


class ServerModel:
    # Together they fit in 4,096 tokens, Ollama's default context, since a prompt's size is
    # estimated on the high side. Some models think whatever they are asked.
    prompt_tokens, reply_tokens = 2000, 2400

    def __init__(self, url: str, name: str | None = None, limits: http.Limits = LIMITS) -> None:
        self._url = _api_root(url)
        self._name = name
        self._limits = limits
        self._takes_effort = self._takes_system_role = True
        self._key = os.environ.get(_KEY_VARIABLE, "").strip()
        if not _VISIBLE_ASCII.fullmatch(self._key):
            raise RagError(f"{_KEY_VARIABLE} has an invalid character. Set it again.")

    def count_tokens(self, text: str) -> int:
        """On the high side, since the server's tokenizer is unknown."""
        return len(_TOKEN.findall(text.encode(errors="replace")))

    def stream(
        self, messages: Sequence[ChatMessage], max_tokens: int
    ) -> Generator[str, None, None]:
        self._name = self._name or self._first_chat_model()
        while True:
            started = False
            try:
                with self._reply_to(
                    f"{self._url}/chat/completions", self._request(messages, max_tokens)
                ) as lines:
                    for piece in without_reasoning(_pieces(lines)):
                        started = True
                        yield piece
                return
            except _RefusalError as refusal:
                if started or not self._simplify(refusal.said):
                    raise

    def _request(self, messages: Sequence[ChatMessage], max_tokens: int) -> dict[str, object]:
        request = {
            "model": self._name,
            "messages": messages if self._takes_system_role else without_system_role(messages),
            "max_tokens": max_tokens,
            "temperature": 0,
            "stream": True,
        }
        return request | ({"reasoning_effort": "none"} if self._takes_effort else {})

    def _simplify(self, refusal: str) -> bool:
        """Leaves out, from now on, what the server objected to. False if nothing is left to try."""
        if self._takes_effort and _ABOUT_REASONING.search(refusal):
            self._takes_effort = False
        elif self._takes_system_role and _ABOUT_ROLES.search(refusal):
            self._takes_system_role = False
        else:
            return False
        return True

    def _first_chat_model(self) -> str:
        with self._reply_to(f"{self._url}/models") as lines:
            names = [str(model["id"]) for model in _parsed(b"".join(lines))["data"] or []]
        for name in names:
            if not _UNFIT_NAME.search(name) and self._chats_here(name):
                return name
        which = " that chats, and runs on the server itself" if names else ""
        raise self._failure(f"lists no model{which}", "Load one there, or name one with --llm.")

    def _chats_here(self, name: str) -> bool:
        """Only Ollama can tell. Any model that another server lists is assumed to chat."""
        try:
            route = f"{self._url.removesuffix('/v1')}/api/show"
            with self._reply_to(route, {"model": name}) as lines:
                shown = _parsed(b"".join(lines))
                chats = "completion" in (shown.get("capabilities") or ["completion"])
        except RagError:
            return True
        return chats and not shown.get("remote_host")

    @contextmanager
    def _reply_to(self, url: str, body: object = None) -> Iterator[Iterator[bytes]]:
        headers = {
            "User-Agent": "rag",
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
        }
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        data = json.dumps(body).encode() if body else None
        # A proxy can read a plain request, and so its key.
        use_proxy = not _is_local(url) and (url.startswith("https:") or not self._key)
        sent = http.request(url, headers, self._limits, use_proxy=use_proxy, body=data)
        try:
            with sent as (response, chunks):
                if response.status_code != 200:
                    raise self._refusal(response.status_code, b"".join(chunks))
                yield _lines(chunks)
        except _ReportedError as error:
            failure = self._failure("reported an error", _SEE_LOG, str(error))
            raise _RefusalError(failure, str(error)) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise self._failure(
                "cannot be reached", "Start it, or check --llm-url.", str(error)
            ) from None
        except httpx2.TimeoutException:
            raise self._failure("took too long", "Try again, or use a smaller model.") from None
        except http.ReplyTooLong:
            raise self._failure("sent far more than was asked for", _CHECK_ADDRESS) from None
        except (httpx2.RequestError, EOFError):
            raise self._failure(
                "broke off its reply", "See its log, and check --llm-url."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._failure("sent a reply that cannot be read", _CHECK_ADDRESS) from None

    def _refusal(self, status: int, body: bytes) -> RagError:
        if 300 <= status < 400:
            return self._failure(
                "answered with a redirect, which is not followed",
                "Give --llm-url the final address.",
            )
        try:
            said = _error_message(json.loads(body))
        except ValueError:
            said = ""
        failure = self._failure(f"answered HTTP {status}", _REMEDIES.get(status, _SEE_LOG), said)
        return _RefusalError(failure, said or body.decode(errors="replace"))

    def _failure(self, what: str, remedy: str, said: str = "") -> RagError:
        if self._key:  # Servers quote the key that they refuse.
            said = said.replace(self._key, "***")
        said = " ".join("".join(c if c.isprintable() else " " for c in said).split())
        quoted = f" ({said[:200].rstrip('.')})" if said else ""
        return RagError(f"The language model server at {self._url} {what}{quoted}. {remedy}")


def _api_root(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The address is not quoted, since it may hold a password.
    if not usable or not _VISIBLE_ASCII.fullmatch(url):
        raise RagError("--llm-url is not a web address. Give one like http://localhost:11434/v1.")
    if "@" in parts.netloc or parts.query:
        raise RagError(f"--llm-url takes no password or query. Put a key in {_KEY_VARIABLE}.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    if not re.search(r"/v\d\w*(/|$)", path):
        path += "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}"


def _is_local(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    # Servers print 0.0.0.0 as their address, and users paste it.
    return http.is_loopback(host) or host in ("0.0.0.0", "::") or host.endswith(".localhost")


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Not httpx2's `iter_lines`, which also splits at U+2028 inside a JSON string."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest


def _pieces(lines: Iterator[bytes]) -> Iterator[str]:
    first = next((line for line in lines if line.strip()), b"").removeprefix(b"\xef\xbb\xbf")
    if not first:
        raise EOFError
    if not first.startswith((b"data:", b"event:", b"id:", b"retry:", b":")):
        yield from _text_of(_parsed(first + b"".join(lines))["choices"][0]["message"])
        return
    for data in _events(chain([first], lines)):
        if data == b"[DONE]":
            return
        # The event that reports usage has no choices.
        for choice in (_parsed(data).get("choices") or [])[:1]:
            yield from _text_of(choice.get("delta") or {})
            if choice.get("finish_reason"):
                return
    raise EOFError


def _events(lines: Iterator[bytes]) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in chain(lines, [b""]):
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:"))
        elif not line.strip():
            if event := b"".join(data).strip():
                yield event
            data = []


def _text_of(message: dict[str, Any]) -> Iterator[str]:
    # Reasoning in a field of its own becomes empty tags, so a reply with no answer is noticed.
    if message.get("reasoning_content") or message.get("reasoning"):
        yield OPENING + CLOSING
    if content := message.get("content"):
        yield without_surrogates(content)


def _parsed(data: bytes) -> Any:
    reply = json.loads(data)
    if reply.get("error"):
        raise _ReportedError(_error_message(reply))
    return reply


def _error_message(reply: Any) -> str:
    while isinstance(reply, dict):
        reply = reply.get("error") or reply.get("message") or reply.get("detail")
    return reply if isinstance(reply, str) else ""
