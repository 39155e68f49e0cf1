"""Outside facts: `Lookup`, and what the log and replay make of them."""

import asyncio
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest

from guardrails import AuditLog, GuardrailsError, Lookup
from guardrails.audit.reading import decisions
from guardrails.cli import main
from support.shared import ROOT

POLICY = """
    rules:
      - {id: limit, tool: pay, when: args.amount > 10 && args.amount > tenant(context.tenant).limit, effect: deny,
         reason: "over ${tenant(context.tenant).limit}"}
"""


def pay(guard, amount=500, tenant="acme"):
    return guard.before_tool("pay", {"amount": amount}, context={"tenant": tenant}, session="s")


class Tenants:
    def __init__(self):
        self.calls, self.limit, self.open = [], 100, threading.Event()
        self.open.set()

    def __call__(self, name):
        self.calls.append(name)
        assert self.open.wait(30)
        return {"limit": self.limit, "owner": "ann@example.com"}


@pytest.mark.parametrize("wrap", [Lookup, lambda function: function])
def test_a_function_runs_only_if_needed_and_once_for_a_decision(load, wrap):
    guard = load(POLICY, functions={"tenant": wrap(tenants := Tenants())})
    assert (pay(guard, 5).effect, tenants.calls) == ("allow", [])
    assert (pay(guard).reason, tenants.calls) == ("over 100", ["acme"])


def test_the_cache_expires_by_the_guards_clock_is_bounded_and_keeps_no_failure(load):
    now, tenants = [1_800_000_000], Tenants()
    lookup = Lookup(lambda name: tenants(name) if name != "bad" else tenants(name)[0], cache="60s", max_cached=2)
    guard = load(POLICY, functions={"tenant": lookup}, clock=lambda: now[0])
    for name in ["a", "a", "b", "c", "a", "bad", "bad", "a"]:
        pay(guard, tenant=name)
    now[0] += 60
    pay(guard, tenant="a")
    assert tenants.calls == ["a", "b", "c", "a", "bad", "bad", "a"]


def test_identical_lookups_at_the_same_time_share_one_call(load):
    tenants, arrived = Tenants(), threading.Semaphore(0)
    tenants.open.clear()

    class Counting(Lookup):
        def fetch(self, *given):
            arrived.release()
            return super().fetch(*given)

    guard = load(POLICY, functions={"tenant": Counting(tenants, timeout="30s", cache="1m")})
    with ThreadPoolExecutor(8) as pool:
        made = [pool.submit(pay, guard) for _ in range(8)]
        assert all(arrived.acquire(timeout=30) for _ in made)
        tenants.open.set()
    assert ({each.result().reason for each in made}, tenants.calls) == ({"over 100"}, ["acme"])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_timeout_fails_closed_and_a_loop_waits_only_once(load, is_async):
    tenants = Tenants()
    tenants.open.clear()

    async def forever(name):
        tenants.calls.append(name)
        await asyncio.sleep(30)

    policy = "rules: [{id: r, when: 'args.all.exists(name, tenant(name).limit > 1)', effect: deny}]"
    guard = load(policy, functions={"tenant": Lookup(forever if is_async else tenants, timeout=0.05)})
    decision = guard.before_tool("pay", {"all": list("abcdef")})
    tenants.open.set()
    assert (decision.cause, "did not answer within 0.05 s" in decision.reason) == ("rule_failed", True)
    assert len(tenants.calls) <= 1


@pytest.mark.parametrize(
    "wrap", [Lookup, lambda function: function, lambda function: Lookup(lambda name: function(name))]
)
def test_under_aio_an_async_function_runs_in_the_callers_loop(load, wrap):
    loops = []

    async def tenant(name):
        loops.append(asyncio.get_running_loop())
        return {"limit": 100}

    async def decide():
        made = [await guard.aio.before_tool("pay", {"amount": 500}, context={"tenant": "a"}) for _ in range(3)]
        return {each.reason for each in made}, set(loops) == {asyncio.get_running_loop()}

    guard = load(POLICY, functions={"tenant": wrap(tenant)})
    assert asyncio.run(decide()) == ({"over 100"}, True)
    assert pay(guard).reason == "over 100"


