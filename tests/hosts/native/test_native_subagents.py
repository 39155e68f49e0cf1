"""Agents and guarded functions that run inside a tool."""

import pytest

from guardrails.adapters.native import call

BUDGET = """
name: shop
state: {spent: {type: sum, from: {tool: refund, value: args.amount}}}
rules: [{id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny}]
"""
ADMINS = "rules: [{id: admins, tool: refund, when: \"context.user.?role.orValue('') != 'admin'\", effect: deny}]"
ADMIN = {"user": {"id": "ann", "role": "admin"}}


def delegating(make, helper, guard, times=1, run=None, **options):
    def billing():
        return helper.run("refund 900", **(run or {})).text

    return make(*[call("billing")] * times, "done", tools=[billing], guard=guard, **options)


@pytest.mark.parametrize("has_guard", [True, False])
@pytest.mark.parametrize("run", [{}, {"session": "its own"}])
def test_a_subagent_spends_from_its_parents_budget_with_nothing_passed_on(make, load, paid, has_guard, run):
    guard = load(BUDGET)
    helper = make(*[call("refund", amount=60), "ok"] * 3, guard=guard if has_guard else None)
    delegating(make, helper, guard, 2, run).run("hi")
    assert paid == [60]
    delegating(make, helper, guard, 1, run).run("hi")
    assert paid == [60, 60]


@pytest.mark.parametrize(("run", "expected"), [({}, [1]), ({"context": {"user": {"id": "bob"}}}, [])])
def test_a_subagent_has_its_parents_user_unless_it_runs_for_another(make, load, paid, run, expected):
    delegating(make, make(call("refund", amount=1), "ok"), load(ADMINS), run=run).run("hi", context=ADMIN)
    assert paid == expected


def test_a_subagents_questions_go_to_its_parents_approver(make, load, paid):
    guard = load("rules: [{id: all, tool: refund, effect: ask}]")
    delegating(make, make(call("refund", amount=1), "ok"), guard, approver=lambda _: True).run("hi")
    assert paid == [1]


def test_a_subagents_message_does_not_pass_for_the_users(make, load, paid):
    guard = load("""
        name: shop
        state: {said: {type: text, from: {hook: before_agent, value: text}}}
        rules: [{id: asked, tool: refund, when: "!state.said.mentions(string(args.amount))", effect: deny}]
    """)
    helper = make(call("refund", amount=900), call("refund", amount=20), "ok", guard=guard)
    delegating(make, helper, guard).run("refund 20")
    assert paid == [20]


@pytest.mark.parametrize("has_guard", [True, False])
def test_a_function_under_the_guards_decorator_is_counted_once_in_the_runs_session(make, load, paid, has_guard):
    guard = load(BUDGET)

    @guard.tool
    def refund(amount: int):
        paid.append(amount)

    make(*[call("refund", amount=60)] * 2, "ok", tools=[refund], guard=guard if has_guard else None).run("hi")
    assert paid == [60]


@pytest.mark.parametrize(("context", "expected"), [(ADMIN, [1]), (lambda _: None, [])])
def test_an_agents_context_may_be_a_map_or_add_nothing(make, paid, context, expected):
    make(call("refund", amount=1), "ok", policy=ADMINS, context=context).run("hi", context={"user": {"id": "ann"}})
    assert paid == expected
