"""The parts of the protocol that the proxy must understand, in both of its generations.

Up to 2025-11-25 a connection opens with a handshake. From 2026-07-28 it is stateless: each request carries the version
and the client's capabilities in `_meta`.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    encode_header_value,
)
from mcp.types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY

Json: TypeAlias = dict[str, Any]

LISTEN = "subscriptions/listen"
TOOLS_CHANGED = "notifications/tools/list_changed"
OPENINGS = ("initialize", "server/discover")
# Anything else, such as `tasks/result` or a server's own method, might run a tool or fetch its result unjudged.
REQUESTS = frozenset(
    {
        *OPENINGS,
        LISTEN,
        "completion/complete",
        "logging/setLevel",
        "ping",
        "prompts/get",
        "prompts/list",
        "resources/list",
        "resources/read",
        "resources/subscribe",
        "resources/templates/list",
        "resources/unsubscribe",
        "tools/call",
        "tools/list",
    }
)
NOTIFICATIONS = frozenset({"notifications/initialized", "notifications/progress", "notifications/roots/list_changed"})
_EXTENSIONS = ("io.modelcontextprotocol/ui",)  # it needs only resources and ordinary calls
_ENVELOPE = (PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY)


def part(value: Any, key: str) -> Json:
    """The object under `key`, or an empty one."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def is_stateless(params: Json) -> bool:
    return PROTOCOL_VERSION_META_KEY in part(params, "_meta")


def envelope(params: Json) -> Json:
    """The parameters for a request of our own, in the generation of the client's."""
    meta = part(params, "_meta")
    return {"_meta": {key: meta[key] for key in _ENVELOPE if key in meta}} if is_stateless(params) else {}


def with_served_capabilities(holder: Json, key: str = "capabilities") -> Json:
    """Neither side is told of features that the proxy does not pass on."""
    capabilities = part(holder, key)
    if "tasks" not in capabilities and "extensions" not in capabilities:
        return holder
    served = {name: value for name, value in capabilities.items() if name not in ("tasks", "extensions")}
    if extensions := {name: value for name, value in part(capabilities, "extensions").items() if name in _EXTENSIONS}:
        served["extensions"] = extensions
    return holder | {key: served}


def for_server(params: Json) -> Json:
    meta = part(params, "_meta")
    served = with_served_capabilities(meta, CLIENT_CAPABILITIES_META_KEY)
    return with_served_capabilities(params if served is meta else params | {"_meta": served})


def http_headers(method: str, params: Json, negotiated: str | None) -> Mapping[str, str]:
    if not is_stateless(params):
        return {MCP_PROTOCOL_VERSION_HEADER: negotiated} if negotiated and method != "initialize" else {}
    headers = {MCP_PROTOCOL_VERSION_HEADER: str(params["_meta"][PROTOCOL_VERSION_META_KEY]), MCP_METHOD_HEADER: method}
    if isinstance(name := params.get(NAME_BEARING_METHODS.get(method, "")), str):
        headers[MCP_NAME_HEADER] = encode_header_value(name)
    return headers
