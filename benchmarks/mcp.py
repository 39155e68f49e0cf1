"""A tool call through `guardrails mcp`, against the same proxy with no guard. Each part is a process of its own."""

import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

from benchmarks.harness import ROOT, duration, policy_file, table
from guardrails import Guard
from guardrails.adapters.mcp.proxy import Proxy, Target
from guardrails.adapters.mcp.relay import Relay

CALLS = 1500
SERVER = [sys.executable, "-m", "benchmarks.mcp", "server"]
RULE = "rules:\n- {id: big, tool: refund, when: args.amount > 100, effect: deny}\n"
POLICIES = {
    "a rule on the call": RULE,
    "that, and redaction of the result": RULE
    + """- {id: mask, hook: after_tool, effect: rewrite, set: {result: 'redact(result, ["secret", "card"])'}}""",
}


def serve():
    server = MCPServer("shop")

    @server.tool()
    def refund(order: str, amount: int) -> dict[str, str | int]:
        return {"order": order, "paid": amount}

    server.run()


class Unguarded(Proxy):
    def relay(self, client):
        return Relay(self._target, client)


async def median_times(commands, mode):
    """Alternate between the servers so that load affects all equally. The minimum would only measure scheduling."""
    async with AsyncExitStack() as stack:
        clients, times = {}, {name: [] for name in commands}
        for name, (program, *arguments) in commands.items():
            server = StdioServerParameters(command=program, args=arguments, cwd=ROOT)
            clients[name] = await stack.enter_async_context(Client(server, mode=mode))
        for _ in range(CALLS):
            for name, client in clients.items():
                start = time.perf_counter()
                result = await client.call_tool("refund", {"order": "A-1042", "amount": 50})
                times[name].append(time.perf_counter() - start)
                assert not result.is_error
    return {name: statistics.median(each) for name, each in times.items()}


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        commands = {"no proxy": SERVER, "no guard": [*SERVER[:-1], "unguarded"]}
        for number, (name, text) in enumerate(POLICIES.items()):
            policy = Path(folder, f"policy{number}.yaml")
            policy.write_text(text)
            options = ["--policy", str(policy), "--home", str(policy.with_suffix(""))]
            commands[name] = [sys.executable, "-m", "guardrails.cli", "mcp", *options, "--", *SERVER]
        for protocol, mode in (("handshake", "legacy"), ("stateless", "auto")):
            times = anyio.run(median_times, commands, mode)
            for name, each in times.items():
                target = "at most 1.10" if name in POLICIES else ""
                rows.append([protocol, name, duration(each), f"{each / times['no guard']:.2f}", target])
    table("MCP proxy, over stdio, with the log on", ["Protocol", "Guard", "Median call", "Ratio", "Target"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["server"]:
        serve()
    elif sys.argv[1:] == ["unguarded"]:
        never_asked = Guard.load(policy_file("rules: []"), audit=None, state="memory")
        Unguarded(never_asked, Target(SERVER)).serve_stdio()
    else:
        main()
