"""A call that did not run spends nothing, and `guard.aio` leaves the event loop free."""

import asyncio
import fcntl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardrails.audit.reading import decisions

BUDGET = """
    name: p
    state:
      spent: {type: sum, from: {tool: refund, value: args.amount}}
      done: {type: set, from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: check(1) && state.spent + args.amount > 500, effect: deny}
      - {id: once, tool: refund, when: args.amount in state.done, effect: deny}
      - {id: big, tool: refund, when: args.amount > 200, effect: ask}
"""
QUICK = {"check": bool}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Pause:
    """An application function that waits until it is released."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, *_):
        self.entered.set()
        return self.released.wait(30)

    async def cancel(self, work):
        task = asyncio.ensure_future(work)
        while not self.entered.is_set():
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        self.released.set()


def test_calls_that_cannot_be_logged_spend_no_budget_and_no_approval(load):
    working = [True]
    guard = load(BUDGET, functions=QUICK, audit=lambda record: working[0])
    asked = guard.before_tool("refund", {"amount": 300}, session="s")
    guard.answer(asked, approved=True, by="ann")
    working.clear()
    denied = [guard.before_tool("refund", {"amount": amount}, session="s") for amount in (100, 100, 300)]
    assert {each.cause for each in (*denied, guard.resume(asked))} == {"log_fault"}
    assert (guard.state.entries(), guard.questions()) == ([], [])
    working.append(True)
    assert guard.resume(asked).effect == guard.before_tool("refund", {"amount": 100}, session="s").effect == "allow"


def test_a_call_that_is_cancelled_before_its_tool_starts_is_given_back(load):
    pause = Pause()
    guard = load(BUDGET, functions={"check": pause})

    @guard.tool(session="s")
    async def refund(amount: int):
        pytest.fail("it ran")

    asyncio.run(pause.cancel(refund(100)))
    eventually(lambda: len(list(decisions())) == 2)
    allowed, withdrawn = decisions()
    assert (withdrawn["cause"], withdrawn["withdraws"], guard.state.entries()) == ("not_run", allowed["id"], [])


def test_a_tool_that_has_started_stays_counted(load):
    pause, guard = Pause(), load(BUDGET, functions=QUICK)

    @guard.tool(session="s")
    async def refund(amount: int):
        pause.entered.set()
        await asyncio.sleep(30)

    asyncio.run(pause.cancel(refund(100)))
    assert guard.state.value("spent", "s") == 100


def test_a_call_that_is_cancelled_while_it_waits_closes_its_question(load):
    pause, guard = Pause(), load(BUDGET, functions=QUICK)

    @guard.tool(session="s", approver=pause)
    async def refund(amount: int):
        pytest.fail("it ran")

    asyncio.run(pause.cancel(refund(300)))
    eventually(lambda: guard.questions(status="rejected"))
    assert guard.state.entries() == []


def threads_of(guard, *calls):
    """For each call, whether its record was written in the event loop's thread."""
    log, found = guard._active.runner._log, []
    write = log.write

    def noting(*given):
        write(*given)
        found.append(threading.current_thread() is threading.main_thread())

    async def decide():
        asyncio.get_running_loop().set_default_executor(closed := ThreadPoolExecutor())
        closed.shutdown()
        for call in calls:
            assert (await guard.aio.before_tool(*call)).effect == "allow"

    log.write = noting
    asyncio.run(decide())
    return found


def test_only_small_events_under_rules_with_no_application_function_are_decided_inline(load, monkeypatch):
    monkeypatch.setattr("guardrails.engine.core.MAX_INLINE_SECONDS", 60)
    guard = load(
        "{defs: {ok: check(1)}, rules: [{id: r, tool: slow, when: '!defs.ok', effect: deny}]}", functions=QUICK
    )
    calls = [("quick", {}), ("quick", {}), ("quick", {"text": "x" * 20_000}), ("slow", {}), ("slow", {}), ("quick", {})]
    assert threads_of(guard, *calls) == [False, True, False, False, False, True]


def test_a_locked_log_is_waited_for_outside_the_event_loop(load, home, monkeypatch):
    monkeypatch.setattr("guardrails.engine.core.MAX_INLINE_SECONDS", 60)
    guard = load("rules: []")

    async def decide():
        await guard.aio.before_tool("warm")
        with (home / "decisions.jsonl").open("rb") as other:
            fcntl.flock(other, fcntl.LOCK_EX)
            task = asyncio.ensure_future(guard.aio.before_tool("warm"))
            await asyncio.sleep(0.02)
            assert not task.done()
        return await task

    assert asyncio.run(decide()).effect == "allow"
    assert len(list(decisions())) == 2