def test_no_function_runs_while_the_store_is_locked(load, monkeypatch):
    policy = """
        name: p
        state: {n: {type: count, from: {}}}
        rules: [{id: r, tool: pay, when: probe(state.n) > 1000, effect: deny}]
    """
    monkeypatch.setattr("guardrails.state.contention.OPTIMISTIC_RETRIES", 0)
    seen = []

    def probe(count):
        seen.append(count)
        if count < 3:  # another thread gets in first, which it could not do under the store's lock
            with ThreadPoolExecutor() as pool:
                assert pool.submit(other.before_tool, "other", session="s").result().effect == "allow"
        return count

    guard, other = (load(policy, functions={"probe": probe}) for _ in range(2))
    assert (pay(guard).effect, seen) == ("allow", [0, 1, 2, 3])


def test_facts_and_state_are_logged_masked_and_content_is_not(load):
    policy = """
        name: p
        state: {spent: {type: sum, from: {value: args.amount}}, seen: {type: set, from: {value: args.amount}}}
        rules:
          - {id: limit, when: state.spent + size(state.seen) > tenant(args.pin).limit, effect: deny}
          - {id: text, hook: before_agent, when: tenant(text).limit < 0, effect: deny}
    """
    guard = load(policy, functions={"tenant": Tenants()}, audit=AuditLog(mask_paths=["args.pin"]))
    for _ in range(2):
        guard.before_tool("pay", {"amount": 100.5, "pin": "swordfish"}, session="s")
    guard.before_agent("my private words")
    allowed, denied, said = decisions()
    assert ("state" in allowed, denied["state"]) == (False, {"p/spent": 100.5, "p/seen": {"size": 1}})
    assert said["facts"] == [{"function": "tenant", "value": {"limit": 100, "owner": "[REDACTED:email]"}}]
    assert "swordfish" not in repr(denied)


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("", "", "0 would change, 0 unknown"),
        (".limit, effect", ".limit * 10, effect", "2 would change, 0 unknown"),
        ("> tenant(context.tenant).limit", "> size(tenant(context.tenant).owner)", "0 would change, 3 unknown"),
        ("> tenant(context.tenant)", "> tenant(context.tenant + '!')", "0 would change, 3 unknown"),
    ],
)
def test_replay_uses_the_logged_facts_and_needs_no_functions(load, write, capsys, old, new, summary):
    guard = load(POLICY, functions={"tenant": (tenants := Tenants())})
    pay(guard)
    pay(guard, tenant="bob@example.com")
    tenants.limit = 1000
    pay(guard)
    main(["replay", "--policy", str(write(POLICY.replace(old, new)))])
    assert summary in capsys.readouterr().out


def test_the_http_classifier_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "http_classifier.py"))
    allowed, denied, down = capsys.readouterr().out.splitlines()
    assert (allowed, denied) == ("allow: Your order has shipped.", "deny: this reads as abusive (score 0.97)")
    assert "could not be evaluated" in down


def test_a_function_gets_an_object_as_data(load):
    @dataclass
    class Tenant:
        name: str

    guard = load(POLICY, functions={"tenant": (tenants := Tenants())})
    assert (pay(guard, tenant=Tenant("acme")).reason, tenants.calls) == ("over 100", [{"name": "acme"}])


def test_expired_values_leave_the_cache(load):
    now, lookup = [1_800_000_000], Lookup(Tenants(), cache="60s")
    guard = load(POLICY, functions={"tenant": lookup}, clock=lambda: now[0])
    for name in "abc":
        pay(guard, tenant=name)
        now[0] += 60
    assert len(lookup._cached) <= 1


def test_an_async_lookup_that_outlives_its_timeout_still_counts_as_running(load, monkeypatch):
    release = threading.Event()

    async def stubborn(name):
        while not release.is_set():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)

    monkeypatch.setattr("guardrails.functions.lookup.MAX_RUNNING", 2)
    guard = load(POLICY, functions={"tenant": Lookup(stubborn, timeout=0.02)})
    reasons = [pay(guard, tenant=name).reason for name in "abc"]
    release.set()
    assert ["did not answer" in reason for reason in reasons] == [True, True, False]
    assert "could not be evaluated" in reasons[2]


@pytest.mark.parametrize("limit", [None, -1, 1.5])
def test_the_caches_limit_cannot_be_switched_off(limit):
    with pytest.raises(GuardrailsError, match="`max_cached` must be"):
        Lookup(len, max_cached=limit)
