"""A fetcher's requests and their pace. Redirects are left to the caller, who holds the key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol
from urllib.parse import urljoin, urlsplit

from rag.core import http
from rag.core.version import __version__
from rag.errors import RagError
from rag.sources import fields
from rag.sources.fields import Json
from rag.sources.urls import split_url

AGENT = "traceback-rag"
# The waits between tries. The last try has none.
BACK_OFF_SECONDS = (2, 4, 8, 16, 32, 0)
LONGEST_WAIT_SECONDS = 600
MOST_REDIRECTS = 5
LIMITS = http.Limits(
    connect_seconds=30, read_seconds=30, overall_seconds=600, reply_bytes=32 * 2**20
)
_HEADERS = {"User-Agent": f"{AGENT}/{__version__} (builds a local search index)"}
_REDIRECTS = (301, 302, 303, 307, 308)
_SLOWDOWN = 1.5
_SLOWEST_INTERVAL_SECONDS = 10


class Clock(Protocol):
    def time(self) -> float: ...
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class UnavailableError(RagError):
    """One URL gave no usable reply. The rest of the site may still work."""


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

    def retry_after(self, now: float) -> float | None:
        header = self.headers.get("Retry-After")
        if seconds := fields.positive(header):
            return seconds
        moment = fields.timestamp(header)
        return datetime.fromisoformat(moment).timestamp() - now if moment else None


class Pace:
    """Keeps requests apart, and counts them."""

    def __init__(self, a_minute: int, clock: Clock) -> None:
        self.interval = 60 / a_minute
        self.requests = 0
        self._clock = clock
        self._next_request_at = clock.monotonic()

    def wait(self) -> None:
        self._clock.sleep(max(0, self._next_request_at - self._clock.monotonic()))
        self._next_request_at = self._clock.monotonic() + self.interval
        self.requests += 1

    def slow_down(self) -> None:
        slower = min(self.interval * _SLOWDOWN, _SLOWEST_INTERVAL_SECONDS)
        self.interval = max(self.interval, slower)


def origin(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def send(
    url: str,
    secret_headers: dict[str, str],
    headers: dict[str, str] | None = None,
    body: bytes | None = None,
    limits: http.Limits = LIMITS,
) -> Response:
    """Any status is a reply. Raises `httpx2.RequestError` if no whole reply came."""
    # A proxy can read a plain request, and so its key.
    use_proxy = url.startswith("https:") or not secret_headers
    headers = _HEADERS | (headers or {}) | secret_headers
    with http.request(url, headers, limits, use_proxy=use_proxy, body=body) as (response, chunks):
        return Response(response.status_code, response.headers, b"".join(chunks))


def redirect_target(url: str, reply: Response) -> str | None:
    location = reply.headers.get("Location")
    if reply.status not in _REDIRECTS or not location:
        return None
    try:
        target = urljoin(url, location)
    except ValueError:
        return None
    return target if split_url(target) else None


def check_reachable(url: str, fault: str, pace: Pace) -> None:
    """A failed first request or a bad certificate is a wrong setting: no retry helps."""
    if pace.requests == 1 or "CERTIFICATE_VERIFY_FAILED" in fault:
        raise RagError(
            f"Cannot reach {origin(url)}: {fault}. Check the address, the network, "
            "https_proxy and, for a private certificate, SSL_CERT_FILE."
        ) from None


def keeps_failing(url: str, fault: str) -> UnavailableError:
    place = origin(url) + urlsplit(url).path
    return UnavailableError(f"{place} keeps failing ({fault}). Run this again later.")
