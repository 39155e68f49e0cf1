"""Servers that die or hang, clients that leave the beaten track, and mistakes on the command line."""

import json
import os
import socket
import subprocess
import sys
import time
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from mcp.shared.exceptions import MCPError

from guardrails.cli import main
from support.mcp_proxy import FAULTY, PROXY, connected, listening, over_stdio

ASK = "rules: [{id: check, tool: refund, when: args.amount > 50, effect: ask}]"
BUDGET = """
    name: shop
    state:
      spent: {type: sum, from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny, reason: over budget}
"""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}


class RawClient:
    """Sends what the SDK's client would not. Every line that it reads must be JSON-RPC."""

    def __init__(self, process):
        self.process, self._id = process, 0

    def write(self, line):
        print(line if isinstance(line, str) else json.dumps(line), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        self._id += 1
        self.write({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self._id:
            assert reply["jsonrpc"] == "2.0"
        return reply.get("result") or reply["error"]

    def call(self, name, **params):
        return self.request("tools/call", name=name, **params)


@pytest.fixture
def raw(write):
    command = [*PROXY, "--policy", write(ASK), "--", *FAULTY]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield RawClient(process)
        process.stdin.close()
        assert process.stdout.read() == ""


def test_no_other_route_reaches_a_tool_and_stopping_the_proxy_stops_the_server(raw):
    assert "tasks" not in raw.request("initialize", **HELLO)["capabilities"]
    call = {"name": "refund", "arguments": {"amount": 900}}
    raw.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
    raw.write({"jsonrpc": "2.0", "method": "tools/call", "params": call})
    raw.write([{"jsonrpc": "2.0", "id": "batch", "method": "tools/call", "params": call}])
    refusal = json.loads(raw.process.stdout.readline())
    assert (refusal["id"], refusal["error"]["message"].partition(";")[0]) == ("batch", "batches are not supported")
    raw.write("not JSON")
    for method in ("tasks/result", "shop/run"):
        assert "does not pass on" in raw.request(method)["message"]
    assert "does not support elicitation" in raw.call(**call, task={"ttl": 1})["content"][0]["text"]
    assert raw.call("refund", arguments=[1])["isError"]
    assert "needs a `name`" in raw.call(None)["message"]
    paid = raw.call("refund", arguments={"amount": 1}, task={"ttl": 1}, Arguments={"amount": 900})
    assert paid["structuredContent"] == {"paid": 1}
    assert raw.call("history")["structuredContent"] == {"result": ["refund 1"]}
    server = raw.call("process_id")["structuredContent"]["result"]
    raw.process.terminate()
    raw.process.wait(30)
    with pytest.raises(ProcessLookupError):
        os.kill(server, 0)


def test_a_stateless_approval_serves_once_and_only_its_own_call(raw):
    def refund(amount, **params):
        return raw.call("refund", arguments={"amount": amount}, _meta=STATELESS, **params)

    asked = refund(60)
    yes = {key: {"action": "accept", "content": {"approve": True}} for key in asked["inputRequests"]}
    assert refund(900, inputResponses=yes)["resultType"] == "input_required"
    assert "another call" in refund(900, inputResponses=yes, requestState=refund(60)["requestState"])["message"]
    assert refund(60, inputResponses=yes, requestState=asked["requestState"])["structuredContent"] == {"paid": 60}
    assert "already used" in refund(60, inputResponses=yes, requestState=asked["requestState"])["message"]
    assert raw.call("history", _meta=STATELESS)["structuredContent"] == {"result": ["refund 60"]}


def test_a_server_that_hangs_or_dies_gives_a_clear_error(write, home):
    proxy = over_stdio("--policy", write(ASK), "--timeout", 0.5, "--", *FAULTY, SHOP_KEY="k")
    with connected(proxy, mode="2026-07-28") as client:
        assert any(_is_up(client) for _ in range(120))  # it takes longer than the timeout to start
        assert client.call_tool("environment").structured_content == {"SHOP_KEY": "k"}
        assert "did not answer `tools/call` within 0.5 s" in client.text("work", steps=1, pause=60)

        async def ignore(*_):
            pass

        assert not client.call_tool("work", {"steps": 15, "pause": 0.05}, progress_callback=ignore).is_error
        assert "stopped before it answered" in client.text("die")
        assert "has stopped" in client.text("refund", amount=1)
    assert '"refund"' not in (home / "decisions.jsonl").read_text()


def _is_up(client):
    try:
        return bool(client.list_prompts())
    except MCPError:
        return False


def test_each_http_client_has_its_own_session_and_only_this_machine_is_served(write):
    with listening(*PROXY, "--policy", write(BUDGET), "--http", 0, "--", *FAULTY) as url:
        assert url.startswith("http://127.0.0.1:")
        with connected(url) as ann, connected(url) as bob:
            results = [client.call_tool("refund", {"amount": 100}) for client in (ann, bob, ann)]
            assert [result.is_error for result in results] == [False, False, True]
            assert ann.history() == bob.history() == ["refund 100"]
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        batch = httpx2.post(url, json=[hello], headers={"Accept": "application/json, text/event-stream"})
        assert (batch.status_code, "error" in batch.json()) == (400, True)
        for version in ("2025-11-25", "2026-07-28"):
            for header, status in ({"Host": "evil.example"}, 421), ({"Origin": "https://evil.example"}, 403):
                headers = header | {"Mcp-Protocol-Version": version}
                assert httpx2.post(url, json=hello, headers=headers).status_code == status


def test_a_url_that_nothing_serves_gives_a_clear_error(write, capsys):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unserved.getsockname()[1]}/mcp?key=hidden"
        command = [*PROXY, "--policy", write(ASK), "--url", url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            message = RawClient(process).request("initialize", **HELLO)["message"]
        assert main(["check", str(write(ASK)), "--tools", f"mcp:{url}"]) == 2
    assert "could not be reached" in message
    assert "cannot list the tools of `127.0.0.1:" in (said := capsys.readouterr().err)
    assert "hidden" not in message + said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name one server"),
        (["--", "no-such-program"], "cannot find the server's program `no-such-program`"),
        (["--url", "ftp://127.0.0.1"], "must be `http://` or `https://`"),
        (["--url", "http://127.0.0.1", "--header", "Key: ${NO_SUCH_VARIABLE}"], "`NO_SUCH_VARIABLE`, which is not set"),
        (["--home", "here", "--", sys.executable], "give an absolute path"),
        (["--policy", "absent.yaml", "--", sys.executable], "absent.yaml"),
    ],
)
def test_a_mistake_stops_the_proxy_before_it_serves(write, capsys, arguments, message):
    assert main(["mcp", "--policy", str(write(ASK)), *arguments]) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert output.out == ""


def test_a_call_can_wait_for_a_manager_who_answers_from_elsewhere(write, load, home):
    policy = "rules: [{id: r, tool: refund, effect: ask, approvers: {when: approver.id == 'ann'}}]"
    guard, command = (
        load(policy),
        [*PROXY, "--policy", write(policy), "--home", home, "--wait-for-answer", "1m", "--", *FAULTY],
    )
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor() as pool,
    ):
        result = pool.submit(RawClient(process).call, "refund", arguments={"amount": 60}, _meta=STATELESS)
        while not (result.done() or (questions := guard.questions())):
            time.sleep(0.02)
        guard.answer(questions[0].id, approved=True, by="ann")
        assert result.result()["structuredContent"] == {"paid": 60}
        process.stdin.close()


