"""Trackers, questions and transactions, over every store."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from guardrails.state import Entry, Question, StateError, StateManager, Tracker, TrackerChangedError, open_store
from guardrails.state.question import open_question

HOUR, DAY = 3600, 86400
COUNT, SUM, FLAG, SET, TEXT = (Tracker(f"p/{kind}", kind) for kind in ("count", "sum", "flag", "set", "text"))
HOURLY = replace(COUNT, window=HOUR)


def stored_questions(manager):
    found = (open_question(record, manager.clock()) for record in manager.store.scan("q ").values())
    return list(filter(None, found))


def question(clock, **changes):
    fields = {"id": "q1", "tool": "refund", "args": {"amount": 5}, "original_args": {"amount": "5"}, "session": "s1"}
    fields |= {"context": {}, "call_id": None, "rules": ["p/r"], "reason": "why"}
    return Question(**fields | {"asked": clock.now, "expires": clock.now + 60.5} | changes)


def test_a_new_key_is_empty(manager):
    assert [manager.value(tracker, "s1") for tracker in (COUNT, SUM, FLAG)] == [0, 0, False]
    assert len(manager.value(SET, "s1")) == 0
    assert not manager.value(TEXT, "s1").mentions("x")


def test_a_read_does_not_see_its_own_transactions_adds(manager):
    def work(transaction):
        transaction.add(SUM, SUM.key("s1"), 2)
        transaction.add(SUM, SUM.key("s1"), 3)
        return transaction.read(SUM, SUM.key("s1"))

    assert [manager.transact(work), manager.transact(work)] == [0, 5]


def test_a_sum_is_exact(manager, add):
    add(SUM, 0.1)
    add(SUM, 0.2)
    assert manager.value(SUM, "s1") == 0.3
    add(SUM, Decimal("0.70"))
    add(SUM, 10**40)
    assert repr(manager.value(SUM, "s1")) == repr(10**40 + 1)


@pytest.mark.parametrize(
    ("tracker", "value"),
    [
        *[(SUM, bad) for bad in ("777", -777, -0.5, float("nan"), float("inf"), True, None, [777], 10**777)],
        (SUM, Decimal("1e-777")),
        (FLAG, "777"),
        (TEXT, 777),
        (TEXT, ["a", 777]),
        (SET, object()),
    ],
    ids=lambda value: str(getattr(value, "type", type(value).__name__)),
)
@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_an_unfit_value_is_refused_without_being_quoted(manager, add, tracker, value):
    with pytest.raises(ValueError, match=r"can(not| only)") as caught:
        add(tracker, value)
    assert "777" not in str(caught.value)
    assert manager.entries() == []


def test_false_neither_sets_nor_clears_a_flag(manager, add):
    add(FLAG, False)
    assert manager.value(FLAG, "s1") is False
    add(FLAG, True)
    add(FLAG, False)
    assert manager.value(FLAG, "s1") is True


def test_a_full_tracker_fails_and_forgets_nothing(manager, add, monkeypatch):
    monkeypatch.setattr("guardrails.state.transaction.MAX_RECORD_CHARACTERS", 100)
    add(SET, "first")
    with pytest.raises(ValueError, match="full"):
        add(SET, ["second", "x" * 100])
    assert list(manager.value(SET, "s1")) == ["first"]


def test_adds_can_be_undone_while_questions_stand(manager, clock):
    def work(transaction):
        transaction.add(FLAG, FLAG.key("s1"))
        transaction.put_question(question(clock))
        transaction.discard_adds()
        transaction.add(SUM, SUM.key("s1"), 1)
        mark = transaction.checkpoint()
        transaction.add(SUM, SUM.key("s1"), 2)
        transaction.rollback(mark)

    manager.transact(work)
    assert manager.entries() == [Entry("p/sum", "s1", 1, "sum")]
    assert stored_questions(manager) == [question(clock)]


def test_work_that_raises_writes_nothing(manager):
    def work(transaction):
        transaction.add(COUNT, COUNT.key("s1"))
        raise KeyError

    with pytest.raises(KeyError):
        manager.transact(work)
    assert manager.store.scan("").keys() <= {"identity", "clock"}


def test_work_without_state_touches_no_store(tmp_path):
    manager = StateManager(open_store(tmp_path / "state.db"))
    manager.verify([])
    assert manager.transact(lambda transaction: 7, [COUNT.key("s1")]) == 7
    assert not (tmp_path / "state.db").exists()


@pytest.mark.parametrize("writes", [True, False])
def test_work_is_run_again_if_something_it_only_read_has_changed(manager, add, writes):
    views = []

    def work(transaction):
        views.append(transaction.read(FLAG, FLAG.key("s1")))
        if len(views) == 1:
            add(FLAG)
        (transaction.add if writes else transaction.read)(COUNT, COUNT.key("s1"))

    manager.transact(work)
    assert views == [False, True]
    assert manager.value(COUNT, "s1") == writes


def test_slow_work_is_not_starved_by_quick_work(manager, add, location, clock):
    other_manager = manager if location == "memory" else StateManager(open_store(location), clock)
    done = threading.Event()

    def hammer():
        count = 0
        while not done.is_set():
            other_manager.transact(lambda transaction: transaction.add(COUNT, COUNT.key("s1")))
            count += 1
        return count

    def slow(transaction):
        transaction.add(COUNT, COUNT.key("s1"))
        time.sleep(0.03)

    with ThreadPoolExecutor() as pool:
        quick = pool.submit(hammer)
        try:
            manager.transact(slow)
        finally:
            done.set()
    assert manager.value(COUNT, "s1") == quick.result() + 1


def test_an_event_counts_for_exactly_its_window(manager, add, clock):
    add(HOURLY)
    clock.now += HOUR - 0.001
    assert manager.value(HOURLY, "s1") == 1
    clock.now += 0.0011
    assert manager.value(HOURLY, "s1") == 0


def test_a_clock_that_steps_back_frees_nothing(manager, add, clock):
    add(HOURLY)
    clock.now -= 2 * HOUR
    add(HOURLY)
    assert manager.value(HOURLY, "s1") == 2
    clock.now += 2.9 * HOUR
    assert manager.value(HOURLY, "s1") == 2


@pytest.mark.parametrize("kind", ["count", "sum", "flag"])
@pytest.mark.parametrize("window", [None, HOUR])
@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_a_record_does_not_grow_with_events(manager, add, clock, kind, window):
    tracker = Tracker("p/t", kind, window=window)
    for _ in range(3000):
        clock.now += 3
        add(tracker, 1.25 if kind == "sum" else None)
    assert len(manager.store.read([tracker.key("s1")])[tracker.key("s1")]) < 2000


def test_idle_state_is_forgotten_but_use_keeps_it(store, clock):
    manager = StateManager(store, clock, idle=30 * DAY)
    for key in ("idle", "active"):
        manager.transact(lambda transaction, key=key: transaction.add(FLAG, FLAG.key(key)))
    for _ in range(3):
        clock.now += 29 * DAY
        assert manager.transact(lambda transaction: transaction.read(FLAG, FLAG.key("active")))
    assert [entry.key for entry in manager.entries()] == ["active"]
    assert manager.value(FLAG, "idle") is False


def test_most_reads_write_nothing(manager, add, clock):
    add(FLAG)
    before = manager.store.scan("v ")
    clock.now += HOUR
    manager.transact(lambda transaction: transaction.read(FLAG, FLAG.key("s1")))
    assert manager.store.scan("v ") == before


def test_state_is_kept_for_its_window_even_if_idle_is_shorter(store, clock):
    manager = StateManager(store, clock, idle=60)
    manager.transact(lambda transaction: transaction.add(HOURLY, HOURLY.key("s1")))
    clock.now += HOUR - 1
    assert manager.value(HOURLY, "s1") == 1


@pytest.mark.parametrize("changed", [replace(COUNT, type="sum"), replace(COUNT, per="context.user.id")])
def test_a_changed_tracker_is_refused_at_load_and_at_use_until_it_is_reset(manager, add, changed):
    add(COUNT)
    for attempt in (lambda: manager.verify([changed]), lambda: add(changed, 1), lambda: manager.value(changed, "new")):
        with pytest.raises(TrackerChangedError, match="`guardrails state reset p/count --all`") as caught:
            attempt()
        assert pickle.loads(pickle.dumps(caught.value)).tracker == "p/count"
    assert manager.reset("p/count") == 1
    manager.verify([changed])
    add(changed, 1)
    assert manager.value(changed, "s1") == 1


def test_a_tracker_with_no_values_left_may_change(manager, add, clock):
    add(HOURLY)
    clock.now += 2 * HOUR
    changed = replace(COUNT, type="set")
    manager.verify([changed])
    add(changed, "x")
    assert list(manager.value(changed, "s1")) == ["x"]


def test_a_new_window_counts_old_events_from_the_latest(manager, add, clock):
    add(COUNT)
    clock.now += 2 * HOUR
    add(COUNT)
    manager.verify([HOURLY])
    assert manager.value(HOURLY, "s1") == 2
    clock.now += HOUR
    assert manager.value(HOURLY, "s1") == 0


@pytest.mark.parametrize(("window", "days"), [(None, 20), (90 * DAY, 80)])
def test_a_longer_window_counts_all_that_is_stored(manager, add, clock, window, days):
    add(HOURLY)
    clock.now += 2 * HOUR
    longer = replace(COUNT, window=window)
    manager.verify([longer])
    clock.now += days * DAY
    add(longer)
    assert manager.value(longer, "s1") == 2


def test_entries_need_no_policy_and_can_be_given_back_to_reset(manager, add):
    keys = ["s1", 7, ["a", {"b": 1}], "line\nbreak", "\ud800", "x" * 1000, b"\x00"]
    for key in keys:
        add(COUNT, per=key)
    add(SET, ["a", 1])
    add(TEXT, "Hello  there")
    assert manager.entries("p/set") == [Entry("p/set", "s1", ["a", 1], "set")]
    assert manager.entries("p/text") == [Entry("p/text", "s1", ["hello there"], "text")]
    assert [manager.reset("p/count", entry.key) for entry in manager.entries("p/count")] == [1] * len(keys)
    assert manager.reset("p/count", "s1") == 0
    assert [entry.tracker for entry in manager.entries()] == ["p/set", "p/text"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda record: "2" + record[1:], "newer version"),
        (lambda record: "rubbish", "damaged"),
        (lambda record: record.partition("|")[0] + "|rubbish", "damaged"),
    ],
)
@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_an_unreadable_record_is_an_error_until_it_is_reset(manager, add, spoil, message):
    add(COUNT)
    stored = manager.store.read([COUNT.key("s1")])
    manager.store.commit(stored, {key: spoil(record) for key, record in stored.items()}, 0)
    for attempt in (lambda: manager.value(COUNT, "s1"), lambda: add(COUNT), manager.entries):
        with pytest.raises(StateError, match=message):
            attempt()
    assert manager.reset("p/count", "s1") == 1


def test_a_question_is_taken_once(manager, clock):
    manager.transact(lambda transaction: transaction.put_question(question(clock)))
    assert manager.transact(lambda transaction: transaction.peek_question("q1")) == question(clock)
    taken = manager.transact(lambda transaction: [transaction.take_question("q1") for _ in range(2)])
    assert taken == [question(clock), None]
    assert manager.transact(lambda transaction: transaction.take_question("q1")) is None
    assert stored_questions(manager) == []


def test_a_question_expires_on_time(manager, clock):
    manager.transact(lambda transaction: transaction.put_question(question(clock)))
    clock.now += 60.4
    assert len(stored_questions(manager)) == 1
    clock.now += 0.2
    assert stored_questions(manager) == []
    assert manager.transact(lambda transaction: transaction.take_question("q1")) is None


@pytest.mark.parametrize("writes", [True, False])
def test_a_process_never_trusts_its_own_last_write(shared_location, writes):
    mine, other = (StateManager(open_store(shared_location)) for _ in range(2))

    def count(transaction, writes=True):
        if writes:
            transaction.add(COUNT, COUNT.key("s1"))
        return transaction.read(COUNT, COUNT.key("s1"))

    assert [manager.transact(count) for manager in (mine, mine, other)] == [0, 1, 2]
    assert mine.value(COUNT, "s1") == 3
    assert mine.transact(lambda transaction: count(transaction, writes)) == 3
    mine.transact(count)
    other.reset("p/count")
    changed = replace(COUNT, type="flag")
    assert mine.transact(lambda transaction: transaction.read(changed, changed.key("s1"))) is False


def test_replicas_that_start_together_agree_on_a_secret(shared_location):
    managers = [StateManager(open_store(shared_location)) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        [secret] = set(pool.map(lambda manager: manager.shared_secret("salt"), managers))
    assert len(secret) == 32
    assert managers[0].shared_secret("salt", b"late") == secret
    assert managers[0].shared_secret("other", b"first") == b"first"
