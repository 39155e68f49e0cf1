"""A budget that is spent is not paid again, unless the policy asked for that."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import guardrails
from guardrails.cli import main
from guardrails.state import StateError, open_store
from support.redis_server import RedisServer, require_redis

HOUR, DAY = 3600, 86400
POLICY = """
    name: p
    state:
      spent: {type: sum, per: session, from: {tool: pay, value: args.amount}}
    rules:
      - {id: budget, tool: pay, when: state.spent + args.amount > 500, effect: deny, reason: spent}
"""


def windowed(window):
    return POLICY.replace("type: sum,", f"type: sum, window: {window},")


def pay(guard, amount=500, session="ann"):
    return guard.before_tool("pay", {"amount": amount}, session=session).reason or "paid"


def logged(home, kind):
    records = map(json.loads, (home / "decisions.jsonl").read_text().splitlines())
    return [record for record in records if record["kind"] == kind]


def pass_days(guard, clock, days):
    """With other people's calls, so that the store is pruned."""
    for _ in range(days):
        clock.now += DAY
        pay(guard, 1, "someone else")


def test_no_window_means_no_expiry(load, store, clock):
    guard = load(POLICY, state=store, clock=clock)
    pay(guard)
    clock.now += 4000 * DAY
    pass_days(guard, clock, 5)
    assert pay(guard) == "spent"


@pytest.mark.parametrize(("policy", "idle"), [(windowed("1h"), None), (POLICY, "30d")], ids=["window", "idle"])
def test_what_has_expired_leaves_the_store(load, store, clock, policy, idle):
    guard = load(policy, state=store, clock=clock, state_idle=idle)
    pay(guard)
    pass_days(guard, clock, 33)
    assert not store.scan("v p/spent\t'ann")


def test_an_idle_time_applies_to_what_is_already_stored(load, store, clock):
    pay(load(POLICY, state=store, clock=clock))
    guard = load(POLICY, state=store, clock=clock, state_idle="1d")
    clock.now += 2 * DAY
    assert pay(guard) == "paid"


@pytest.mark.parametrize("location", ["sqlite", "redis"], indirect=True)
def test_values_of_the_first_release_lose_their_lifetime(load, location, store, clock, request, tmp_path):
    released = Path(__file__).parents[1] / "released" / "v1"
    with closing(sqlite3.connect(shutil.copy(released / "state.db", tmp_path / "old.db"))) as database:
        old = dict(database.execute("SELECT key, record FROM state"))
    if location.startswith("redis"):
        client = request.getfixturevalue("redis_server").client()
        for key, record in old.items():
            client.set(f"guardrails:{key}", record, ex=30 * DAY)
    else:
        store.commit(dict.fromkeys(old), old, clock.now)
    clock.now += 40 * DAY
    pass_days(load(POLICY, state=store, clock=clock), clock, 3)  # another policy prunes first
    guard = guardrails.Guard.load(released / "support.yaml", state=store, clock=clock)
    assert guard.state.value("refunded", "ann") == 250
    assert not store.scan("q ")
    if location.startswith("redis"):
        assert {client.ttl(key) for key in client.scan_iter()} == {-1}


@pytest.mark.parametrize("caller", ["ann", "bob"])
@pytest.mark.parametrize("days", [2, 32, 400])
def test_a_fast_clock_erases_nothing(load, store, clock, days, caller):
    guard = load(windowed("24h"), state=store, clock=clock)
    pay(guard)
    for session in (caller, "eve"):
        pay(load(windowed("24h"), state=store, clock=lambda: clock.now + days * DAY), 1, session)
    assert pay(guard, 400) == "spent"


@pytest.mark.parametrize("long", [windowed("24h"), POLICY], ids=["24h", "none"])
@pytest.mark.parametrize("short_first", [True, False])
def test_a_worker_with_a_shorter_window_keeps_what_others_need(load, store, clock, long, short_first):
    policies = [windowed("1h"), long][:: 1 if short_first else -1]
    short, long = [load(policy, state=store, clock=clock) for policy in policies][:: 1 if short_first else -1]
    for _ in range(250):
        assert pay(short, 2) == "paid"
        clock.now += 300
    assert pay(long, 1) == "spent"
    assert short.state.value("spent", "ann") == 22
    assert len(store.scan("v ")["v p/spent\t'ann"]) < 4000


