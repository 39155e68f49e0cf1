import asyncio
import inspect
import io
import sqlite3

import pytest

from guardrails import PolicyWarning, terminal_approver

POLICY = """
    name: p
    state: {paid: {type: count, from: {tool: tip}}}
    rules:
      - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
      - {id: odd, tool: refund, when: args.amount == 77, effect: ask, reason: odd}
      - {id: cap, tool: refund, when: args.amount == 99, effect: rewrite, set: {args.amount: 90}}
      - {id: once, tool: tip, when: state.paid >= 1 || context.user.id == 'eve', effect: deny}
      - {id: hide, hook: after_tool, tool: lookup, effect: rewrite, remove: result.card}
      - {id: calm, hook: on_tool_error, when: error.type == 'KeyError', effect: rewrite, respond: not found}
    """
REFUSED = {"status": "refused", "reason": "too much"}


@pytest.fixture
def guard(load):
    return load(POLICY)


def test_arguments_are_judged_however_they_are_passed(guard):
    @guard.tool
    def refund(order, /, amount: int = 500, *notes: str, urgent=False, **more):
        """Pay back."""
        return order, amount, notes, urgent, more

    assert [refund(1, 500), refund(1, amount="500"), refund(1)] == [REFUSED] * 3
    assert refund(1, "99", "a", "b", urgent=True, x=1) == (1, 90, ("a", "b"), True, {"x": 1})
    assert (refund.__doc__, next(iter(inspect.signature(refund).parameters))) == ("Pay back.", "order")


def test_async_functions_and_methods(guard):
    class Shop:
        @guard.tool(name="refund")
        async def pay_back(self, amount: int):
            return self, amount

    shop = Shop()
    assert inspect.iscoroutinefunction(shop.pay_back)
    assert [asyncio.run(shop.pay_back(amount)) for amount in (5, 500)] == [(shop, 5), REFUSED]


def test_results_and_errors_are_judged(guard):
    @guard.tool
    def lookup(key):
        return {"a": {"card": 1, "name": "x"}, "b": None}[key].copy()

    assert [lookup("a"), lookup("c")] == [{"name": "x"}, "not found"]
    with pytest.raises(AttributeError):
        lookup("b")


def test_the_session_comes_from_the_decorator_or_the_block(guard):
    def tip():
        return "paid"

    ambient, fixed = guard.tool(tip), guard.tool(session=lambda: "s2", context={"user": {"id": "al"}})(tip)
    assert "no `session` was given" in ambient()["reason"]
    with guard.session("s1", {"user": {"id": "al"}}):
        assert [ambient() == "paid", ambient() == "paid", fixed() == "paid"] == [True, False, True]


def broken(decision):
    raise OSError


async def agrees(decision):
    return True, "kim"


@pytest.mark.parametrize(
    ("approver", "expected"),
    [
        (lambda decision: decision.args == {"amount": 77}, "paid"),
        (agrees, "paid"),
        (lambda decision: False, "odd (it was not approved)"),
        (lambda decision: "no", "odd (it was not approved)"),
        (broken, "odd (the approver raised OSError)"),
        (None, "odd (there is nobody to ask for approval)"),
    ],
)
def test_an_approver_answers_questions(guard, approver, expected):
    @guard.tool(approver=approver)
    async def refund(amount: int):
        return {"reason": "paid"}

    assert asyncio.run(refund("77"))["reason"] == expected
    assert guard.questions() == []


@pytest.mark.parametrize(("typed", "runs"), [("y\n", True), ("YES\n", True), ("\n", False), ("", False)])
def test_the_terminal_prompt_shows_the_call_as_text(guard, monkeypatch, capsys, typed, runs):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))

    @guard.tool(approver=terminal_approver)
    def refund(amount: int, note: str):
        return "paid"

    assert (refund(77, "a\n\x1b[2J\u202e") == "paid") is runs
    assert "odd\n  tool: refund\n  amount = 77\n  note = 'a\\n\\x1b[2J\\u202e'\n" in capsys.readouterr().err


def test_a_rule_that_misspells_an_argument_is_reported(load):
    guard = load("rules: [{id: r, tool: refund, when: has(args.amout), effect: deny}]")

    @guard.tool
    def refund(amount: int):
        return "paid"

    with pytest.warns(PolicyWarning, match="did you mean `amount`"):
        assert "amout" in refund(5)["reason"]


@pytest.mark.parametrize(("tool", "args", "effect"), [("tip", {}, "allow"), ("refund", {"amount": 77}, "ask")])
def test_aio_lets_the_event_loop_run_while_the_store_is_locked(guard, home, tool, args, effect):
    guard.before_tool("tip", session="first", context={"user": {"id": "al"}})
    other = sqlite3.connect(home / "state.db", isolation_level=None)
    other.execute("begin immediate")

    async def main():
        asyncio.get_running_loop().call_later(0.05, other.close)
        return await guard.aio.before_tool(tool, args, session="s", context={"user": {"id": "al"}})

    assert asyncio.run(main()).effect == effect
