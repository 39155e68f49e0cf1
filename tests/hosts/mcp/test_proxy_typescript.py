"""The proxy between the TypeScript SDK's client and the reference servers."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.mcp_proxy import PROXY
from support.npm_packages import installed

PACKAGES = ("sdk@1.32.3", "server-everything@2026.8.31", "server-filesystem@2026.8.31")
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
CITY = "{id: city, tool: get-structured-content, effect: rewrite, set: {args.location: \"'Chicago'\"}}"
NO_ECHO = "rules: [{id: quiet, tool: echo, effect: deny}]"
# The reference server listens on every interface, unless it is made not to.
LOOPBACK = """
const { Server } = require("node:net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, Number(port), "127.0.0.1", ...rest); };
"""


@pytest.fixture(scope="module")
def modules():
    return installed(*(f"@modelcontextprotocol/{each}" for each in PACKAGES)) / "node_modules"


@pytest.fixture
def server(modules):
    return lambda name, *words: ["node", modules / f"@modelcontextprotocol/server-{name}/dist/index.js", *words]


@pytest.fixture
def client(modules):
    @contextmanager
    def client(policy, *options):
        command = ["node", Path(__file__).with_name("typescript_client.cjs"), *PROXY, "--policy", policy, *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | {"NODE_PATH": str(modules)}, **pipes) as process:

            def ask(method, **params):
                print(json.dumps([method, params]), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield ask

    return client


def eventually(check):
    deadline = time.monotonic() + 30
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def echo(ask):
    return ask("callTool", name="echo", arguments={"message": "hi"})


def test_a_prompt_is_masked_and_resources_pass(client, server, write):
    with client(write("include: [pack:secrets]"), "--", *server("everything")) as ask:
        prompt = json.dumps(ask("getPrompt", name="args-prompt", arguments={"city": TOKEN}))
        assert "REDACTED" in prompt
        assert TOKEN not in prompt
        for uri in ask("listResources")["resources"][0]["uri"], "demo://resource/dynamic/blob/1":
            assert ask("readResource", uri=uri)["contents"][0]["uri"] == uri


def test_the_notice_fits_a_closed_output_schema(client, server, write):
    with client(write(f"rules: [{CITY}]"), "--", *server("everything")) as ask:
        [tool] = [tool for tool in ask("listTools")["tools"] if tool["name"] == "get-structured-content"]
        assert tool["outputSchema"]["additionalProperties"] is False
        result = ask("callTool", name=tool["name"], arguments={"location": "New York"})
        assert "`location` was changed" in result["structuredContent"]["guard_notice"]


def test_masking_a_file_keeps_its_numbers(client, server, write, tmp_path):
    (file := tmp_path / "data.json").write_text(f'{{"key": "{TOKEN}", "rate": 1.000000000000000001}}')
    with client(write("include: [pack:secrets]"), "--", *server("filesystem", tmp_path)) as ask:
        result = ask("callTool", name="read_text_file", arguments={"path": str(file)})
    assert TOKEN not in json.dumps(result)
    assert all("1.000000000000000001" in block["text"] for block in result["content"])


def test_a_changed_policy_is_reloaded_and_a_broken_one_is_not(client, server, write, home):
    policy = write("rules: [{id: other, tool: get-env, effect: deny}]")
    with client(policy, "--", *server("everything")) as ask:
        assert not echo(ask).get("isError")
        assert "echo" in [tool["name"] for tool in ask("listTools")["tools"]]
        changes = ask("toolListChanges")
        policy.write_text(NO_ECHO)
        eventually(lambda: echo(ask).get("isError") and ask("toolListChanges") > changes)
        assert "echo" not in [tool["name"] for tool in ask("listTools")["tools"]]
        policy.write_text("rules: [")
        eventually(lambda: "reload_failed" in (home / "decisions.jsonl").read_text())
        assert echo(ask)["isError"]


def test_calls_go_on_after_an_http_server_restarts(client, server, write, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (preload := tmp_path / "loopback.cjs").write_text(LOOPBACK)

    @contextmanager
    def serving():
        node, *words = server("everything", "streamableHttp")
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([node, "-r", preload, *words], env=os.environ | {"PORT": str(port)}, **pipes) as process:
            try:
                assert any("listening" in line for line in process.stderr)
                yield process
            finally:
                process.kill()

    with serving() as first, client(write("include: [pack:secrets]"), "--url", f"http://127.0.0.1:{port}/mcp") as ask:
        assert echo(ask)["content"][0]["text"] == "Echo: hi"
        first.kill()
        first.wait()
        with serving():
            assert echo(ask)["content"][0]["text"] == "Echo: hi"