RAW_SERVER = [sys.executable, FAULTY[1].replace("faulty_server", "raw_server")]
OVERSIZED = {"start": '{"content":[{"type":"text","text":"', "fill": "a", "times": 65 << 20, "end": '"}]}'}


@contextmanager
def in_front_of(*target, policy="pack:secrets"):
    command = [*PROXY, "--policy", policy, "--timeout", "30", *target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        client = RawClient(process)
        client.request("initialize", **HELLO)
        yield lambda **args: client.call("give", arguments=args)


def test_a_message_over_stdio_that_is_too_large_or_deep_fails_only_its_own_call():
    with in_front_of("--", *RAW_SERVER) as give:
        assert "an answer that is larger than 64 MiB" in give(**OVERSIZED)["content"][0]["text"]
        assert give(start="é" * (11 << 20))["message"] == "the request is larger than 64 MiB"  # six bytes each
        assert "nested too deeply" in give(start="[" * 5000, fill="]", times=5000)["content"][0]["text"]
        assert give(start='{"content":[]}') == {"content": []}


def test_a_json_response_over_http_that_is_too_large_fails_only_its_own_call():
    with listening(*RAW_SERVER, "http") as url, in_front_of("--url", url) as give:
        assert "an answer that is larger than 64 MiB" in give(**OVERSIZED)["content"][0]["text"]
        assert give(start='{"content":[]}') == {"content": []}


def test_a_result_is_masked_in_unusual_places_too(write):
    card = "4111 1111 1111 1111"
    blob = {"uri": "note://1", "mimeType": "text/plain", "blob": b64encode(card.encode()).decode()}
    policy = write("rules: [{id: mask, hook: after_tool, effect: rewrite, set: {result: redact(result)}}]")
    with in_front_of("--", *RAW_SERVER, policy=policy) as give:
        assert give(start=json.dumps({"toolResult": card})) == {"toolResult": "[REDACTED:card]"}
        malformed, encoded = (
            give(start=json.dumps({"content": [{"type": "resource", "resource": each}]}))["content"][0]
            for each in (card, blob)
        )
    assert json.loads(malformed["text"])["resource"] == "[REDACTED:card]"
    assert b64decode(encoded["resource"]["blob"]) == b"[REDACTED:card]"
