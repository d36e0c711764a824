"""What every request passes before a route sees it."""

import asyncio
import logging
import traceback
from urllib.parse import urlsplit

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rag.errors import RagError
from rag.fronts.web.access import ServerAccess
from rag.fronts.web.lanes import busy

log = logging.getLogger(__name__)
MOST_BYTES = 1_000_000
# The page sends a whole log here, and asks about what is left of it.
LOG_ROUTE, MOST_LOG_BYTES = "/page/log", 32_000_000
_MOST_REQUESTS, _MOST_LOGS = 256, 4
_UPLOAD_SECONDS = 30
_NEED_TOKEN = ("/api/", "/page/")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class RequestGuard:
    def __init__(self, app: ASGIApp, access: ServerAccess) -> None:
        self._app = app
        self._access = access
        self._requests = self._logs = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_log = scope["path"] == LOG_ROUTE
        most_bytes = MOST_LOG_BYTES if is_log else MOST_BYTES
        self._requests += 1
        self._logs += is_log
        try:
            self._check(scope, is_log, most_bytes)
            await self._app(scope, await _with_body_read(receive, most_bytes), send_with_headers)
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the keyword engine is not an Exception.
            refusal = error if isinstance(error, HTTPException) else _logged(error)
            if not started:
                reply = JSONResponse(
                    {"detail": refusal.detail}, refusal.status_code, refusal.headers
                )
                await reply(scope, receive, send_with_headers)
        finally:
            self._requests -= 1
            self._logs -= is_log

    def _check(self, scope: Scope, is_log: bool, most_bytes: int) -> None:
        headers = Headers(scope=scope)
        if not self._access.knows(headers.get("host", "")):
            raise HTTPException(400, "The Host header is unknown. Add the name with --allow-host.")
        authorization = headers.get("authorization", "")
        if scope["path"].startswith(_NEED_TOKEN) and not self._access.admits(authorization):
            detail = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if scope["method"] == "POST":
            if _is_cross_site(headers):
                raise HTTPException(403, "Other sites may not post here. Use this server's page.")
            # No form can send these types, and another site's script would need our consent.
            wanted = "application/octet-stream" if is_log else "application/json"
            if headers.get("content-type", "").split(";")[0].strip().lower() != wanted:
                raise HTTPException(415, f"Send the body with `Content-Type: {wanted}`.")
        if int(headers.get("content-length", 0)) > most_bytes:
            raise _too_large(most_bytes)
        if self._requests > _MOST_REQUESTS or (is_log and self._logs > _MOST_LOGS):
            raise busy()


def _is_cross_site(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    try:
        return "origin" in headers and urlsplit(headers["origin"]).netloc != headers["host"]
    except ValueError:
        return True


async def _with_body_read(receive: Receive, most_bytes: int) -> Receive:
    """Counts what arrives, since a chunked request declares no length."""
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HTTPException(400, "The request was cut short. Send it again.")
                body += message.get("body", b"")
                if len(body) > most_bytes:
                    raise _too_large(most_bytes)
                more = message.get("more_body", False)
    except TimeoutError:
        raise HTTPException(408, "The request took too long to arrive. Send it again.") from None
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _too_large(most_bytes: int) -> HTTPException:
    size = f"{most_bytes / 1e6:.0f} MB"
    return HTTPException(413, f"The request is over {size}. Send only the part around the error.")


def _logged(error: BaseException) -> HTTPException:
    if isinstance(error, RagError):
        log.error("%s", error)
    else:
        # Without its message, which may quote the paste.
        frames = traceback.extract_tb(error.__traceback__)[-4:]
        where = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)
        log.error("Unexpected %s at %s. Please report it.", type(error).__name__, where)
    return HTTPException(500, "The server failed. Its log says why.")
