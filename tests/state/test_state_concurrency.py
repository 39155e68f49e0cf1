"""One budget, spent by many threads and processes, some of which die."""

import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import guardrails

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

BUDGET = """
    name: p
    state:
      spent: {type: sum, per: context.team, window: 24h, from: {tool: pay, value: args.amount}}
      calls: {type: count, per: context.team, from: {tool: pay, when: args.counted}}
    rules:
      - {id: budget, tool: pay, when: state.spent + args.amount > context.limit, effect: deny, reason: spent}
      - {id: check, tool: pay, when: has(args.check), effect: ask}
"""


def pay(guard, limit, counted=False, **args):
    args |= {"amount": 2.5, "counted": counted}
    return guard.before_tool("pay", args, session="s", context={"team": "t", "limit": limit})


def spend_in_four_threads(guard):
    with ThreadPoolExecutor(4) as pool:
        # Every other call changes two keys.
        return [decision.reason for decision in pool.map(lambda call: pay(guard, 1000, call % 2 == 0), range(160))]


def load_and_spend(policy, location):
    return spend_in_four_threads(guardrails.Guard.load(policy, state=location, audit=None))


def report(start, results, job, arguments):
    start.wait()
    results.put(job(*arguments))


def in_four_processes(job, *arguments):
    context = multiprocessing.get_context("fork")
    start, results = context.Barrier(4), context.Queue()
    workers = [context.Process(target=report, args=(start, results, job, arguments), daemon=True) for _ in range(4)]
    for worker in workers:
        worker.start()
    outcomes = Counter(outcome for _ in workers for outcome in results.get(timeout=120))
    for worker in workers:
        worker.join()
    return outcomes


def totals(guard):
    return {entry.tracker: entry.value for entry in guard.state.entries()}


def test_four_processes_of_four_threads_spend_exactly_the_budget(write, load, shared_location):
    assert in_four_processes(load_and_spend, write(BUDGET), shared_location) == {"": 400, "spent": 240}
    assert totals(load(BUDGET, state=shared_location))["p/spent"] == 1000


def test_a_guard_used_before_a_fork_spends_exactly_the_budget(load, shared_location):
    guard = load(BUDGET, state=shared_location, audit=None)
    assert pay(guard, 1000).effect == "allow"
    assert in_four_processes(spend_in_four_threads, guard) == {"": 399, "spent": 241}
    assert totals(guard)["p/spent"] == 1000


def test_sixteen_threads_spend_exactly_the_budget_in_memory(load):
    guard = load(BUDGET, state="memory", audit=None)
    with ThreadPoolExecutor(4) as pool:
        reasons = Counter(reason for batch in pool.map(spend_in_four_threads, [guard] * 4) for reason in batch)
    assert reasons == {"": 400, "spent": 240}


def test_one_of_many_processes_gets_to_use_an_answer(load, shared_location):
    guard = load(BUDGET, state=shared_location, audit=None)
    ids = [pay(guard, 1000, check=True).id for _ in range(20)]
    outcomes = in_four_processes(lambda: [guard.resolve(id, approved=True, by="a").effect for id in ids])
    assert outcomes == {"allow": 20, "deny": 60}
    assert totals(guard)["p/spent"] == 50


def test_no_allowed_call_is_uncounted_after_a_kill(load, shared_location, tmp_path):
    receipts = tmp_path / "receipts"
    receipts.touch()

    def work():
        guard = load(BUDGET, state=shared_location, audit=None)
        file = os.open(receipts, os.O_WRONLY | os.O_APPEND)
        while True:
            if pay(guard, 10**9, counted=True).effect == "allow":
                os.write(file, b".")

    for kills in range(1, 6):
        worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        goal = receipts.stat().st_size + 100
        worker.start()
        while receipts.stat().st_size < goal and worker.is_alive():
            time.sleep(0.003)
        worker.kill()
        worker.join()
        allowed, stored = receipts.stat().st_size, totals(load(BUDGET, state=shared_location))
        assert goal <= allowed <= stored["p/calls"] <= allowed + kills
        assert stored["p/spent"] == 2.5 * stored["p/calls"]
