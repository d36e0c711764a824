"""Asking GitHub politely: one request at a time, within its limits. Only it sees the token."""

import json
import logging
import math
import re
import time
from datetime import datetime
from urllib.parse import urlsplit

import httpx2

from rag.core.http import Limits
from rag.errors import RagError, first_line
from rag.sources import fields, transport
from rag.sources.fields import Json
from rag.sources.github.fetching.site import Site
from rag.sources.transport import Clock, Pace, Response, UnavailableError, origin

log = logging.getLogger(__name__)

# Requests a minute. GitHub's own limit is 900 for one endpoint.
RATE = 120
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_LIMIT_MESSAGE = re.compile(r"rate[ _]limit|abuse detection", re.IGNORECASE)
_FIRST_PAUSE_SECONDS = 60
_LONGEST_MESSAGE = 200


class GitHubClient:
    def __init__(self, site: Site, rate: int | None = None, clock: Clock = time) -> None:
        if rate and rate > RATE and not site.is_local:
            raise RagError(f"--rate {rate} is too fast for GitHub. Use {RATE} or less.")
        self.site = site
        self.clock = clock
        self.pace = Pace(rate or RATE, clock)
        token = site.token()
        self._secret = {"Authorization": f"Bearer {token}"} if token else {}
        # When each quota that is used up comes back. REST and GraphQL have one each.
        self._resets: dict[str, float] = {}

    @property
    def has_token(self) -> bool:
        return bool(self._secret)

    def get(self, url: str) -> Response:
        """Follows redirects, such as a renamed repository's, but never off the API's origin."""
        for _ in range(transport.MOST_REDIRECTS + 1):
            if origin(url) != origin(self.site.rest):
                raise RagError(
                    f"{self.site.host} points to {origin(url)}, which is not followed. "
                    "Check the address and GH_HOST."
                )
            reply = self._send(url, None, retry=True)
            if not (target := transport.redirect_target(url, reply)):
                return reply
            url = target
        raise UnavailableError(f"{url} redirects for ever. Check the address.")

    def query(self, text: str, variables: Json, *, retry: bool) -> Response:
        """Without `retry`, a failure is raised at once, for the caller to ask for less."""
        body = json.dumps({"query": text, "variables": variables}).encode()
        return self._send(self.site.graphql, body, retry=retry)

    def refusal(self, reply: Response) -> RagError:
        said = f"HTTP {reply.status}{f', {message}' if (message := _message(reply)) else ''}"
        if reply.status == 407:
            return RagError("The proxy wants a login. Put it in https_proxy or http_proxy.")
        kinds = {error.get("type") for error in errors_in(reply)}
        if reply.status in (401, 403) or kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            which = "one that may read this" if self.has_token else "a token"
            return RagError(
                f"{self.site.host} refused ({said}). For {which}, {self.site.how_to_log_in}."
            )
        if reply.status in (400, 410) and "version" in said.lower():
            return RagError(f"{self.site.host} lacks our version of its API ({said}). Upgrade rag.")
        return UnavailableError(
            f"{self.site.host} gave no usable reply ({said}). Check the address, or try later."
        )

    def _send(self, url: str, body: bytes | None, *, retry: bool) -> Response:
        quota = _quota_of(url)
        pause = _FIRST_PAUSE_SECONDS
        for back_off in transport.BACK_OFF_SECONDS:
            if (until_reset := self._resets.pop(quota, 0) - self.clock.time()) > 0:
                self._sit_out(until_reset)
            try:
                reply = self._send_once(url, body, transport.LIMITS)
            except httpx2.RequestError as error:
                fault = first_line(error)
                transport.check_reachable(url, fault, self.pace)
            else:
                if _is_limited(reply):
                    if not back_off:
                        raise self._limited(pause)
                    self.pace.slow_down()
                    self._sit_out(self._asked_pause(reply) or pause)
                    pause *= 2
                    continue
                if reply.status < 500 and reply.status != 408:
                    if until_reset := self._until_reset(reply):
                        self._resets[quota] = self.clock.time() + until_reset
                    return reply
                fault = f"HTTP {reply.status}"
            if not (retry and back_off):
                break
            log.info("%s; trying again in %d s.", fault, back_off)
            self.clock.sleep(back_off)
        raise transport.keeps_failing(url, fault)

    def _send_once(self, url: str, body: bytes | None, limits: Limits) -> Response:
        self.pace.wait()
        headers = _HEADERS | ({"Content-Type": "application/json"} if body else {})
        return transport.send(url, self._secret, headers, body, limits)

    def _asked_pause(self, reply: Response) -> float:
        return max(0, reply.retry_after(self.clock.time()) or self._until_reset(reply))

    def _until_reset(self, reply: Response) -> float:
        reset = fields.positive(reply.headers.get("x-ratelimit-reset"))
        if reply.headers.get("x-ratelimit-remaining") != "0" or not reset:
            return 0
        # By the site's clock, since ours may be off.
        now = fields.timestamp(reply.headers.get("Date"))
        return max(0, reset + 1 - (_epoch(now) if now else self.clock.time()))

    def _sit_out(self, seconds: float) -> None:
        if seconds > transport.LONGEST_WAIT_SECONDS:
            raise self._limited(seconds)
        log.info("%s's rate limit is reached; going on in %.0f s.", self.site.host, seconds)
        self.clock.sleep(seconds)

    def _limited(self, seconds: float) -> RagError:
        more = "" if self.has_token else f", or {self.site.how_to_log_in} for a higher one"
        return RagError(
            f"{self.site.host}'s rate limit is reached, and what has arrived is kept. "
            f"Run this again in {math.ceil(seconds / 60)} min{more}."
        )


