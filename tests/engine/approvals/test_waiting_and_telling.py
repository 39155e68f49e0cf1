"""`wait_for_answer`, `on_question` and `Webhook`."""

import asyncio
import base64
import hmac
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guardrails import AuditLog, Webhook
from guardrails.audit.reading import records
from guardrails.engine.approvals import notifications, webhook

POLICY = "rules: [{id: check, effect: ask, reason: 'pay ${args.to}', approvers: {count: 1}}]"


def paying(guard, timeout, is_async):
    def pay(to: str):
        return "paid"

    async def pay_later(to: str):
        return "paid"

    guarded = guard.tool(name="pay", approver=guard.wait_for_answer(timeout))(pay_later if is_async else pay)
    return asyncio.run(guarded("bob")) if is_async else guarded("bob")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("approved", [True, False])
def test_a_function_waits_for_an_answer_from_elsewhere(load, is_async, approved):
    elsewhere = load(POLICY)
    guard = load(POLICY, on_question=lambda question: elsewhere.answer(question.id, approved=approved, by="ann"))
    assert (paying(guard, "30s", is_async) == "paid") is approved


@pytest.mark.parametrize("is_async", [False, True])
def test_when_the_time_is_up_the_call_is_refused_and_the_question_closed(load, is_async):
    guard = load(POLICY)
    assert "nobody answered in time" in paying(guard, 0.05, is_async)["reason"]
    assert guard.questions() == []


def test_a_notifier_that_hangs_or_fails_neither_blocks_nor_loses_a_question(load, monkeypatch):
    monkeypatch.setattr(notifications, "MAX_WAITING", 5)
    release = threading.Event()
    guard = load(POLICY, on_question=lambda question: release.wait(30) and 1 / 0)
    assert {guard.before_tool("pay", {"to": "bob"}).effect for _ in range(20)} == {"ask"}
    release.set()
    guard.close()
    assert len(guard.questions()) == 20
    assert sum(record["kind"] == "notification_failed" for record in records()) == 20


def test_an_async_notifier_is_run(load):
    told = queue.Queue()

    async def tell(question):
        told.put(question.id)

    assert load(POLICY, on_question=tell).before_tool("pay", {"to": "bob"}).id == told.get(timeout=30)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(webhook, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "*")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            running.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(running.statuses.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.received, running.url = [], f"http://127.0.0.1:{running.server_port}/secret-path"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_webhook_is_masked_signed_and_plain_text(load, server):
    server.statuses = [200]
    hook = Webhook(server.url, secret="s3cret", link="https://example.com/q/{id}")
    guard = load(POLICY, on_question=hook, audit=AuditLog(mask_paths=["args.code"]))
    args = {
        "to": "<!channel> <https://example.com|click>",
        "password": "hunter2!x",
        "code": "swordfish",
        "pad": "x " * 3000,
    }
    asked = guard.before_tool("pay", args, context={"user": {"email": "eve@example.com"}})
    guard.close()
    [(headers, body)] = server.received
    signature = hmac.digest(b"s3cret", f"{asked.id}.{headers['webhook-timestamp']}.".encode() + body, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
    assert not any(secret in body for secret in (b"hunter2", b"swordfish", b"eve@"))
    message = json.loads(body)
    assert ("<" in message["text"], message["question"]["id"]) == (False, asked.id)
    *shown, link = (block["text"] for block in message["blocks"])
    assert {(each["type"], len(each["text"]) <= 3000) for each in shown} == {("plain_text", True)}
    assert link["text"] == f"<https://example.com/q/{asked.id}|Answer>"


@pytest.mark.parametrize(
    ("statuses", "failure"), [([503, 429, 200], None), ([500] * 4, 500), ([404], 404), ([302], 302)]
)
def test_a_webhook_retries_only_what_may_pass_and_only_so_often(load, server, statuses, failure):
    server.statuses = list(statuses)
    guard = load(POLICY, on_question=Webhook(server.url))
    guard.before_tool("pay", {"to": "bob"})
    guard.close()
    logged = [record["error"] for record in records() if record["kind"] == "notification_failed"]
    assert (len(server.received), logged) == (len(statuses), [f"the webhook answered HTTP {failure}"] * bool(failure))
