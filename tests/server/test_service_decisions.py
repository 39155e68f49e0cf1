import json
import socket

import pytest

from guardrails.engine.hook_calls import call_from
from guardrails.server import connection as protocol
from guardrails.server.request import MAX_BODY_BYTES

ERROR = {"type": "Error", "message": "down"}
EVENTS = [
    {"hook": "before_agent", "text": "hi"},
    {"hook": "after_agent", "text": "bye \ud800"},
    {"hook": "before_model", "messages": [{"role": "user", "text": "hi"}], "tools": ["search"]},
    {"hook": "after_model", "text": "hi", "usage": {"input_tokens": 1, "output_tokens": 2}},
    {"hook": "on_model_error", "error": ERROR},
    {"hook": "before_tool", "tool": "delete_all"},
    {"hook": "before_tool", "name": "search", "arguments": '{"limit": 50}', "label": "ignored"},
    {"hook": "before_tool", "tool": "other", "args": {"id": 2**70 + 1, "share": 0.1}},
    {"hook": "after_tool", "tool": "search", "args": {}, "result": [1]},
    {"hook": "on_tool_error", "tool": "search", "error": ERROR},
]


@pytest.mark.parametrize("event", EVENTS, ids=lambda event: event["hook"])
def test_each_hook_answers_as_the_library_does(service, event):
    response = service.client("decide").post(f"/v1/{event['hook']}", content=json.dumps(event))
    assert response.status_code == 200
    assert response.json() | {"id": 0} == call_from(event).on(service.guard).to_dict() | {"id": 0}


def test_a_question_is_answered_by_whoever_signed_in_and_used_once(service):
    agent, clerk = service.client("decide"), service.client("approve", name="cy", role="clerk")
    call = {"tool": "refund", "args": {"amount": 6000}, "session": "s", "context": {"user": {"id": "eve"}}}
    path = "/v1/questions/" + agent.post("/v1/before_tool", json=call).json()["id"]
    assert clerk.get("/v1/questions").json() == []
    assert clerk.post(f"{path}/answer", json={"approved": True}).status_code == 403
    requester = service.client("approve", name="eve", role="manager")
    assert requester.post(f"{path}/answer", json={"approved": True}).status_code == 403
    for name in ("ann", "bob"):
        assert agent.post(f"{path}/resume").json()["effect"] == "ask"
        manager = service.client("approve", name=name, role="manager")
        assert [each["args"] for each in manager.get("/v1/questions").json()] == [{"amount": 6000}]
        for bad in ({"approved": True, "by": "zed"}, {"approved": "yes"}, {"approved": True, "note": "x" * 2001}):
            assert manager.post(f"{path}/answer", json=bad).status_code == 400
        answered = manager.post(f"{path}/answer", json={"approved": True, "note": "fine"}).json()
    assert [each["by"] for each in answered["answers"]] == ["ann", "bob"]
    assert manager.post(f"{path}/answer", json={"approved": False}).status_code == 409
    assert [agent.post(f"{path}/resume").json()["effect"] for _ in range(2)] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\xff", "not valid JSON"),
        (b"[]", "JSON object"),
        (b"{}", "`tool` is missing"),
        (b'{"tool": "a", "arg": {}}', "args"),
        (b'{"tool": "a", "hook": "after_tool"}', "`hook`"),
        (b'{"tool": "a", "tool": "b"}', "same key twice"),
        (b'{"tool": "a", "args": {"n": NaN}}', "not finite"),
        (b'{"tool": "a", "args": {"n": 1e999}}', "not finite"),
        (b'{"tool": "a", "args": {"n": %s}}' % (b"[" * 99 + b"]" * 99), "100 levels"),
        (b"[" * 100_000, "100 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_body_is_refused_with_its_cause(service, body, cause):
    response = service.client("decide").post("/v1/before_tool", content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_a_large_body_within_the_limit_is_judged(service):
    call = {"tool": "save", "args": {"text": "a " * 2_000_000}}
    assert service.client("decide").post("/v1/before_tool", json=call).json()["args"] == call["args"]


def test_a_client_that_sends_too_much_still_reads_the_refusal(service):
    response = service.client("decide").post("/v1/before_tool", content=b" " * (MAX_BODY_BYTES + 1))
    assert response.json() == {"error": "the body is larger than 16 MiB"}


def test_pipelined_requests_are_answered_and_an_idle_connection_is_closed(service, monkeypatch):
    monkeypatch.setattr(protocol, "IDLE_SECONDS", 1)
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n" * 3)
        assert connection.makefile("rb").read().count(b'"status":"ok"') == 3


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (f"content-length: {MAX_BODY_BYTES + 1}\r\n\r\n", 413),
        (f"transfer-encoding: chunked\r\n\r\n{MAX_BODY_BYTES + 1:x}\r\n{' ' * (MAX_BODY_BYTES + 1)}", 413),
        ("x-long: " + "a" * 70_000, 431),
        ("".join(f"x-{number}: a\r\n" for number in range(200)) + "\r\n", 431),
        (f"content-length: {'0' * 5_000}{MAX_BODY_BYTES + 1}\r\n\r\n", 413),
        ("x-unfinished: a", 408),
        ("content-length: 10\r\n\r\n{", 408),
        ("not a header\r\n\r\n", 400),
    ],
    ids=["declared", "chunked", "headers", "many-headers", "zeros", "slow-headers", "slow-body", "not-http"],
)
def test_an_oversized_or_slow_request_is_refused(service, monkeypatch, rest, status):
    if status == 408:
        monkeypatch.setattr(protocol, "REQUEST_SECONDS", 1)
    head = f"POST /v1/before_tool HTTP/1.1\r\nhost: localhost\r\nx-api-key: {service.token('decide')}\r\n"
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        connection.sendall((head + rest).encode())
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_oversized_headers_are_refused_however_they_are_split(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-long: " + b"a" * 50_000)
        assert service.client().get("/healthz").status_code == 200  # by now the first part has been read
        connection.sendall(b"a" * 20_000)
        assert connection.recv(12) == b"HTTP/1.1 431"
