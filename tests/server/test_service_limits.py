"""Past each limit the service refuses, and goes on answering."""

import json
import socket
from contextlib import ExitStack

import pytest

from guardrails.engine.approvals import capacity
from guardrails.server import connection, questions, request
from support.service import eventually

HOOK, BATCH, LITELLM = "/v1/before_tool", "/access/v1/evaluations", "/beta/litellm_basic_guardrail_api"
HEALTH = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"
ASK = {"tool": "refund", "args": {"amount": 200}}


@pytest.fixture
def connect(service):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(("127.0.0.1", service.port), timeout=20))


def head(service, size, more=""):
    lines = f"POST {HOOK} HTTP/1.1\r\nhost: localhost\r\nx-api-key: {service.token('decide')}\r\n{more}"
    return f"{lines}content-length: {size}\r\n\r\n".encode()


def batch(count, **arguments):
    action = {"name": "tools/call", "properties": {"arguments": arguments}}
    entities = {"subject": {"type": "user", "id": "eve"}, "resource": {"type": "tool", "id": "save"}}
    return entities | {"action": action, "evaluations": [{}] * count}


def results(count, **arguments):
    call = {"id": "c", "function": {"name": "save", "arguments": json.dumps(arguments)}}
    messages = [{"role": "assistant", "tool_calls": [call]}, *[{"role": "tool", "tool_call_id": "c"}] * count]
    return {"input_type": "request", "structured_messages": messages}


BODIES = {
    "values": (HOOK, lambda: {"tool": "a", "args": {"n": [0] * 1_000_000}}, 413, "1,000,000 values"),
    "commas in text": (HOOK, lambda: {"tool": "a", "args": {"n": '\\",' * 1_100_000}}, 200, "allow"),
    "field names": (HOOK, lambda: {"tool": "a"} | dict.fromkeys(map(str, range(500))), 400, "names of unknown fields"),
    "infinity in text": (HOOK, lambda: {"tool": "a", "args": '{"n": 1e999}'}, 400, "not finite"),
    "depth in text": (HOOK, lambda: {"tool": "a", "input": '{"n":' + "[" * 100 + "]" * 100 + "}"}, 400, "100 levels"),
    "small shared part": (BATCH, lambda: batch(50, text="a" * 70_000), 200, "allow"),
    "large shared part": (BATCH, lambda: batch(1_000, text="a" * 70_000), 413, "64 MiB"),
    "texts": (LITELLM, lambda: {"input_type": "response", "texts": ["a"] * 10_001}, 400, "10000 items"),
    "results of one call": (LITELLM, lambda: results(1_000, text="a" * 70_000), 413, "64 MiB"),
    "values in a call": (LITELLM, lambda: results(0, n=[0] * 1_000_000), 413, "1,000,000 values"),
}


@pytest.mark.parametrize(("path", "body", "status", "text"), BODIES.values(), ids=BODIES)
def test_what_a_body_may_hold(service, path, body, status, text):
    agent = service.client("decide")
    response = agent.post(path, json=body())
    assert (response.status_code, text in response.text) == (status, True)
    assert agent.post(HOOK, json={"tool": "delete_all"}).json()["effect"] == "deny"


@pytest.mark.parametrize("is_sent", [False, True], ids=["unfinished request", "unread response"])
def test_large_requests_wait_for_room_and_small_ones_do_not(service, connect, monkeypatch, is_sent):
    monkeypatch.setattr(request, "MAX_BYTES_IN_FLIGHT", 12_500_000)
    body = json.dumps({"tool": "a", "args": {"text": "a" * 12_000_000}}).encode()
    slow, agent, large = connect(), service.client("decide"), {"tool": "a", "args": {"text": "a" * 900_000}}
    slow.sendall(head(service, len(body) + (not is_sent)) + body)
    eventually(lambda: service.app.service.bytes_in_flight > 11_900_000 * (1 + is_sent))
    refused = agent.post(HOOK, json=large)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert agent.post(HOOK, json={"tool": "a"}).status_code == 200
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 1)
    monkeypatch.setattr(connection, "RESPONSE_SECONDS", 1)
    eventually(lambda: service.app.service.bytes_in_flight == 0)
    monkeypatch.undo()
    assert agent.post(HOOK, json=large).status_code == 200


def test_the_longest_idle_connection_makes_room_for_a_new_one(connect, monkeypatch):
    monkeypatch.setattr(connection, "MAX_CONNECTIONS", 3)
    opened = []
    for _ in range(4):
        opened.append(connect())
        opened[-1].sendall(HEALTH)
        assert opened[-1].recv(1000).startswith(b"HTTP/1.1 200")
    assert b"more than 3 connections" in opened[0].recv(1000)


def test_pipelined_requests_are_not_read_while_their_responses_are_not(service, connect):
    flood = connect()
    flood.settimeout(2)
    with pytest.raises(TimeoutError):
        flood.sendall(HEALTH.replace(b"healthz", b"openapi.json") * 1_000_000)
    assert service.client().get("/healthz").status_code == 200


def test_an_offer_of_http2_is_declined_and_the_body_is_judged(service, connect):
    client, body = connect(), b'{"tool": "delete_all"}'
    for _ in range(2):
        client.sendall(head(service, len(body), "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\n") + body)
        assert b'"effect":"deny"' in client.recv(2000)


def test_a_trailer_is_not_a_header_and_has_a_limit(service, connect):
    start = b"POST /v1/before_tool HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n"
    key, chunks = f"x-api-key: {service.token('decide')}\r\n".encode(), b'\r\nc\r\n{"tool":"a"}\r\n0\r\n'
    for sent, status in ((key + chunks, 200), (chunks + key, 401), (key + chunks + b"x: " + b"a" * 90_000, 431)):
        (client := connect()).sendall(start + sent + b"\r\n" * (status != 431))
        assert client.recv(12) == b"HTTP/1.1 %d" % status


def test_pending_questions_are_limited_and_listed_by_the_page(service, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_PENDING", 3)
    monkeypatch.setattr(capacity, "RECOUNT_SECONDS", 0)
    monkeypatch.setattr(questions, "MAX_LISTED", 2)
    agent, manager = service.client("decide"), service.client("approve")
    *asked, refused = (agent.post(HOOK, json=ASK).json() for _ in range(4))
    assert (refused["effect"], "too many questions" in refused["reason"]) == ("deny", True)
    pages = [manager.get(f"/v1/questions?offset={offset}").json() for offset in (0, 2)]
    assert [[each["id"] for each in page] for page in pages] == [[asked[0]["id"], asked[1]["id"]], [asked[2]["id"]]]
    agent.post(f"/v1/questions/{asked[0]['id']}/cancel")
    assert agent.post(HOOK, json=ASK).json()["effect"] == "ask"