class HastyClient(GitHubClient):
    """For someone who waits for an answer: a few requests, no pauses and no second tries."""

    def __init__(self, site: Site, seconds: float, most_requests: int) -> None:
        self._deadline = time.monotonic() + seconds
        self._most_requests = most_requests
        super().__init__(site)
        self.pace.interval = 0

    def _send(self, url: str, body: bytes | None, *, retry: bool) -> Response:
        left = self._deadline - time.monotonic()
        if left <= 0 or self.pace.requests == self._most_requests:
            raise RagError(f"{self.site.host} had more than one question may fetch.")
        try:
            reply = self._send_once(
                url, body, Limits(left, left, left, transport.LIMITS.reply_bytes)
            )
        except httpx2.RequestError as error:
            raise RagError(f"Cannot reach {origin(url)}: {first_line(error)}.") from None
        if _is_limited(reply):
            raise self._limited(self._asked_pause(reply) or _FIRST_PAUSE_SECONDS)
        return reply


def errors_in(reply: Response) -> list[Json]:
    return fields.objects((reply.json() or {}).get("errors"))


def _message(reply: Response) -> str:
    entries = (*errors_in(reply), reply.json() or {})
    said = next(filter(None, (fields.one_line(each.get("message")) for each in entries)), "")
    return said[:_LONGEST_MESSAGE].rstrip(".")


def _is_limited(reply: Response) -> bool:
    """A 403 may be a limit or a refusal, and GraphQL reports its limit with a 200."""
    if reply.status == 200:
        said = (f"{each.get('type')} {each.get('message')}" for each in errors_in(reply))
        return any(map(_LIMIT_MESSAGE.search, said))
    has_sign = "Retry-After" in reply.headers or reply.headers.get("x-ratelimit-remaining") == "0"
    says_so = has_sign or bool(_LIMIT_MESSAGE.search(_message(reply)))
    return reply.status == 429 or (reply.status == 403 and says_so)


def _quota_of(url: str) -> str:
    return "graphql" if urlsplit(url).path.endswith("/graphql") else "core"


def _epoch(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
