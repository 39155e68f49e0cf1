"""The MCP proxy between the SDK's own client and server, in each generation of the protocol."""

import asyncio
import json
import sys
from contextlib import ExitStack, asynccontextmanager

from guardrails.host.testing import SeenResult, ToolDriver


def _in_memory(serve):
    """A transport whose other end is `serve(incoming, outgoing)`."""
    import anyio
    from mcp.shared.memory import create_client_server_memory_streams

    @asynccontextmanager
    async def connect():
        async with create_client_server_memory_streams() as (near, far), anyio.create_task_group() as tasks:
            tasks.start_soon(serve, *far)
            yield near
            tasks.cancel_scope.cancel()

    return connect


class Handshake(ToolDriver):
    name = "mcp-handshake"
    mode = "legacy"
    features = ToolDriver.features | {"parallel", "sessions"}

    def __init__(self, guard, script):
        from anyio.from_thread import start_blocking_portal
        from mcp.server.mcpserver import MCPServer

        from guardrails.adapters.mcp.proxy import Proxy, Target

        super().__init__(guard, script)
        tools = MCPServer("shop", log_level="CRITICAL")
        for tool in script.tools:
            tools.add_tool(tool)
        server = tools._lowlevel_server
        target = Target([sys.executable])
        target.connect = _in_memory(lambda *streams: server.run(*streams, server.create_initialization_options()))
        self._proxy = Proxy(guard, target)
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._clients = {}

    def _client(self, session):
        from mcp import Client

        if session not in self._clients:
            ask = self._ask if self.script.approver else None
            client = Client(_in_memory(self._proxy.serve)(), mode=self.mode, elicitation_callback=ask)
            self._clients[session] = self._stack.enter_context(self._portal.wrap_async_context_manager(client))
        return self._clients[session]

    async def _ask(self, _context, params):
        from mcp.types import ElicitResult

        first, _reason, *lines = params.message.splitlines()
        args = {name.strip(): json.loads(value) for name, value in (line.split(" = ", 1) for line in lines)}
        approved = self.script.approver(first.split()[-1].rstrip("?"), args)
        return ElicitResult(action="accept", content={"approve": True}) if approved else ElicitResult(action="decline")

    def call_together(self, calls, *, session, user):
        client = self._client(session)

        async def call_all():
            return await asyncio.gather(*(client.call_tool(call.name, call.args) for call in calls))

        results = [[block.text for block in result.content] for result in self._portal.call(call_all)]
        return [SeenResult(SeenResult.of(text).value, *notice) for text, *notice in results]

    def close(self):
        self._stack.close()


class Stateless(Handshake):
    name = "mcp-stateless"
    mode = "auto"


DRIVERS = [Handshake, Stateless]
