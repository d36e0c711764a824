"""Listens, loads, and serves until interrupted."""

import errno
import gc
import socket
from collections.abc import Callable

import uvicorn

from rag.core.settings import Settings
from rag.errors import RagError, first_line
from rag.fronts.live import LiveAssistant
from rag.fronts.web.access import ServerAccess
from rag.fronts.web.app import create_app
from rag.fronts.web.connection import Connection
from rag.fronts.web.service import SEARCH_WORKERS
from rag.fronts.web.workers import WorkerPool

_SECONDS_TO_FINISH = 5


def run(
    settings: Settings, host: str, port: int, access: ServerAccess, on_ready: Callable[[str], None]
) -> None:
    # First, so that a port in use is reported before the models load.
    with listen(host, port) as listener:
        live = WorkerPool(settings, SEARCH_WORKERS)
        server = server_for(live, access)
        # Short commands put collecting off; a server must not.
        gc.set_threshold(2000)
        name = f"[{host}]" if ":" in host else host
        on_ready(f"http://{name}:{listener.getsockname()[1]}")
        server.run([listener])


def server_for(live: LiveAssistant, access: ServerAccess) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(live, access),
        http=Connection,
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise RagError(f"Port {port} is in use. Choose another with --port.") from error
        cause = first_line(error).partition(" (while")[0]
        raise RagError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Check --host and --port."
        ) from error
    # asyncio leaves this off for a socket that it is handed, and replies would wait for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
