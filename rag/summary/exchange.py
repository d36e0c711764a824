"""One HTTP request, bounded in time and size, that goes to the named address and no other."""

import ipaddress
import socket
import threading
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True)
class Limits:
    connect_seconds: float = 5
    # A server may load its model before the first byte.
    read_seconds: float = 90
    overall_seconds: float = 180
    reply_bytes: int = 2_000_000


class ReplyTooLong(Exception):
    pass


@contextmanager
def exchange(
    request: urllib.request.Request, limits: Limits
) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The status, and the body's lines as they come."""
    sockets: list[socket.socket] = []
    expired = threading.Event()

    def connected(connection: socket.socket) -> None:
        connection.settimeout(limits.read_seconds)
        sockets.append(connection)

    def hang_up() -> None:
        # No read times out on a server that sends a byte now and then.
        expired.set()
        for connection in sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    # Not build_opener, whose handlers follow redirects.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(_Handler(connected))
    if not _is_this_machine(urlsplit(request.full_url).hostname or ""):
        opener.add_handler(urllib.request.ProxyHandler())
    watchdog = threading.Timer(limits.overall_seconds, hang_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        with opener.open(request, timeout=limits.connect_seconds) as response:
            yield response.status, _lines(response, limits.reply_bytes)
    except Exception as error:
        if expired.is_set():
            raise TimeoutError from error
        raise
    finally:
        watchdog.cancel()


def _lines(response: HTTPResponse, room: int) -> Iterator[bytes]:
    while line := response.readline(room + 1):
        room -= len(line)
        if room < 0:
            raise ReplyTooLong
        yield line


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    # Servers print 0.0.0.0 as their address, and users paste it.
    return address.is_loopback or address.is_unspecified


class _Handler(urllib.request.AbstractHTTPHandler):
    """urllib has one time-out for connecting and reading; this hands over the socket between."""

    def __init__(self, connected: Callable[[socket.socket], None]) -> None:
        super().__init__()
        self._connected = connected

    def http_open(self, request: urllib.request.Request) -> HTTPResponse:
        kind: Any = HTTPSConnection if request.type == "https" else HTTPConnection
        connected = self._connected

        class Connection(kind):  # type: ignore[misc]
            def connect(self) -> None:
                super().connect()
                connected(self.sock)

        return self.do_open(Connection, self.do_request_(request))

    https_open = http_open