def test_a_set_keeps_what_a_longer_window_needs(load, store, clock):
    policy = "{name: p, state: {seen: {type: set, window: 24h, from: {value: args.amount}}}}"
    long, short = (load(each, state=store, clock=clock) for each in (policy, policy.replace("24h", "1h")))
    for amount in range(4):
        pay(short, amount)
        clock.now += 2 * HOUR
    assert list(long.state.value("seen", "ann")) == [0, 1, 2, 3]


def test_a_window_that_nobody_has_any_longer_is_not_kept(load, store, clock):
    load(POLICY, state=store, clock=clock)
    guard = load(windowed("1h"), state=store, clock=clock)
    pass_days(guard, clock, 10)
    assert store.scan("v ")["v p/spent\t'someone else"].partition("|")[2].startswith("2 ")


@pytest.fixture
def wipe(shared_location, request):
    def wipe():
        if shared_location.startswith("redis"):
            request.getfixturevalue("redis_server").client().flushall()
        elif shared_location.startswith("postgres"):
            request.getfixturevalue("postgres_server").sql("TRUNCATE guardrails_state")
        else:
            for suffix in ("", "-wal", "-shm"):
                Path(shared_location + suffix).unlink()
            time.sleep(0.001)

    return wipe


@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("noticed", [False, True])
def test_a_store_that_is_gone_denies_until_it_is_accepted(load, shared_location, wipe, home, replaced, noticed):
    guard = load(POLICY, state=shared_location)
    pay(guard)
    wipe()
    if replaced:
        assert pay(load(POLICY, state=shared_location), 1) == "paid"
    if noticed:
        assert guard.reload()
        for session in ("ann", "bob"):
            reason = pay(guard, 1, session)
            assert "`guardrails state accept --state " in reason
            assert "hunter2" not in reason
        assert guard.before_tool("search", {}).effect == "allow"
    assert main(["state", "accept", "--state", shared_location]) == 0
    assert [pay(guard, 400), pay(guard, 400)] == ["paid", "spent"]
    assert len(logged(home, "state_created")) == 1 + replaced
    assert len(logged(home, "state_accepted")) == 1


def test_an_earlier_acceptance_does_not_cover_a_later_swap(load, tmp_path):
    assert main(["state", "accept", "--state", str(tmp_path / "other.db")]) == 0
    guard = load(POLICY, state=tmp_path / "state.db")
    pay(guard)
    guard.close()
    (tmp_path / "other.db").replace(tmp_path / "state.db")
    assert "emptied or replaced" in pay(guard)


def test_only_the_first_start_is_logged_and_a_deleted_home_is_ignored_by_git_again(load, home):
    guard, _ = load(POLICY), load(POLICY)
    assert [record["store"] for record in logged(home, "state_created")] == [str(home / "state.db")]
    shutil.rmtree(home)
    time.sleep(0.001)
    assert "emptied or replaced" in pay(guard)
    assert (home / ".gitignore").read_text() == "*\n"


def test_redis_does_not_evict_our_keys(load, tmp_path):
    require_redis()
    with RedisServer(tmp_path, "--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru") as server:
        guard, client = load(windowed("24h"), state=server.url), server.client()
        assert {pay(guard, session=f"u{number}") for number in range(200)} == {"paid"}
        for number in range(1000):
            client.set(f"cache{number}", "x" * 10_000, ex=3600)
        assert client.info("stats")["evicted_keys"] > 200
        assert {pay(guard, session=f"u{number}") for number in range(200)} == {"spent"}


def test_a_redis_that_may_evict_any_key_is_refused(load, tmp_path):
    require_redis()
    with RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", "") as server:
        with pytest.raises(StateError, match="may evict any key"):
            load(POLICY, state=server.url)
        with pytest.raises(StateError, match="may evict any key"):
            open_store(server.url).read(["k"])


def test_an_expired_question_is_deleted_by_a_later_call(load, shared_location, clock):
    guard = load(POLICY + "      - {id: check, tool: delete, effect: ask}", state=shared_location, clock=clock)
    guard.before_tool("delete", {"word": "opensesame"})
    clock.now += DAY + HOUR
    pay(guard)
    assert "opensesame" not in str(open_store(shared_location).scan(""))
