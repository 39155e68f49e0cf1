"""Every use of the MCP SDK's private names. Only the HTTP server needs them."""

from types import SimpleNamespace
from typing import Any

from mcp.server.session import ServerSession

from guardrails.host import HostCheck

_HOST = HostCheck({"mcp": "2.4.1"})


def channels_of(session: ServerSession) -> tuple[Any, Any]:
    """The connection and the request's channel. The public session sends only the message types that it knows."""
    return session._connection, session._request_outbound


def check_sdk() -> None:
    """Raises `UnsupportedHostError` unless a session gives back the channels that it was made with."""
    connection: Any = SimpleNamespace(protocol_version="")
    request: Any = object()
    with _HOST.importing():
        if channels_of(ServerSession(request, connection)) != (connection, request):
            raise _HOST.unsupported("a session does not hold its channels")
