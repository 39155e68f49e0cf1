"""The proxy, served over stdio or HTTP."""

import os
import signal
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import Outbound
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.message import SessionMessage
from mcp.types import INVALID_REQUEST, ErrorData, JSONRPCError
from pydantic import ValidationError

from guardrails import Guard
from guardrails.host import Approver, GuardBinding

from .guarded_relay import GuardedRelay
from .message_limit import STDIO_ENCODING, TOO_LARGE, unreadable_message
from .relay import Relay
from .target import Target

__all__ = ["Proxy", "Target"]


class Proxy:
    """With no `session`, each client gets one of its own, and `on_session` is told its id."""

    def __init__(
        self,
        guard: Guard,
        target: Target,
        *,
        context: Mapping[str, Any] | None = None,
        session: Any = None,
        on_session: Callable[[str], None] | None = None,
        approver: Approver | None = None,
    ) -> None:
        self._binding = GuardBinding(guard, context, approver)
        self._target = target
        self._session = session
        self._on_session = on_session

    def relay(self, client: Outbound | None) -> Relay:
        """For one client, or with `None` for all those that cannot be told apart, which get no session."""
        own = None if client is None else f"mcp-{os.urandom(8).hex()}"
        if own and self._on_session and not self._session:
            self._on_session(own)
        return GuardedRelay(self._target, client, self._binding, self._session or own)

    def must_tell_clients_apart(self) -> bool:
        return not self._session and self._binding.reads_session

    async def serve(self, incoming: Any, outgoing: Any) -> None:
        """Serve one client over a pair of the SDK's message streams, until it leaves."""
        client: JSONRPCDispatcher[Any] = JSONRPCDispatcher(
            incoming, outgoing, on_stream_exception=partial(_refuse_bad_line, outgoing)
        )
        relay = self.relay(client)
        async with anyio.create_task_group() as tasks:
            await tasks.start(relay.run)
            await client.run(relay.on_request, relay.on_notify)
            relay.close()

    def serve_stdio(self) -> None:
        anyio.run(self._serve_stdio)

    async def _serve_stdio(self) -> None:
        stdin = await anyio.open_file(0, encoding=STDIO_ENCODING, errors="replace", closefd=False)
        async with stdio_server(stdin) as streams:
            async with anyio.create_task_group() as tasks:
                stopped_by: list[int] = []
                if os.name == "posix":
                    tasks.start_soon(_cancel_on_signal, tasks.cancel_scope, stopped_by)
                await self.serve(*streams)
                tasks.cancel_scope.cancel()
            if stopped_by:
                os._exit(128 + stopped_by[0])  # the thread that reads stdin cannot be interrupted

    def serve_http(self, port: int, on_listening: Callable[[str], None]) -> None:
        """Serve on loopback until interrupted. Port 0 takes any free one."""
        from .http_server import serve

        anyio.run(serve, self.relay, self.must_tell_clients_apart, port, on_listening)


async def _refuse_bad_line(outgoing: Any, error: Exception) -> None:
    """The SDK answers neither a batch nor a request that was cut for its size, so the client would wait for ever."""
    batch = error.errors()[0]["input"] if isinstance(error, ValidationError) else None
    if isinstance(batch, list):
        given = [each.get("id") for each in batch if isinstance(each, dict) and "method" in each]
        ids: list[Any] = [each for each in given if type(each) in (int, str)] if given else [None]
        message = "batches are not supported; send each request by itself"
    elif (found := unreadable_message(error, is_request=True)) and found[1] == TOO_LARGE:
        ids, message = [found[0]], f"the request {found[1]}"
    else:
        return
    why = ErrorData(code=INVALID_REQUEST, message=message)
    for request_id in ids:
        await outgoing.send(SessionMessage(JSONRPCError(jsonrpc="2.0", id=request_id, error=why)))


async def _cancel_on_signal(scope: anyio.CancelScope, stopped_by: list[int]) -> None:
    """The server runs in a process group of its own, so it would outlive a proxy that simply died."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        stopped_by.append(await anext(signals))
    scope.cancel()
