"""Passing messages between a client and one connection to the server. They agree on a version between themselves."""

import math
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp.shared.dispatcher import CallOptions, Outbound
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types import CONNECTION_CLOSED, INTERNAL_ERROR, METHOD_NOT_FOUND, RequestId

from . import wire
from .errors import ServerError
from .message_limit import unreadable_message
from .target import SESSION_HEADER, HttpStatusError, Target, describe
from .wire import Json


class ClientRequest(Outbound, Protocol):
    """The channel to the client that belongs to one of its open requests."""

    @property
    def request_id(self) -> RequestId | None: ...

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None: ...


@dataclass
class _PendingRequest:
    caller: ClientRequest | None
    """`None` for a request of our own."""
    timeout: float
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    failure: str = ""
    """Why `scope` was cancelled, if not for the timeout."""


class Relay:
    """`client` is the channel for messages that belong to no request. Stateless HTTP has none."""

    def __init__(self, target: Target, client: Outbound | None) -> None:
        self._target = target
        self._client = client
        self._server: JSONRPCDispatcher[Any] | None = None
        self._pending: dict[RequestId, _PendingRequest] = {}
        self._ids = count(1)
        self._version: str | None = None
        self._lifetime = anyio.CancelScope()
        self._awaited_of_client = 0
        self._tasks: TaskGroup
        self._why_gone = "has stopped"
        self._setup: dict[tuple[str, str], Json] = {}
        """By method and URI: the requests to repeat if the server ends its session, `initialize` first."""
        self._reopenings = 0
        self._reopening = anyio.Lock()

    @property
    def is_connected(self) -> bool:
        return self._server is not None

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Hold the connection until `close`, or until the server ends it. Then each request says why it fails."""
        started = False
        try:
            with self._lifetime:
                async with self._target.connect() as streams, anyio.create_task_group() as self._tasks:
                    server: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams, on_stream_exception=self._on_bad_line)
                    await self._tasks.start(self._listen, server)
                    self._server, started = server, True
                    task_status.started()
        except Exception as error:
            self._why_gone = f"{'has failed' if started else 'could not be started'} ({describe(error)})"
        finally:
            self._server = None
        if not started:
            task_status.started()

    async def _listen(self, server: JSONRPCDispatcher[Any], *, task_status: TaskStatus[None]) -> None:
        await server.run(
            self._on_server_request, self._on_server_notify, self._on_server_notification, task_status=task_status
        )
        self._server = None
        self._tasks.cancel_scope.cancel()

    def close(self) -> None:
        self._lifetime.cancel()

    async def on_request(self, caller: ClientRequest, method: str, params: Mapping[str, Any] | None) -> Json:
        if method not in wire.REQUESTS:
            raise MCPError(METHOD_NOT_FOUND, f"the guard does not pass on `{method[:100]}`, since it cannot judge it")
        try:
            return await self._answer(caller, method, dict(params or {}))
        except ServerError as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None

    async def _answer(self, caller: ClientRequest, method: str, params: Json) -> Json:
        result = await self.send(method, params, caller)
        if method == "initialize":
            self._version = str(result.get("protocolVersion"))
        if method in ("initialize", "logging/setLevel", "resources/subscribe"):
            self._setup[method, str(params.get("uri"))] = params
        elif method == "resources/unsubscribe":
            self._setup.pop(("resources/subscribe", str(params.get("uri"))), None)
        return wire.with_served_capabilities(result) if method in wire.OPENINGS else result

    async def on_notify(self, _caller: object, method: str, params: Mapping[str, Any] | None) -> None:
        # A cancellation is not among these: it interrupts `send`, which then tells the server under the server's id.
        if method in wire.NOTIFICATIONS and self._server is not None:
            await self._server.notify(method, params, {"headers": dict(wire.http_headers(method, {}, self._version))})

    async def send(
        self, method: str, params: Json, caller: ClientRequest | None = None, headers: Mapping[str, str] | None = None
    ) -> Json:
        """Raises `MCPError` for the server's own error, and `ServerError` if it gives no answer."""
        async with self._reopening if self._reopening.locked() else nullcontext():
            reopenings = self._reopenings
        try:
            return await self._send(method, params, caller, headers)
        except SessionNotFoundError:
            async with self._reopening:
                if reopenings == self._reopenings:  # or else another request has done it
                    await self._reopen()
        # The server did not act on the first request, so a tool still runs only once.
        return await self._send(method, params, caller, headers)

    async def _reopen(self) -> None:
        """Replace a session that the server has ended. The client's session, and so its limits, go on."""
        for (method, _), params in list(self._setup.items()):
            if method != "initialize":
                with suppress(MCPError):
                    await self._send(method, params)
            elif str((await self._send(method, params)).get("protocolVersion")) == self._version:
                await self.on_notify(None, "notifications/initialized", None)
            else:
                raise self._failure("now speaks another version of the protocol; connect again")
        self._reopenings += 1
        self._on_server_notification(wire.TOOLS_CHANGED, None)

    async def _send(
        self, method: str, params: Json, caller: ClientRequest | None = None, headers: Mapping[str, str] | None = None
    ) -> Json:
        server = self._connection()
        request_id = next(self._ids)
        pending = _PendingRequest(caller, math.inf if method == wire.LISTEN else self._target.timeout)
        options: CallOptions = {"request_id": request_id, "cancel_on_abandon": method not in wire.OPENINGS}
        if self._target.is_remote:
            options["headers"] = {**wire.http_headers(method, params, self._version), **(headers or {})}
            options["headers"] |= {SESSION_HEADER: ""} if method == "initialize" else {}
        if caller is not None and "progressToken" in wire.part(params, "_meta"):

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                self._renew(pending)
                await caller.progress(progress, total, message)

            options["on_progress"] = on_progress
        self._pending[request_id] = pending
        self._renew(pending)
        try:
            with pending.scope:
                result = await server.send_raw_request(method, wire.for_server(params), options)
                return _readdressed(result, caller) if method == wire.LISTEN and caller else result
        except MCPError as error:
            # Servers use this code for errors of their own too, which are plain `MCPError`s.
            if error.code != CONNECTION_CLOSED or type(error) is MCPError:
                raise
            if isinstance(error.__cause__, HttpStatusError):
                raise self._failure(str(error.__cause__)) from None
            lost = f"could not be reached ({error})" if self._target.is_remote else "stopped before it answered"
            raise self._failure(lost) from None
        finally:
            del self._pending[request_id]
        raise self._failure(pending.failure or f"did not answer `{method}` within {self._target.timeout:g} s")

    async def _on_bad_line(self, error: Exception) -> None:
        """The SDK drops a line that it cannot parse, and the request would wait until its timeout."""
        if (found := unreadable_message(error, is_request=False)) and (pending := self._pending.get(found[0])):
            pending.failure = f"sent an answer that {found[1]}"
            pending.scope.cancel()

    def _connection(self) -> JSONRPCDispatcher[Any]:
        if self._server is None:
            raise self._failure(self._why_gone)
        return self._server

    def _failure(self, what: str) -> ServerError:
        return ServerError(f"the MCP server `{self._target.name}` {what}")

    def _renew(self, pending: _PendingRequest) -> None:
        """Restart a request's timeout. It is suspended while the server is waiting for the client."""
        pending.scope.deadline = math.inf if self._awaited_of_client else anyio.current_time() + pending.timeout

    def _callers(self) -> list[ClientRequest]:
        return [each.caller for each in self._pending.values() if each.caller and each.timeout < math.inf]

    async def _on_server_request(self, _server: object, method: str, params: Mapping[str, Any] | None) -> Json:
        if method == "ping":
            return {}
        if self._client is None:
            raise MCPError(METHOD_NOT_FOUND, "a stateless client takes no requests")
        # Over HTTP a client need not listen between its requests, so an open request's channel is preferred.
        callers = self._callers()
        self._await_client(+1)
        try:
            return await (callers[-1] if callers else self._client).send_raw_request(method, params)
        finally:
            self._await_client(-1)

    def _await_client(self, change: int) -> None:
        self._awaited_of_client += change
        for pending in self._pending.values():
            self._renew(pending)

    def _on_server_notification(self, method: str, params: Mapping[str, Any] | None) -> bool:
        """Sees each of the server's notifications before any later message. True if it has been dealt with."""
        return method in ("notifications/progress", "notifications/cancelled")

    async def _on_server_notify(self, _server: object, method: str, params: Mapping[str, Any] | None) -> None:
        subscription = wire.part(params, "_meta").get(SUBSCRIPTION_ID_META_KEY)
        if subscription is not None:
            pending = self._pending.get(subscription)
            if pending and pending.caller:
                await pending.caller.notify(method, _readdressed(dict(params or {}), pending.caller))
        elif self._client is not None:
            await self._client.notify(method, params)
        elif len(callers := self._callers()) == 1:  # with several, the notification's client is unknown
            await callers[0].notify(method, params)


def _readdressed(message: Json, caller: ClientRequest) -> Json:
    """A subscription goes by the id of the request that opened it, which differs on the two sides."""
    return message | {"_meta": wire.part(message, "_meta") | {SUBSCRIPTION_ID_META_KEY: caller.request_id}}
