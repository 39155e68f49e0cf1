"""Streamable HTTP, on this machine only."""

import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
import uvicorn
from anyio.abc import TaskGroup
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.dispatcher import Outbound
from mcp.shared.exceptions import MCPError
from mcp.types import INVALID_REQUEST, UNSUPPORTED_PROTOCOL_VERSION
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from guardrails import GuardrailsError

from ._compat import channels_of, check_sdk
from .message_limit import MAX_MESSAGE_BYTES
from .relay import Relay

HOST = "127.0.0.1"
MAX_SESSIONS = 100
"""Each may hold a process."""
SESSION_IDLE_SECONDS = 24 * 60 * 60
"""Long, since a client that has to reconnect starts with empty per-session state."""
_SHUTDOWN_SECONDS = 1
NewRelay = Callable[[Outbound | None], Relay]


class SessionRouter:
    """Middleware that answers everything itself, by handing each message to its client's relay."""

    def __init__(self, new_relay: NewRelay, needs_sessions: Callable[[], bool]) -> None:
        self._new_relay = new_relay
        self._needs_sessions = needs_sessions
        self._shared: Relay | None = None
        self._opening = anyio.Lock()
        self._tasks: TaskGroup

    @asynccontextmanager
    async def lifespan(self, _server: object) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        connection, caller = channels_of(ctx.session)
        if connection.session_id is None:
            relay = await self._stateless(ctx.protocol_version)
        elif "relay" in connection.state:
            relay = connection.state["relay"]
        elif ctx.method == "initialize":
            relay = connection.state["relay"] = self._new_relay(connection.outbound)
            connection.exit_stack.callback(relay.close)
            await self._tasks.start(relay.run)
        else:
            raise MCPError(INVALID_REQUEST, "a session starts with `initialize`")
        if ctx.request_id is None:
            await relay.on_notify(caller, ctx.method, ctx.params)
            return None
        return await relay.on_request(caller, ctx.method, ctx.params)

    async def _stateless(self, version: str) -> Relay:
        if self._needs_sessions():
            # On this error a client that speaks both generations falls back to the handshake.
            raise MCPError(
                UNSUPPORTED_PROTOCOL_VERSION,
                "the policy needs a session for each client, which stateless HTTP lacks; "
                "connect with `initialize`, or start the proxy with `--session NAME`",
                {"supported": list(HANDSHAKE_PROTOCOL_VERSIONS), "requested": version},
            )
        async with self._opening:
            if self._shared is None or not self._shared.is_connected:
                self._shared = self._new_relay(None)
                with anyio.CancelScope(shield=True):
                    await self._tasks.start(self._shared.run)
            return self._shared


async def serve(
    new_relay: NewRelay, needs_sessions: Callable[[], bool], port: int, on_listening: Callable[[str], None]
) -> None:
    check_sdk()
    router = SessionRouter(new_relay, needs_sessions)
    server = Server("guardrails", lifespan=router.lifespan)
    server.middleware[:] = [router]
    # Given a loopback host, the SDK refuses every other Host and Origin.
    app = server.streamable_http_app(
        host=HOST,
        max_request_body_size=MAX_MESSAGE_BYTES,
        max_sessions=MAX_SESSIONS,
        session_idle_timeout=SESSION_IDLE_SECONDS,
    )
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise GuardrailsError(f"cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}") from None
    with listener:
        # Accepted sockets inherit this; without it each small reply waits for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_listening(f"http://{HOST}:{listener.getsockname()[1]}/mcp")
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
        await uvicorn.Server(config).serve([listener])
