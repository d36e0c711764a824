"""A fetcher's requests: their pace, their retries and their redirects."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol
from urllib.parse import urljoin, urlsplit

import httpx2

from rag.core import http
from rag.core.version import __version__
from rag.errors import RagError, first_line
from rag.sources import fields
from rag.sources.fields import Json
from rag.sources.urls import split_url

log = logging.getLogger(__name__)

AGENT = "traceback-rag"
# The waits between tries. The last try has none.
_BACK_OFF_SECONDS = (2, 4, 8, 16, 32, 0)
LONGEST_WAIT_SECONDS = 600
_MOST_REDIRECTS = 5
LIMITS = http.Limits(
    connect_seconds=30, read_seconds=30, overall_seconds=600, reply_bytes=32 * 2**20
)
_HEADERS = {"User-Agent": f"{AGENT}/{__version__} (builds a local search index)"}
_REDIRECTS = (301, 302, 303, 307, 308)
RATE_LIMITED = "The site's rate limit is reached"
PROXY_LOGIN = "The proxy asks for a login. Add it to the address in https_proxy or http_proxy."
_SLOWDOWN = 1.5
_SLOWEST_INTERVAL_SECONDS = 10


class Clock(Protocol):
    def time(self) -> float: ...
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class UnavailableError(RagError):
    """One URL gave no usable reply. The rest of the site may still work."""


class RedirectLoopError(UnavailableError):
    pass


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def value(self) -> object:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None

    def json(self) -> Json | None:
        value = self.value()
        return value if isinstance(value, dict) else None

    def time_in(self, header: str) -> float | None:
        moment = fields.timestamp(self.headers.get(header))
        return datetime.fromisoformat(moment).timestamp() if moment else None

    def retry_after(self, now: float) -> float | None:
        if seconds := fields.positive(self.headers.get("Retry-After")):
            return seconds
        moment = self.time_in("Retry-After")
        return max(0, moment - now) if moment else None


class PoliteClient:
    """Keeps requests apart, and tries again after a rate limit or a passing fault."""

    # The pause after a rate limit that names none. It doubles each time.
    first_pause_seconds: float = _BACK_OFF_SECONDS[0]

    def __init__(self, requests_a_minute: int, clock: Clock) -> None:
        self.clock = clock
        self.requests = 0
        self._interval = 60 / requests_a_minute
        self._next_request_at = clock.monotonic()

    def _is_limited(self, reply: Response) -> bool:
        return reply.status == 429

    def _asked_pause(self, reply: Response) -> float:
        """The seconds that the site asks us to wait, or 0."""
        raise NotImplementedError

    def _limit_error(self, seconds: float) -> RagError:
        """What to tell the user when waiting for the site is given up."""
        raise NotImplementedError

    def _send_once(
        self,
        url: str,
        secret: dict[str, str],
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
        limits: http.Limits = LIMITS,
    ) -> Response:
        """Returns any status. Raises `httpx2.RequestError` if no whole reply came."""
        self.clock.sleep(max(0, self._next_request_at - self.clock.monotonic()))
        self._next_request_at = self.clock.monotonic() + self._interval
        self.requests += 1
        # A proxy can read a plain request, and so its key.
        use_proxy = url.startswith("https:") or not secret
        headers = _HEADERS | (headers or {}) | secret
        with http.request(url, headers, limits, use_proxy=use_proxy, body=body) as (reply, chunks):
            return Response(reply.status_code, reply.headers, b"".join(chunks))

    def _with_retries(self, url: str, send: Callable[[], Response], retry: bool = True) -> Response:
        """Without `retry`, only a rate limit is waited out."""
        pause = self.first_pause_seconds
        for back_off in _BACK_OFF_SECONDS:
            try:
                reply = send()
            except httpx2.RequestError as error:
                fault, asked = first_line(error), 0.0
                self._check_reachable(url, fault)
            else:
                fault, asked = f"HTTP {reply.status}", self._asked_pause(reply)
                if self._is_limited(reply):
                    if not back_off:
                        raise self._limit_error(asked or pause)
                    slower = min(self._interval * _SLOWDOWN, _SLOWEST_INTERVAL_SECONDS)
                    self._interval = max(self._interval, slower)
                    self._wait(max(back_off, asked or pause), RATE_LIMITED)
                    pause *= 2
                    continue
                if reply.status < 500 and reply.status != 408:
                    return reply
            if not (retry and back_off):
                break
            self._wait(max(back_off, asked), fault)
        place = origin(url) + urlsplit(url).path
        raise UnavailableError(f"{place} keeps failing ({fault}). Run this again later.")

    def _wait(self, seconds: float, reason: str) -> None:
        if seconds > LONGEST_WAIT_SECONDS:
            raise self._limit_error(seconds)
        log.info("%s; trying again in %.0f s.", reason, seconds)
        self.clock.sleep(seconds)

    def _check_reachable(self, url: str, fault: str) -> None:
        """A failed first request or a bad certificate is a wrong setting: no retry helps."""
        if self.requests == 1 or "CERTIFICATE_VERIFY_FAILED" in fault:
            raise RagError(
                f"Cannot reach {origin(url)}: {fault}. Check the address, the network, "
                "https_proxy and, for a private certificate, SSL_CERT_FILE."
            ) from None


def follow_redirects(
    url: str, get: Callable[[str], Response], follows: Callable[[str], bool] = lambda target: True
) -> Response:
    """`get` sees each address, and so decides which of them may have the key."""
    for _ in range(_MOST_REDIRECTS + 1):
        reply = get(url)
        if not (target := redirect_target(url, reply)) or not follows(target):
            return reply
        url = target
    place = origin(url) + urlsplit(url).path
    raise RedirectLoopError(f"{place} redirects for ever. Check the address.")


def origin(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def redirect_target(url: str, reply: Response) -> str | None:
    location = reply.headers.get("Location")
    if reply.status not in _REDIRECTS or not location:
        return None
    try:
        target = urljoin(url, location)
    except ValueError:
        return None
    return target if split_url(target) else None
