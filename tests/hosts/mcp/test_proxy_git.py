"""The proxy in front of the reference git server, on a scratch repository."""

import shlex
import subprocess
import sys

import pytest

from guardrails.adapters.mcp import ServerError, list_tools
from guardrails.audit.reading import decisions
from support.mcp_proxy import MODES, connected, over_stdio

GIT_SERVER = [sys.executable, "-m", "mcp_server_git"]
POLICY = """
    rules:
      - {id: no-reset, tool: git_reset, effect: deny}
      - {id: prefix, tool: git_create_branch, when: '!args.branch_name.startsWith("agent/")', effect: deny}
      - {id: short, tool: git_log, when: args.max_count > 1, effect: rewrite, set: {args.max_count: "1"}}
      - {id: mask, hook: after_tool, effect: rewrite, set: {result: 'redact(result, ["email"])'}}
"""


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_a_real_server_is_guarded_and_nothing_is_kept_in_its_folder(write, tmp_path, mode):
    def git(*arguments):
        identity = ["-c", "user.name=Ann", "-c", "user.email=ann@shop.org"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=repository, text=True)

    repository = write("write to bob@shop.org\n", "repository/README").parent
    for step in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-qm", "first"],
        ["commit", "--allow-empty", "-qm", "second"],
    ):
        git(*step)
    environment = {"GUARDRAILS_HOME": ".guardrails", "XDG_STATE_HOME": str(tmp_path / "state")}
    proxy = over_stdio("--policy", write(POLICY), "--", *GIT_SERVER, cwd=repository, **environment)
    with connected(proxy, mode=mode) as client:
        assert {"git_status", "git_reset"} & client.tools().keys() == {"git_status"}
        here = {"repo_path": str(repository)}
        assert client.call_tool("git_reset", here).is_error
        for branch in ("agent/fix", "release"):
            client.call_tool("git_create_branch", here | {"branch_name": branch})
        log = client.text("git_log", **here)
        readme = client.text("git_show", revision="HEAD:README", **here)
    assert git("branch", "--list", "agent/*", "release").split() == ["agent/fix"]
    assert ("second" in log, "first" in log, "`max_count` is now 1" in log) == (True, False, True)
    assert "write to" in readme
    assert "bob@shop.org" not in readme
    assert git("status", "--porcelain", "--ignored") == ""
    records = list(decisions(tmp_path / "state" / "guardrails" / "decisions.jsonl"))
    assert [each["effect"] for each in records if each["hook"] == "before_tool"][:4] == [
        "deny",
        "allow",
        "deny",
        "rewrite",
    ]


def test_a_servers_tools_can_be_listed_for_checking():
    tools = {tool["name"]: tool for tool in list_tools(shlex.join(GIT_SERVER))}
    assert tools["git_log"]["inputSchema"]["properties"]["max_count"]["type"] == "integer"


@pytest.mark.parametrize("command", ["", "'unclosed", "no-such-program", f"{sys.executable} -c pass"])
def test_a_command_that_is_no_server_gives_a_clear_error(command):
    with pytest.raises(ServerError, match=r"cannot|empty"):
        list_tools(command)
