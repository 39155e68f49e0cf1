"""Sessions that end, on either side, and credentials that a server refuses."""

import asyncio
import subprocess

import pytest
from mcp.shared.exceptions import MCPError

from guardrails.cli import main
from support.mcp_proxy import FAULTY, PROXY, connected, listening, over_stdio

BUDGET = """
name: shop
state: {spent: {type: sum, from: {tool: refund, value: args.amount}}}
rules: [{id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny}]
"""


@pytest.fixture(scope="module")
def url():
    with listening(*FAULTY, "http") as url:
        yield url


def test_an_expired_session_is_renewed_and_each_call_runs_and_counts_once(write, url):
    proxy = over_stdio("--policy", write(BUDGET), "--url", url, "--header", "X-Shop-Key: open")
    with connected(proxy, mode="legacy") as client:

        async def together():
            return await asyncio.gather(*(client.client.call_tool("refund", {"amount": 10}) for _ in range(5)))

        for _ in range(2):
            client.text("forget_sessions")
            assert [result.is_error for result in client.portal.call(together)] == [False] * 5
        assert client.call_tool("refund", {"amount": 1}).is_error
        assert client.history() == ["refund 10"] * 10


def test_refused_credentials_are_explained(write, url, capsys):
    proxy = over_stdio("--policy", write(BUDGET), "--url", url, "--header", "X-Shop-Key: hidden")
    with connected(proxy, mode="2026-07-28") as client, pytest.raises(MCPError) as failure:
        client.list_tools()
    assert "answered HTTP 401 Unauthorized; it needs credentials" in str(failure.value)
    assert "hidden" not in str(failure.value)
    assert main(["check", str(write(BUDGET)), "--tools", f"mcp:{url}"]) == 2
    assert "HTTP 401" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("policy", "options", "warns"),
    [
        (BUDGET, [], True),
        (BUDGET, ["--session", "shop"], False),
        (BUDGET.replace("sum,", "sum, per: \"'all'\","), [], False),
    ],
    ids=["per session", "fixed session", "shared"],
)
def test_a_connection_that_resets_a_limit_says_so(write, policy, options, warns):
    command = [*PROXY, "--policy", write(policy), *options, "--", *FAULTY]
    said = subprocess.run(command, input="", capture_output=True, text=True, timeout=60).stderr
    assert ("nothing counted in state.spent" in said) == ("--session NAME" in said) == warns
