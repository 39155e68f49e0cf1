"""A windowed budget: against its history, cedarpy and bare transactions; its throughput; and memory for each key."""

import itertools
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import ROOT, duration, race, table
from guardrails import Guard
from guardrails.state import StateManager, Tracker, Transaction, open_store

sys.path.insert(0, str(ROOT / "tests"))
from support import postgres_server, redis_server

EVENTS = SESSIONS = 100_000
SERVER_EVENTS = 5_000
DAY = 86_400
FRESH_USES = 10
THROUGHPUT_SECONDS = 1.5
ARGS = {"amount": 5}
POLICY = """
name: bench
state:
  spent: {type: sum, window: 24h, from: {tool: refund, value: args.amount}}
rules:
  - {id: budget, tool: refund, when: state.spent + args.amount > 1000000000, effect: deny}
"""


def decider(guard, sessions):
    return lambda: guard.before_tool("refund", ARGS, session=next(sessions))


def contenders(policy, location):
    """Time decisions on a key whose window is full of events, and on new keys that each get only a few."""
    events = SERVER_EVENTS if "://" in str(location) else EVENTS
    history = itertools.count(time.time() - DAY, DAY / events)
    clock = history.__next__
    with closing(Guard.load(policy, state=location, audit=None, clock=lambda: clock())) as guard:
        aged = decider(guard, itertools.repeat("aged"))
        assert all(aged().effect == "allow" for _ in range(events))
        clock = time.time
        fresh = decider(guard, (f"s{call // FRESH_USES}" for call in itertools.count()))
        baselines = {"cedarpy": peers.cedar()} if location == "memory" else {}
        if isinstance(location, Path):
            baselines = {"bare": bare_transaction(location.with_name("bare.db"))}
        elif location.startswith("postgres"):
            baselines = {"bare": bare_postgres_transaction(location)}
        return race({"fresh": fresh, "aged": aged, **baselines}, round_seconds=0.02 if events == EVENTS else 0.1)


def bare_transaction(path):
    database = sqlite3.connect(path, isolation_level=None)
    execute = database.cursor().execute
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE budget (key TEXT PRIMARY KEY, spent) WITHOUT ROWID; INSERT INTO budget VALUES ('k', 0)"
    )

    def transact():
        execute("BEGIN IMMEDIATE")
        [(spent,)] = execute("SELECT spent FROM budget WHERE key = ?", ("k",))
        execute("UPDATE budget SET spent = ? WHERE key = ?", (spent + 5, "k"))
        execute("COMMIT")

    return transact


def bare_postgres_transaction(url):
    import psycopg

    connection = psycopg.connect(url)
    connection.execute("CREATE TABLE budget (key text PRIMARY KEY, spent bigint); INSERT INTO budget VALUES ('k', 0)")
    connection.commit()

    def transact():
        [(spent,)] = connection.execute("SELECT spent FROM budget WHERE key = %s FOR UPDATE", ("k",))
        connection.execute("UPDATE budget SET spent = %s WHERE key = %s", (spent + 5, "k"))
        connection.commit()

    return transact


def decide_for_a_while(policy, location, sessions, start, counts):
    with closing(Guard.load(policy, state=location, audit=None)) as guard:
        decide, count = decider(guard, itertools.cycle(sessions)), 0
        start.wait()
        deadline = time.monotonic() + THROUGHPUT_SECONDS
        while time.monotonic() < deadline:
            count += decide().effect == "allow"
    counts.put(count)


def throughput(policy, location, processes, keys):
    """Allowed decisions a second, from processes that all use the same `keys` keys, each in its own order."""
    start, counts = multiprocessing.Barrier(processes), multiprocessing.Queue()
    sessions = [f"t{processes}-{keys}-{number}" for number in range(keys)]
    workers = [
        multiprocessing.Process(
            target=decide_for_a_while, args=(policy, location, random.sample(sessions, keys), start, counts)
        )
        for _ in range(processes)
    ]
    for worker in workers:
        worker.start()
    total = sum(counts.get(timeout=60) for _ in workers)
    for worker in workers:
        worker.join()
    return f"{total / THROUGHPUT_SECONDS:,.0f}"


def round_trips(policy, server, decisions=200):
    """Round trips per decision, from the server's count of client reads."""
    client = server.client()
    with closing(Guard.load(policy, state=server.url, audit=None)) as guard:
        decide = decider(guard, (f"r{call // FRESH_USES}" for call in itertools.count()))
        decide()
        before = client.info("stats")["total_reads_processed"]
        for _ in range(decisions):
            decide()
        return (client.info("stats")["total_reads_processed"] - before - 1) / decisions


