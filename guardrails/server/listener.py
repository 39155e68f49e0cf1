"""Running the application on uvicorn, with the limits on slow and oversized requests that uvicorn lacks."""

import socket
from asyncio import AbstractEventLoop
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from guardrails.errors import GuardrailsError
from guardrails.server.messages import to_json

MAX_HEADER_BYTES = 64 * 1024
REQUEST_SECONDS = 10
SHUTDOWN_SECONDS = 20
IDLE_SECONDS = 75
"""Longer than the 60 seconds for which load balancers commonly reuse a connection."""


class _JoinedWrites:
    """A transport that sends once the event loop's other ready requests have been handled.

    A response's head and body then go in one packet, where uvicorn would send two, and the network's work does not
    evict the guard's code from the processor's caches between one decision and the next.
    """

    def __init__(self, transport: Any, loop: AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._held = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._send)
        self._held += data

    def close(self) -> None:
        self._send()
        self._transport.close()

    def _send(self) -> None:
        held, self._held = self._held, b""
        if not self.is_closing():
            self._transport.write(held)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class LimitedProtocol(HttpToolsProtocol):
    """One timer for each connection counts the seconds, which is cheaper than a timer for each request."""

    _waited: int | None = 0
    """The seconds spent on receiving this request; `None` between requests."""
    _idle = 0
    _header_bytes: int | None = 0
    """`None` while a body is being received."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = cast(Any, _JoinedWrites(transport, self.loop))
        self._timer = self.loop.call_later(1, self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._waited is None:
            self._waited = 0
        if len(data) > MAX_HEADER_BYTES:
            for start in range(0, len(data), MAX_HEADER_BYTES):
                if not self.transport.is_closing():
                    self.data_received(data[start : start + MAX_HEADER_BYTES])
            return
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) >= MAX_HEADER_BYTES:
            self._refuse(431, f"the headers are larger than {MAX_HEADER_BYTES >> 10} KiB")

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._waited, self._header_bytes = None, 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._idle = 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def _tick(self) -> None:
        self._timer = self.loop.call_later(1, self._tick)
        if self._waited is None and self.cycle is not None and self.cycle.response_complete:
            self._idle += 1
            if self._idle > IDLE_SECONDS:
                self.transport.close()
        if self._waited is not None:
            self._waited += 1
            if self._waited >= REQUEST_SECONDS:
                self._refuse(408, f"the request did not arrive within {REQUEST_SECONDS} seconds")

    def _refuse(self, status: int, message: str) -> None:
        if not self.transport.is_closing():
            body = to_json({"error": message})
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: application/json\r\n"
            self.transport.write(f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body)
            self.transport.close()


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise GuardrailsError(f"cannot listen on {host}, port {port}: {error}") from None


def configure(make_app: Callable[[], Any], **options: Any) -> uvicorn.Config:
    """With several `workers`, each calls `make_app`, which must be picklable."""
    return uvicorn.Config(
        make_app,
        factory=True,
        http=LimitedProtocol,
        ws="none",
        lifespan="on",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
        **options,
    )


def serve(config: uvicorn.Config, listening: socket.socket) -> None:
    """Until SIGINT or SIGTERM. Requests that have begun are finished first."""
    if config.workers > 1:
        Multiprocess(config, sockets=[listening]).run()
    else:
        uvicorn.Server(config).run([listening])
