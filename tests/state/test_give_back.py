"""A call that did not run spends nothing, and takes nothing from other calls."""

import random

import pytest

from guardrails.state import StateManager, Tracker, open_store

VALUES = {"count": None, "sum": 0.1, "flag": None, "set": "a", "text": "a"}


@pytest.fixture
def now():
    return [1_800_000_000.0]


@pytest.fixture
def state(store, now):
    return StateManager(store, lambda: now[0])


def add(state, tracker, *values):
    def work(transaction):
        for value in values:
            transaction.add(tracker, tracker.key("k"), value)
        return transaction

    return state.transact(work).receipt


def held(state, tracker):
    value = state.value(tracker, "k")
    return value if isinstance(value, int | float) else sorted(value)


@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("kind", VALUES)
def test_the_only_call_leaves_nothing(state, kind, window):
    tracker = Tracker("p/t", kind, window=window)
    state.give_back(add(state, tracker, VALUES[kind], VALUES[kind]))
    assert not held(state, tracker)
    assert state.entries() == []


@pytest.mark.parametrize("step", [0, 1, -1])
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("kind", VALUES)
def test_another_calls_equal_add_stays(state, now, kind, which, step):
    tracker = Tracker("p/t", kind, window=60)
    receipts = [add(state, tracker, VALUES[kind])]
    one = held(state, tracker)
    now[0] += step
    receipts.append(add(state, tracker, VALUES[kind]))
    state.give_back(receipts[which])
    state.give_back(receipts[which])
    assert held(state, tracker) == one


@pytest.mark.parametrize("kind", VALUES)
def test_the_window_is_not_extended(state, now, kind):
    tracker = Tracker("p/t", kind, window=60)
    add(state, tracker, VALUES[kind])
    now[0] += 30
    state.give_back(add(state, tracker, VALUES[kind]))
    now[0] += 30
    assert not held(state, tracker)


@pytest.mark.parametrize("gone", ["reset", "expired"])
def test_an_add_that_is_already_gone_takes_nothing_from_later_ones(state, now, gone):
    tracker = Tracker("p/t", "sum", window=60)
    receipt = add(state, tracker, 100)
    now[0] += 61 if gone == "expired" else 1
    if gone == "reset":
        state.reset("p/t", "k")
    add(state, tracker, 300)
    state.give_back(receipt)
    assert held(state, tracker) == 300


def test_adds_that_were_discarded_are_not_on_the_receipt(state):
    tracker = Tracker("p/t", "count")

    def work(transaction):
        mark = transaction.checkpoint()
        transaction.add(tracker, tracker.key("k"))
        transaction.rollback(mark)
        return transaction.receipt

    assert state.transact(work) is None


@pytest.mark.parametrize("kind", ["sum", "set"])
def test_random_calls_against_a_model(now, kind):
    state, chance = StateManager(open_store("memory"), lambda: now[0]), random.Random(1)
    tracker, kept, running = Tracker("p/t", kind, window=86400), [], []
    for turn in range(600):
        now[0] += chance.choice([0, 0, 1, 90])
        items = [f"{chance.randrange(2000):040}" for _ in range(chance.choice([1, 1, 40]))]
        value = chance.randrange(400) / 4 if kind == "sum" else [*items, f"only {turn}"]
        running.append((value, add(state, tracker, value)))
        if len(running) > 5:
            value, receipt = running.pop(chance.randrange(6))
            state.give_back(receipt) if chance.random() < 0.3 else kept.append(value)
    kept += [value for value, _ in running]
    if kind == "sum":
        assert held(state, tracker) == sum(kept)
    else:
        expected, found = {item for value in kept for item in value}, set(held(state, tracker))
        assert expected <= found
        assert not [item for item in found - expected if item.startswith("only")]
