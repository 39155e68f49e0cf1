"""A proxy that guards any MCP server. The SDK is imported only when it is needed."""

import shlex
from typing import Any

from guardrails.host import require

from .errors import ServerError

__all__ = ["ServerError", "list_tools"]

LISTING_TIMEOUT = 60.0


def list_tools(command_or_url: str) -> list[dict[str, Any]]:
    """Every tool of a server, as the protocol describes it. A command is split as a shell would, but not run by one."""
    require("mcp", extra="mcp")
    from .target import Target, is_url

    try:
        address = command_or_url if is_url(command_or_url) else shlex.split(command_or_url)
    except ValueError as error:
        raise ServerError(f"cannot read the server's command: {str(error).lower()}") from None
    return Target(address, timeout=LISTING_TIMEOUT).list_tools()
