"""`serve` and `token`, as real processes."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from support.redis_server import RedisServer, require_redis
from support.service import POLICY, client, command, eventually, guardrails

REFUND = {"tool": "refund", "args": {"amount": "1"}, "session": "s"}


def token(*arguments):
    return guardrails("token", "add", *arguments).stdout.removesuffix("\n")


def test_tokens_are_stored_as_hashes_listed_and_revoked(write, tmp_path):
    home = ("--home", tmp_path / "h")
    ann = token("ann", "--can", "approve", "--can", "audit", "--set", "role=manager", "--expires", "1d", *home)
    assert not any(ann.encode() in file.read_bytes() for file in (tmp_path / "h").iterdir())
    [listed] = json.loads(guardrails("token", "list", "--json", *home).stdout)
    assert (listed["name"], listed["can"], listed["set"]) == ("ann", ["approve", "audit"], {"role": "manager"})
    assert guardrails("token", "add", "x", "--can", "decide", "--can", "approve", *home).returncode == 2
    with command("serve", "--policy", write(POLICY), *home) as server, client(server.url, ann) as person:
        assert "guardrails_questions_open{" in person.get("/metrics").text
        assert guardrails("token", "revoke", "ann", *home).returncode == 0
        assert person.get("/metrics").status_code == 401
    assert guardrails("token", "revoke", "ann", *home).returncode == 1


def test_workers_share_state_reload_and_write_one_log_that_verifies(write):
    policy, secret = write(POLICY), token("agent", "--can", "decide")
    parameters = {"type": "object", "properties": {"amount": {"type": "integer"}, "limit": {"type": "integer"}}}
    tools = [{"name": name, "parameters": parameters} for name in ("refund", "search", "delete_all")]
    options = "--policy", policy, "--tools", write(json.dumps(tools), "tools.json"), "--workers", 2
    with command("serve", *options) as server, client(server.url, secret) as agent:

        def decide(call):
            return agent.post("/v1/before_tool", json=call, headers={"connection": "close"}).json()

        with ThreadPoolExecutor(8) as threads:
            assert all(each["args"] == {"amount": 1} for each in threads.map(decide, [REFUND] * 200))
        assert json.loads(guardrails("state", "show", "--json").stdout)[0]["value"] == 200
        asked = decide(REFUND | {"args": {"amount": 500}})["id"]
        guardrails("state", "approve", asked, "--policy", policy, "--by", "ann")
        assert agent.post(f"/v1/questions/{asked}/resume").json()["effect"] == "allow"
        policy.write_text(POLICY.replace("reason: never", "reason: not ever"))
        eventually(lambda: {decide({"tool": "delete_all"})["reason"] for _ in range(20)} == {"not ever"})
        policy.write_text("rules: [")
        eventually(lambda: agent.get("/healthz").json()["policies"] == "stale")
    assert server.returncode == 0
    assert guardrails("audit", "verify").returncode == 0


def test_a_request_that_has_begun_is_finished_at_shutdown(write):
    head = f"POST /v1/before_agent HTTP/1.1\r\nhost: localhost\r\nx-api-key: {token('a', '--can', 'decide')}\r\n"
    with command("serve", "--policy", write(POLICY)) as server:
        with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection:
            connection.sendall(f"{head}expect: 100-continue\r\ncontent-length: 12\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.terminate()
            time.sleep(0.5)
            connection.sendall(b'{"text": ""}')
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.wait(30) == 0


def test_replicas_share_tokens_and_sign_ins(write, tmp_path):
    require_redis()
    with RedisServer(tmp_path) as redis:
        secret = token("ann", "--can", "approve", "--state", redis.url)
        serve = "serve", "--policy", write(POLICY), "--state", redis.url, "--home"
        with command(*serve, tmp_path / "a") as first, command(*serve, tmp_path / "b") as second:
            browser = client(first.url)
            with browser:
                browser.post("/v1/session", headers={"x-api-key": secret})
                assert browser.get(f"{second.url}/v1/questions").status_code == 200
                guardrails("token", "revoke", "ann", "--state", redis.url)
                assert browser.get(f"{second.url}/v1/questions").status_code == 401


def test_it_serves_https(write, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2100, 1, 1))
    pem = builder.sign(key, SHA256()).public_bytes(Encoding.PEM)
    pem += key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    both, secret = write(pem.decode(), "tls.pem"), token("ann", "--can", "approve")
    with command("serve", "--policy", write(POLICY), "--tls", both, both) as server, client(server.url, secret) as ann:
        assert "Secure" in ann.post("/v1/session").headers["set-cookie"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--jwt-keys", "keys.json"], "go together"),
        (["--port", "70000"], "cannot listen"),
        (["--tls", "no.pem", "no.key"], "--tls"),
    ],
)
def test_a_wrong_option_is_named(write, options, cause):
    done = guardrails("serve", "--policy", write(POLICY), *options)
    assert done.returncode == 2
    assert cause in done.stderr
