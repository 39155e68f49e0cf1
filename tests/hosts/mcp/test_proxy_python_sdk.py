"""The proxy in front of a server written with the Python SDK, which parses JSON in strings."""

import sys

from support.mcp_proxy import connected, over_stdio

SERVER = """
    from typing import Any
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("hosts")

    @server.tool()
    def restart(hosts: str | list[str] = "", ports: list[int] = [], extra: Any = 0, note: str | None = None) -> str:
        return repr([hosts, ports, extra, note])

    server.run()
"""
POLICY = """rules: [{id: prod, when: '"prod" in strings([args.hosts, args.extra])', effect: deny}]"""


def test_json_in_a_string_is_judged_as_what_the_tool_would_get(write):
    with connected(over_stdio("--policy", write(POLICY), "--", sys.executable, write(SERVER, "server.py"))) as client:
        assert "refused" in client.text("restart", hosts='["prod"]')
        assert "refused" in client.text("restart", extra='{"host": "prod"}')
        assert client.text("restart", hosts="[a", ports="[80]", note="[1]") == "['[a', [80], 0, '[1]']"
