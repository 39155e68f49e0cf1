"""Sets and texts that have grown large."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from guardrails.state import StateError, StateManager, Tracker
from guardrails.state.format import records

DAY = 86400
SET, TEXT = Tracker("p/set", "set"), Tracker("p/text", "text")
MANY = [f"order-{number}" for number in range(400)]


def test_adds_write_far_less_than_the_set_holds(manager, store, add, monkeypatch):
    add(SET, [f"old-{number}" for number in range(20_000)])
    written, commit = [], store.commit

    def watched(expected, writes, now):
        written.extend(map(len, writes.values()))
        return commit(expected, writes, now)

    monkeypatch.setattr(store, "commit", watched)
    for item in MANY:
        add(SET, item)
    assert sum(written) / len(MANY) < 10_000
    assert len(manager.value(SET, "s1")) == 20_400


def test_a_windowed_set_agrees_with_a_model(manager, store, clock, add, monkeypatch):
    monkeypatch.setattr("guardrails.state.trackers.backlog.SHORTEST_MERGED", 100)
    rng, tracker, added = random.Random(1), replace(SET, window=60), {}
    for _ in range(300):
        clock.now += rng.choice([0, 1, 1, 2, 5, 5, 10, 61 * (rng.random() < 0.2)])
        items = rng.choices(MANY[:60], k=rng.randint(1, 4))
        add(tracker, items)
        added |= dict.fromkeys(items, clock.now)
        clock.now += rng.choice([0, 3])
        live = sorted(item for item, at in added.items() if at > clock.now - 60)
        view = rng.choice([manager, StateManager(store, clock)]).value(tracker, "s1")
        assert (sorted(view), len(view), sorted(manager.entries()[0].value)) == (live, len(live), live)


def test_concurrent_writers_and_readers_lose_nothing(store, clock, monkeypatch):
    monkeypatch.setattr("guardrails.state.trackers.backlog.SHORTEST_MERGED", 100)
    key = SET.key("s1")

    def add_next(transaction):
        transaction.add(SET, key, len(transaction.read(SET, key)))

    def work(manager):
        for _ in range(60):
            manager.transact(add_next)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [StateManager(store, clock) for _ in range(4)]))
    assert sorted(StateManager(store, clock).value(SET, "s1")) == list(range(240))


def test_a_read_is_retried_after_a_concurrent_merge(manager, store, clock, add):
    add(SET, MANY)
    late = [[f"late-{item}" for item in MANY]]

    def work(transaction):
        transaction.add(SET, SET.key("s1"), "mine")
        if late:
            add(SET, late.pop())
        return len(transaction.read(SET, SET.key("s1")))

    assert StateManager(store, clock).transact(work) == 800


def test_use_extends_the_backlogs_expiry(manager, store, clock, add):
    add(TEXT, MANY)
    for _ in range(4):
        clock.now += 20 * DAY
        store.prune(clock.now)
        assert StateManager(store, clock).transact(lambda each: each.read(TEXT, TEXT.key("s1")).mentions("order-0"))


@pytest.mark.parametrize("key", [(), ("s1",)])
def test_a_reset_leaves_no_older_items_behind(manager, store, add, key):
    add(SET, MANY)
    assert manager.reset("p/set", *key) == 1
    assert not store.scan(records.BACKLOGS)


def test_lost_older_items_are_an_error_and_not_an_empty_set(store, clock, add):
    add(SET, MANY)
    found = store.scan(records.BACKLOGS)
    store.commit(found, dict.fromkeys(found), clock.now)
    with pytest.raises(StateError, match="p/set"):
        StateManager(store, clock).value(SET, "s1")


@pytest.mark.parametrize(
    ("remembered", "value", "expected"),
    [
        ("pay DE89 3704 0044 0532 0130 00.", "DE89370400440532013000", True),
        ("pay DE89370400440532013000.", "de89 3704 0044 0532 0130 00", True),
        ("ring +44 20 7946 0958", "+442079460958", True),
        ("pay DE89 3704 0044 0532 0130 00", "DE893704004", False),
        (["DE89 3704", "0044"], "DE8937040044", False),
        ("write to bob@example.com", "tobob@example.com", False),
        ("see example.com. Au revoir", "example.com.au", False),
        ("send 10 20", 1020, False),
    ],
)
def test_mentions_ignores_spacing_but_makes_up_no_address(manager, add, remembered, value, expected):
    add(TEXT, remembered)
    assert manager.value(TEXT, "s1").mentions(value) is expected
