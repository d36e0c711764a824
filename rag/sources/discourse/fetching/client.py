"""Requests to a forum, within its robots.txt and its rate limit. No other module sees the key."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

from protego import Protego

from rag.core.http import is_loopback
from rag.errors import RagError
from rag.sources import fields
from rag.sources.discourse.address import forum_at
from rag.sources.fields import Json
from rag.sources.transport import (
    AGENT,
    LONGEST_WAIT_SECONDS,
    PROXY_LOGIN,
    Clock,
    PoliteClient,
    RedirectLoopError,
    Response,
    UnavailableError,
    follow_redirects,
    origin,
    redirect_target,
)

log = logging.getLogger(__name__)

KEY_VARIABLE = "RAG_DISCOURSE_API_KEY"
USER_VARIABLE = "RAG_DISCOURSE_API_USERNAME"
FORUM_VARIABLE = "RAG_DISCOURSE_FORUM"
# Requests a minute. Discourse's own limits are 200 for an IP address and 60 for an admin key.
RATE = 150
RATE_WITH_KEY = 50
_DELAY_WORTH_A_NOTICE_SECONDS = 1


class ForumClient(PoliteClient):
    def __init__(
        self,
        base_url: str,
        rate: int | None = None,
        clock: Clock = time,
        forums: Sequence[str] = (),
    ) -> None:
        """`forums` lists every forum that the user fetches. The key may be for any of them."""
        self.base_url = base_url
        on_loopback = is_loopback(urlsplit(base_url).hostname or "")
        self._key = _key_headers(base_url, forums)
        if self._key and not (base_url.startswith("https:") or on_loopback):
            raise RagError(f"A key is sent only over https. Use https, or unset {KEY_VARIABLE}.")
        safe_rate = RATE_WITH_KEY if self._key else RATE
        if rate and rate > safe_rate and not on_loopback:
            raise RagError(f"--rate {rate} is too near Discourse's limit. Use {safe_rate} or less.")
        super().__init__(rate or safe_rate, clock)
        self._robots: Protego | None = None

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def allows(self, path: str) -> bool:
        return self._allows(self.base_url + path)

    def get(self, path: str, follows: Callable[[str], bool] = lambda target: True) -> Response:
        """Follows redirects within the forum's origin. Any other is returned as it is."""

        def get_one(url: str) -> Response:
            if not self._allows(url):
                raise RagError(
                    f"The robots.txt of {origin(url)} forbids {AGENT} to fetch {path}. "
                    f"Ask the forum's staff for an export, or for a key to set in {KEY_VARIABLE}."
                )
            # Another folder of the host may be another forum.
            is_ours = f"{urlsplit(url).path}/".startswith(f"{urlsplit(self.base_url).path}/")
            return self._send(url, self._key if is_ours else {})

        home = origin(self.base_url)
        return follow_redirects(
            self.base_url + path, get_one, lambda url: origin(url) == home and follows(url)
        )

    def expect_json(self, path: str, reply: Response, field: str) -> Json:
        value = reply.json()
        if reply.status == 200 and value and value.get(field) is not None:
            return value
        raise self.refusal(path, reply)

    def refusal(self, path: str, reply: Response) -> RagError:
        url = self.base_url + path.partition("?")[0]
        if target := redirect_target(url, reply):
            return RagError(
                f"{url} redirects to {origin(target)}. If the forum is there, fetch that address; "
                f"if that is a login page, set {KEY_VARIABLE}."
            )
        if reply.status == 407:
            return RagError(PROXY_LOGIN)
        if reply.status in (401, 403):
            remedy = (
                f"Check {KEY_VARIABLE} and {USER_VARIABLE}."
                if self._key
                else f"If it needs a login, set {KEY_VARIABLE}; otherwise ask its staff."
            )
            return RagError(f"The forum refused {url} (HTTP {reply.status}). {remedy}")
        return UnavailableError(
            f"{url} did not answer as Discourse does (HTTP {reply.status}). Check the address, "
            f"with its subfolder. If the forum needs a login, set {KEY_VARIABLE}."
        )

    def _allows(self, url: str) -> bool:
        if self._robots is None:
            self._robots = Protego.parse(self._robots_text())
            self._keep_to(self._robots.crawl_delay(AGENT) or 0)
        # A key is the staff's own permission, and a private forum turns every crawler away.
        return self.has_key or bool(self._robots.can_fetch(url, AGENT))

    def _keep_to(self, delay: float) -> None:
        asks = f"The robots.txt of {origin(self.base_url)} asks for {delay:g} s between requests"
        if delay > LONGEST_WAIT_SECONDS:
            raise RagError(f"{asks}. Ask the forum's staff for an export or a lower Crawl-delay.")
        if delay > max(self._interval, _DELAY_WORTH_A_NOTICE_SECONDS):
            log.info("%s, so at most %.0f topics arrive in an hour.", asks, 3600 / delay)
        self._interval = max(self._interval, delay)

    def _robots_text(self) -> str:
        """As in RFC 9309: at the top of the host, wherever it redirects; a 4xx means no rules."""
        url = f"{origin(self.base_url)}/robots.txt"
        try:
            reply = follow_redirects(url, lambda url: self._send(url, {}))
        except RedirectLoopError:
            return ""
        return reply.body.decode("utf-8-sig", "replace") if reply.status == 200 else ""

    def _send(self, url: str, key: dict[str, str]) -> Response:
        return self._with_retries(url, lambda: self._send_once(url, key))

    def _limit_error(self, seconds: float) -> RagError:
        if seconds > LONGEST_WAIT_SECONDS:
            return RagError(f"The forum asks us to wait {seconds:,.0f} s. Run this again later.")
        return RagError("The forum keeps refusing with HTTP 429. Try later, with a lower --rate.")

    def _asked_pause(self, reply: Response) -> float:
        if seconds := reply.retry_after(self.clock.time()):
            return seconds
        extras = (reply.json() or {}).get("extras")
        return (isinstance(extras, dict) and fields.positive(extras.get("wait_seconds"))) or 0


def _key_headers(base_url: str, forums: Sequence[str]) -> dict[str, str]:
    key, user = (os.environ.get(name, "").strip() for name in (KEY_VARIABLE, USER_VARIABLE))
    if not key or not _owns_key(base_url, forums):
        return {}
    if not (key.isascii() and (key + user).isprintable()):
        raise RagError(f"{KEY_VARIABLE} or {USER_VARIABLE} has an invalid character. Set it again.")
    # A key made for one user needs no name.
    return {"Api-Key": key} | ({"Api-Username": user} if user else {})


def _owns_key(base_url: str, forums: Sequence[str]) -> bool:
    if named := os.environ.get(FORUM_VARIABLE, "").strip():
        if (bound := forum_at(named)) is None:
            raise RagError(f"{FORUM_VARIABLE} is not an address. Set it to one like {base_url}.")
        if bound != base_url:
            log.info("Fetching without the key, which is for %s.", bound)
        return bound == base_url
    if all(forum_at(each) == base_url for each in forums):
        return True
    log.warning(
        "%s is not sent, since you fetch several forums. Set %s to the address of the key's forum.",
        KEY_VARIABLE,
        FORUM_VARIABLE,
    )
    return False
