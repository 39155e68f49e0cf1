"""One client's HTTP/1.1 connection. Uvicorn accepts it, and httptools parses it.

This replaces uvicorn's own protocol, which costs more for each request than a decision does, buffers pipelined requests
without limit, and waits for a slow client for ever.
"""

import asyncio
import logging
import time
from collections import deque
from http import HTTPStatus
from typing import Any

import httptools

from guardrails.server.app import Application, Reply, refusal
from guardrails.server.messages import HttpError
from guardrails.server.request import Request

MAX_CONNECTIONS = 2_000
MAX_HEADER_BYTES = 64 * 1024
MAX_HEADERS = 200
REQUEST_SECONDS = 10
RESPONSE_SECONDS = 60
IDLE_SECONDS = 75
"""Longer than the 60 seconds for which load balancers commonly reuse a connection."""

_PARSED_AT_ONCE = 16 * 1024
_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus}


class Connection(asyncio.Protocol):
    """One task answers the requests in order. It parses input only when it needs more, which bounds the buffers."""

    def __init__(self, config: Any, server_state: Any, **_: Any) -> None:
        self._app: Application = config.loaded_app
        self._server = server_state
        self._loop = asyncio.get_running_loop()
        self._parser = self._new_parser()
        self._unparsed = b""
        self._header_bytes = 0
        self._is_receiving = False
        self._requests: deque[Request] = deque()
        """Those whose headers have arrived, and that have not been answered."""
        self._waiter: asyncio.Future[None] | None = None
        """Set while the task waits for the client."""
        self._waited_seconds = 0
        self._last_answer = time.monotonic()
        self._is_new = True
        self._is_reading = self._is_writing = self._stays_open = True

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self.scheme = "https" if transport.get_extra_info("sslcontext") else "http"
        self._timer = self._loop.call_later(1, self._tick)
        self._server.connections.add(self)
        task = self._loop.create_task(self._serve())
        task.add_done_callback(self._server.tasks.discard)
        self._server.tasks.add(task)
        # A client that has gone still counts while its request is being worked on.
        if max(len(self._server.connections), len(self._server.tasks)) > MAX_CONNECTIONS:
            # Refusing the newest would let idle connections lock every other client out.
            waiting = (each for each in self._server.connections if each._waiter is not None)
            oldest = min(waiting, key=lambda each: each._last_answer, default=self)
            self._server.connections.discard(oldest)
            oldest._refuse(503, f"more than {MAX_CONNECTIONS:,} connections are open")

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        self._timer.cancel()
        self._wake()

    def data_received(self, data: bytes) -> None:
        self._unparsed += data
        if len(self._unparsed) > _PARSED_AT_ONCE and self._is_reading:
            self._is_reading = False
            self._transport.pause_reading()
        self._wake()

    def pause_writing(self) -> None:
        self._is_writing = False

    def resume_writing(self) -> None:
        self._is_writing = True
        self._wake()

    def shutdown(self) -> None:
        """Called by uvicorn. A request that has begun is answered first."""
        self._stays_open = False
        if not (self._is_receiving or self._requests or self._unparsed):
            self._transport.close()

    async def _serve(self) -> None:
        try:
            while not self._transport.is_closing():
                while not self._requests:
                    await self.read()
                request = self._requests[0]
                try:
                    reply = await self._app.respond(request)
                    # The other ready requests are decided first, while the guard's code is in the processor's caches.
                    await asyncio.sleep(0)
                    self._send(reply, request)
                    del reply  # or an idle connection would hold it
                    self._waited_seconds = 0
                    while not self._is_writing:
                        await self._wait()
                finally:
                    request.release()
                # A client that is still sending a refused body would miss the refusal if the connection closed now.
                while not (request.is_complete or request.expects_continue):
                    await self.read()
                    request.body.clear()
                self._requests.popleft()
                self._is_new, self._last_answer = False, time.monotonic()
                if not (self._stays_open and request.keeps_alive and request.is_complete):
                    break
        except HttpError as error:
            self._refuse(error.status, str(error))
        except Exception:
            logging.getLogger("uvicorn.error").exception("a request failed")
            self._refuse(500, "the service failed; its standard error has the cause")
        finally:
            self._transport.close()

    async def read(self) -> None:
        """Parse some more input, waiting for it if need be. Raises `HttpError`."""
        while not self._unparsed:
            if not self._is_reading:
                self._is_reading = True
                self._transport.resume_reading()
            await self._wait()
        size = min(_PARSED_AT_ONCE, MAX_HEADER_BYTES - self._header_bytes)
        data, self._unparsed = self._unparsed[:size], self._unparsed[size:]
        self._header_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            raise self._refuse(400, "the request is not valid HTTP/1.1") from None
        if self._header_bytes >= MAX_HEADER_BYTES:
            raise self._refuse(431, f"the headers are larger than {MAX_HEADER_BYTES >> 10} KiB")

    def ask_for_body(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(_STATUS_LINES[100] + b"\r\n")

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 by default. httptools then skips the body, so parse it all without the offer."""
        request = self._requests.pop()
        if request.headers.pop(b"upgrade", None) is None:
            raise self._refuse(405, "this service is not a proxy")
        head = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url), *map(b": ".join, request.headers.items())]
        self._parser, self._unparsed = self._new_parser(), b"\r\n".join([*head, b"", rest]) + self._unparsed

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # that data is ignored
        return parser

    def on_message_begin(self) -> None:
        self._latest = Request(self, self._app.service)
        self._is_receiving, self._waited_seconds = True, 0

    def on_url(self, url: bytes) -> None:
        self._latest.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        request = self._latest
        if len(request.headers) >= MAX_HEADERS:
            raise self._refuse(431, f"there are more than {MAX_HEADERS} headers")
        if not request.method:  # later ones are a chunked body's trailers
            request.headers[name.lower()] = value.rstrip(b" \t")

    def on_headers_complete(self) -> None:
        request, parser = self._latest, self._parser
        request.method = parser.get_method().decode()
        request.keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        request.expects_continue = request.headers.get(b"expect", b"").lower() == b"100-continue"
        self._requests.append(request)
        self._header_bytes = 0

    def on_body(self, body: bytes) -> None:
        self._latest.body += body
        self._header_bytes = 0

    def on_message_complete(self) -> None:
        self._latest.is_complete, self._is_receiving, self._header_bytes = True, False, 0

    def _wait(self) -> "asyncio.Future[None]":
        if self._transport.is_closing():
            raise HttpError(400, "the connection is closed")
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(None)

    def _tick(self) -> None:
        """Count the seconds spent waiting for the client. This is cheaper than a timer for each request."""
        self._timer = self._loop.call_later(1, self._tick)
        is_sending = self._transport.is_closing() or not self._is_writing
        self._waited_seconds += is_sending or self._waiter is not None
        if is_sending:
            if self._waited_seconds > RESPONSE_SECONDS:
                self._transport.abort()
        elif self._is_receiving or self._is_new:
            if self._waited_seconds > REQUEST_SECONDS:
                self._refuse(408, f"the request did not arrive within {REQUEST_SECONDS} seconds")
        elif self._waited_seconds > IDLE_SECONDS:
            self._transport.close()

    def _refuse(self, status: int, message: str) -> HttpError:
        """Close the connection, saying why unless the client has stopped reading."""
        error = HttpError(status, message)
        if self._is_writing:
            self._send(refusal(error))
            self._transport.close()
        else:
            self._transport.abort()
        return error

    def _send(self, reply: Reply, request: Request | None = None) -> None:
        status, headers, body = reply
        for name, value in self._server.default_headers:  # the date
            headers += b"%b: %b\r\n" % (name, value)
        if not (request and request.keeps_alive and self._stays_open):
            headers += b"connection: close\r\n"
        if request and request.method == "HEAD":
            body = b""
        if not self._transport.is_closing():
            self._transport.write(b"%b%b\r\n%b" % (_STATUS_LINES[status], headers, body))