def filled(tracker, sessions):
    """A memory store after one event for each of `sessions`, spread over a day."""
    manager = StateManager(open_store("memory"), clock=itertools.count(time.time(), DAY / len(sessions)).__next__)
    value = 5 if tracker.type == "sum" else None
    for key in map(tracker.key, sessions):
        manager.transact(partial(Transaction.add, tracker=tracker, key=key, value=value))
    return manager.store


def session_bytes(tracker):
    stored = filled(tracker, [f"{session:032x}" for session in range(SESSIONS)]).scan("")
    return sum(map(sys.getsizeof, [stored, *stored, *stored.values()]))


def record_size(tracker, events):
    [record] = filled(tracker, ["s"] * events).scan(tracker.prefix).values()
    return len(record)


def mention_row(words):
    manager, tracker = StateManager(open_store("memory")), Tracker("bench/seen", "text")
    key, text = tracker.key("s"), " ".join(f"word{number:05}" for number in range(words))
    manager.transact(lambda transaction: transaction.add(tracker, key, text))

    def look():
        return manager.transact(lambda transaction: transaction.read(tracker, key).mentions("bob@example.org"))

    return f"{len(text) / 1000:,.0f} KB", duration(race({"look": look}, rounds=5)["look"])


def start_stores(stack, folder):
    """The location of each store that processes can share, and the Redis server if there is one."""
    locations, server = {"SQLite": folder / "state.db"}, None
    if reason := redis_server.missing():
        print(f"Redis is skipped: {reason}")
    else:
        server = stack.enter_context(redis_server.RedisServer(folder))
        locations["Redis"] = server.url
    if reason := postgres_server.missing():
        print(f"PostgreSQL is skipped: {reason}")
    else:
        locations["PostgreSQL"] = stack.enter_context(postgres_server.PostgresServer()).url
    return locations, server


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy = folder / "bench.yaml"
        policy.write_text(POLICY)
        shared, server = start_stores(stack, folder)
        locations = {"memory": "memory", **shared}
        times = {name: contenders(policy, location) for name, location in locations.items()}
        table(
            "A windowed-budget decision, with no log",
            [
                "Store",
                f"Key with under {FRESH_USES} events",
                f"After {EVENTS:,} events ({SERVER_EVENTS:,} on a server)",
                "Ratio",
                "Target",
            ],
            [
                (name, duration(t["fresh"]), duration(t["aged"]), f"{t['aged'] / t['fresh']:.2f}", "at most 1.5")
                for name, t in times.items()
            ],
        )
        memory, sqlite = times["memory"], times["SQLite"]
        cedar, bare = memory["cedarpy"], sqlite["bare"]
        rows = [
            (f"cedarpy, stateless ({duration(cedar)}) / memory", f"{cedar / memory['aged']:.2f}", "at least 5"),
            (f"SQLite / bare read and update ({duration(bare)})", f"{sqlite['aged'] / bare:.2f}", "at most 2.5"),
        ]
        if "Redis" in times:
            rows.append(("Redis round trips for a decision", f"{round_trips(policy, server):.2f}", "at most 2"))
        if postgres := times.get("PostgreSQL"):
            name = f"PostgreSQL / bare read and update ({duration(postgres['bare'])})"
            rows.append((name, f"{postgres['aged'] / postgres['bare']:.2f}", "at most 2"))
        table("Against others", ["Measure", "Result", "Target"], rows)
        table(
            "Decisions a second",
            ["Store", "Keys", "1 process", "2", "4"],
            (
                (name, f"{keys:,}", *(throughput(policy, location, processes, keys) for processes in (1, 2, 4)))
                for name, location in locations.items()
                if name != "memory"
                for keys in (1_000, 1)
            ),
        )

    trackers = [Tracker("bench/t", kind, window=window) for kind in ("count", "sum", "flag") for window in (None, DAY)]
    table(
        "Memory",
        ["Tracker", f"{SESSIONS:,} sessions, one event each", "One record, 1,000 events", f"{EVENTS:,} events"],
        [
            (
                tracker.type + (", 24 h window" if tracker.window else ""),
                f"{session_bytes(tracker) / 1e6:.1f} MB",
                *(f"{record_size(tracker, events):,} B" for events in (1_000, EVENTS)),
            )
            for tracker in trackers
        ],
    )
    table("`mentions` of an absent value, in memory", ["Text", "Time"], map(mention_row, (1_000, 10_000, 100_000)))


if __name__ == "__main__":
    main()
