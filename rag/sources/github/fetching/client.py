"""Requests to GitHub, one at a time and within its limits. No other module sees the token."""

import json
import math
import re
import time
from urllib.parse import urlsplit

import httpx2

from rag.core.http import Limits
from rag.errors import RagError, first_line
from rag.sources import fields
from rag.sources.fields import Json
from rag.sources.github.fetching.site import Site
from rag.sources.transport import (
    LIMITS,
    PROXY_LOGIN,
    RATE_LIMITED,
    Clock,
    PoliteClient,
    Response,
    UnavailableError,
    follow_redirects,
    origin,
)

# Requests a minute. GitHub's own limit is 900 for one endpoint.
RATE = 120
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_LIMIT_MESSAGE = re.compile(r"rate[ _]limit|abuse detection", re.IGNORECASE)
_LONGEST_MESSAGE = 200


class GitHubClient(PoliteClient):
    first_pause_seconds = 60

    def __init__(self, site: Site, rate: int | None = None, clock: Clock = time) -> None:
        if rate and rate > RATE and not site.is_local:
            raise RagError(f"--rate {rate} is too fast for GitHub. Use {RATE} or less.")
        self.site = site
        super().__init__(rate or RATE, clock)
        token = site.token()
        self._secret = {"Authorization": f"Bearer {token}"} if token else {}
        # When each quota that is used up comes back. REST and GraphQL have one each.
        self._resets: dict[str, float] = {}

    @property
    def has_token(self) -> bool:
        return bool(self._secret)

    def get(self, url: str) -> Response:
        """Follows redirects, such as a renamed repository's, but never off the API's origin."""

        def get_one(url: str) -> Response:
            if origin(url) != origin(self.site.rest):
                raise RagError(
                    f"{self.site.host} points to {origin(url)}, which is not followed. "
                    "Check the address and GH_HOST."
                )
            return self._send(url, None, retry=True)

        return follow_redirects(url, get_one)

    def query(self, text: str, variables: Json, *, retry: bool) -> Response:
        """Without `retry`, a failure is raised at once, for the caller to ask for less."""
        body = json.dumps({"query": text, "variables": variables}).encode()
        return self._send(self.site.graphql, body, retry=retry)

    def refusal(self, reply: Response) -> RagError:
        said = f"HTTP {reply.status}{f', {message}' if (message := _message(reply)) else ''}"
        if reply.status == 407:
            return RagError(PROXY_LOGIN)
        kinds = {error.get("type") for error in errors_in(reply)}
        if reply.status in (401, 403) or kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            which = "a token that may read this" if self.has_token else "a token"
            return RagError(
                f"{self.site.host} refused ({said}). To use {which}, {self.site.how_to_log_in}."
            )
        if reply.status in (400, 410) and "version" in said.lower():
            return RagError(f"{self.site.host} rejects this API version ({said}). Upgrade rag.")
        return UnavailableError(
            f"{self.site.host} gave no usable reply ({said}). Check the address, or try later."
        )

    def _send(self, url: str, body: bytes | None, *, retry: bool) -> Response:
        quota = "graphql" if urlsplit(url).path.endswith("/graphql") else "core"
        if (until_reset := self._resets.pop(quota, 0) - self.clock.time()) > 0:
            self._wait(until_reset, RATE_LIMITED)
        reply = self._with_retries(url, lambda: self._request(url, body, LIMITS), retry)
        if until_reset := self._until_reset(reply):
            self._resets[quota] = self.clock.time() + until_reset
        return reply

    def _request(self, url: str, body: bytes | None, limits: Limits) -> Response:
        headers = _HEADERS | ({"Content-Type": "application/json"} if body else {})
        return self._send_once(url, self._secret, headers, body, limits)

    def _is_limited(self, reply: Response) -> bool:
        """A 403 may be a limit or a refusal, and GraphQL reports its limit with a 200."""
        if reply.status == 200:
            said = (f"{each.get('type')} {each.get('message')}" for each in errors_in(reply))
            return any(map(_LIMIT_MESSAGE.search, said))
        used_up = reply.headers.get("x-ratelimit-remaining") == "0"
        says_so = (
            used_up or "Retry-After" in reply.headers or _LIMIT_MESSAGE.search(_message(reply))
        )
        return reply.status == 429 or (reply.status == 403 and bool(says_so))

    def _asked_pause(self, reply: Response) -> float:
        return reply.retry_after(self.clock.time()) or self._until_reset(reply)

    def _until_reset(self, reply: Response) -> float:
        reset = fields.positive(reply.headers.get("x-ratelimit-reset"))
        if reply.headers.get("x-ratelimit-remaining") != "0" or not reset:
            return 0
        # By the site's clock, since ours may be off.
        return max(0, reset + 1 - (reply.time_in("Date") or self.clock.time()))

    def _limit_error(self, seconds: float) -> RagError:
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
        self._interval = 0

    def _send(self, url: str, body: bytes | None, *, retry: bool) -> Response:
        left = self._deadline - time.monotonic()
        if left <= 0 or self.requests == self._most_requests:
            raise RagError(f"The search of {self.site.host} ran out of time or requests.")
        try:
            reply = self._request(url, body, Limits(left, left, left, LIMITS.reply_bytes))
        except httpx2.RequestError as error:
            raise RagError(f"Cannot reach {origin(url)}: {first_line(error)}.") from None
        if self._is_limited(reply):
            raise self._limit_error(self._asked_pause(reply) or self.first_pause_seconds)
        return reply


def errors_in(reply: Response) -> list[Json]:
    return fields.objects((reply.json() or {}).get("errors"))


def _message(reply: Response) -> str:
    entries = (*errors_in(reply), reply.json() or {})
    said = next(filter(None, (fields.one_line(each.get("message")) for each in entries)), "")
    return said[:_LONGEST_MESSAGE].rstrip(".")
