"""A store that is down refuses the calls that need it, and only those, until it is back."""

import gc
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import current_thread

import pytest

import guardrails
from guardrails.state.stores.redis import RedisStore
from support.redis_server import RedisServer, require_redis

pytestmark = pytest.mark.usefixtures("impatient")

POLICY = """
    name: p
    state:
      calls: {type: count, from: {tool: pay}}
    rules:
      - {id: limit, tool: pay, when: state.calls >= 2, effect: deny, reason: spent}
      - {id: check, tool: delete, effect: ask}
"""


def call(guard, tool="pay"):
    return guard.before_tool(tool, {}, session="s")


def assert_down(guard, cause):
    for tool in ("pay", "delete"):
        decision = call(guard, tool)
        assert decision.effect == "deny"
        assert cause in decision.reason
        assert "hunter2" not in decision.reason
    assert call(guard, "search").effect == "allow"


def assert_one_call_is_left(guard):
    assert [call(guard).reason for _ in range(2)] == ["", "spent"]


@pytest.fixture
def server(tmp_path):
    require_redis()
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


def test_redis_stopped(load, server):
    guard = load(POLICY, state=server.url)
    assert call(guard).effect == "allow"
    server.stop()
    assert_down(guard, "the Redis state store cannot be reached")
    assert_down(load(POLICY, state=server.url.replace("//", "//:hunter2@")), "cannot be reached")
    server.start()
    assert_one_call_is_left(guard)


def test_a_redis_restart_between_calls_costs_no_call(load, server):
    guard = load(POLICY, state=server.url)
    assert call(guard).effect == "allow"
    server.stop()
    server.start()
    assert_one_call_is_left(guard)


def test_redis_frozen(load, server):
    guard = load(POLICY, state=server.url)
    assert call(guard).effect == "allow"
    server.process.send_signal(signal.SIGSTOP)
    assert_down(guard, "did not answer in time")
    server.process.send_signal(signal.SIGCONT)
    assert_one_call_is_left(guard)


def test_calls_fail_at_once_while_a_store_is_known_to_be_down(load, server, monkeypatch):
    guard = load(POLICY, state=server.url)
    assert call(guard).effect == "allow"
    server.process.send_signal(signal.SIGSTOP)
    assert "did not answer in time" in call(guard).reason
    callers, send = set(), RedisStore._send
    monkeypatch.setattr(RedisStore, "_send", lambda *given: callers.add(current_thread().name) or send(*given))
    with ThreadPoolExecutor(4) as pool:
        assert all("did not answer in time" in decision.reason for decision in pool.map(call, [guard] * 60))
    assert callers <= {"guardrails-store-probe"}
    server.process.send_signal(signal.SIGCONT)
    assert_one_call_is_left(guard)


def test_redis_out_of_memory(load, server):
    guard = load(POLICY, state=server.url)
    assert call(guard).effect == "allow"
    server.client().config_set("maxmemory", 1)
    assert_down(guard, "maxmemory")
    server.client().config_set("maxmemory", 0)
    assert_one_call_is_left(guard)


def test_a_change_that_the_load_could_not_check_is_caught_at_first_use(load, server):
    assert call(load(POLICY, state=server.url)).effect == "allow"
    server.stop()
    changed = load(POLICY.replace("type: count,", "type: count, per: tool.name,"), state=server.url)
    server.start()
    assert "`guardrails state reset p/calls --all`" in call(changed).reason


def test_a_rename_that_the_load_could_not_check_is_caught_at_first_use(load, server):
    assert call(load(POLICY, state=server.url)).effect == "allow"
    server.stop()
    renamed = load(POLICY.replace("calls", "payments"), state=server.url)
    server.start()
    assert "`renamed_from: p/calls`" in call(renamed).reason


def test_a_decision_takes_two_round_trips(load, redis_server):
    guard = load(POLICY, state=redis_server.url)
    client = redis_server.client()
    guard.before_tool("pay", {}, session="the first call also prunes")
    trips = []
    for tool in ("pay", "pay", "pay", "delete", "search"):
        client.config_resetstat()
        call(guard, tool)
        stats = client.info("commandstats")
        trips.append([stats.get(f"cmdstat_{command}", {"calls": 0})["calls"] for command in ("mget", "eval")])
    assert trips == [[1, 1], [1, 1], [1, 0], [1, 1], [0, 0]]


def test_database_locked(load, tmp_path):
    guard = load(POLICY, state=tmp_path / "state.db")
    assert call(guard).effect == "allow"
    with closing(sqlite3.connect(tmp_path / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_down(guard, "stayed locked")
        with ThreadPoolExecutor(8) as pool:
            assert all("stayed locked" in decision.reason for decision in pool.map(call, [guard] * 8))
    assert_one_call_is_left(guard)


@pytest.mark.parametrize("intact", [0, 4096])
def test_database_corrupt(load, tmp_path, intact):
    path = tmp_path / "state.db"
    assert call(load(POLICY, state=path)).effect == "allow"
    gc.collect()  # closes that guard's connection, which moves everything into the one file
    good = path.read_bytes()
    bad = good[:intact].ljust(len(good), b"\xab")
    path.write_bytes(bad)
    guard = load(POLICY, state=path)
    assert_down(guard, "state.db` cannot be used")
    assert path.read_bytes() == bad
    path.write_bytes(good)
    assert_one_call_is_left(guard)


def test_a_changed_tracker_stops_the_load(load, shared_location):
    assert call(load(POLICY, state=shared_location)).effect == "allow"
    with pytest.raises(guardrails.PolicyError, match="guardrails state reset p/calls --all"):
        load(POLICY.replace("type: count,", "type: count, per: tool.name,"), state=shared_location)
