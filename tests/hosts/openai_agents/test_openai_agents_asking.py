"""Pausing and resuming, sessions, handoffs and agents used as tools."""

import asyncio
import json

import pytest
from agents import Agent, RunConfig, Runner, RunState, SQLiteSession, function_tool, handoff

from support.openai_agents import Scripted, call

ASK = """
    name: policy
    state: {calls: {type: count, from: {hook: before_tool}}}
    rules:
      - {id: huge, tool: refund, when: args.amount > 1000, effect: deny, reason: too much}
      - {id: check, tool: refund, when: args.amount > 100, effect: ask, reason: a person must agree}
      - {id: busy, when: state.calls > 20, effect: deny}
"""


def stored(app, result):
    return asyncio.run(RunState.from_string(app.agent, result.to_state().to_string()))


def approved(state, **options):
    for item in state.get_interruptions():
        state.approve(item, **options)
    return state


def test_a_run_with_no_session_keeps_its_own_across_a_pause_and_siblings_are_not_repeated(app):
    paused = app.build(ASK, [call("refund", amount=500), call("refund", amount=5)], "done").run()
    assert (app.paid, len(paused.interruptions)) == ([5], 1)
    assert app.run(approved(stored(app, paused))).final_output == "done"
    assert app.paid == [5, 500]
    assert sorted(app.log) == ["refund allow", "refund allow", "refund ask"]
    assert len({record["session"] for record in app.records}) == 1


def test_an_unanswered_call_stays_paused_and_is_asked_about_once(app):
    again = app.run(stored(app, app.build(ASK, call("refund", amount=500), "done").run()))
    assert (app.paid, len(again.interruptions), app.log) == ([], 1, ["refund ask"])
    app.run(approved(stored(app, again)))
    assert app.paid == [500]


def test_an_answer_given_to_the_guard_is_used_on_resuming(app):
    paused = app.build(ASK, call("refund", amount=500), "done").run()
    [question] = app.guard.questions()
    app.guard.answer(question.id, approved=True, by="ann")
    assert app.run(stored(app, paused)).final_output == "done"
    assert (app.paid, app.records[-1]["answer"]["by"]) == ([500], "ann")


def test_a_yes_in_the_state_does_not_stand_for_named_approvers(app):
    policy = "rules: [{id: two, tool: refund, effect: ask, approvers: {when: approver.id != 'eve', count: 2}}]"
    again = app.run(approved(stored(app, app.build(policy, call("refund", amount=5), "done").run())))
    assert (app.paid, len(again.interruptions)) == ([], 1)
    for name in ("ann", "bob"):
        app.guard.answer(app.guard.questions()[0].id, approved=True, by=name)
    app.run(stored(app, again))
    assert app.paid == [5]


def test_a_rejection_is_logged_and_its_message_is_passed_on(app):
    state = stored(app, app.build(ASK, call("refund", amount=500), "done").run())
    state.reject(*state.get_interruptions(), rejection_message="ask for less")
    app.run(state)
    assert (app.paid, app.log) == ([], ["refund ask", "refund deny"])
    assert "ask for less" in json.loads(app.model.results[0])["reason"]


def test_a_stored_run_cannot_be_resumed_twice(app):
    paused = app.build(ASK, call("refund", amount=500), "done", "done").run()
    for state in (stored(app, paused), stored(app, paused)):
        app.run(approved(state))
    assert app.paid == [500]


def test_always_approve_covers_one_call(app):
    paused = app.build(ASK, call("refund", amount=500), call("refund", amount=600), "done").run()
    again = app.run(approved(stored(app, paused), always_approve=True))
    assert (app.paid, len(again.interruptions)) == ([500], 1)


def test_arguments_that_validation_changes_pause_nothing(app):
    assert app.build(ASK, call("refund", amount="5"), "done").run().final_output == "done"
    assert app.paid == [5]


def test_nobody_is_asked_about_a_call_that_is_denied(app):
    tools = [app.refund(needs_approval=True)]
    assert app.build(ASK, call("refund", amount=5000), "done", tools=tools).run().final_output == "done"
    assert app.log == ["refund deny"]


def test_a_yes_to_the_tools_own_question_does_not_answer_the_guards(app):
    own = app.build(ASK, call("refund", amount=500), "done", tools=[app.refund(needs_approval=True)]).run()
    guards = app.run(approved(stored(app, own)))
    assert (app.paid, len(guards.interruptions), app.log) == ([], 1, ["refund ask"])
    app.run(approved(stored(app, guards)))
    assert (app.paid, app.log) == ([500], ["refund ask", "refund allow"])


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"session": SQLiteSession("c1")},
        lambda: {"conversation_id": "c1"},
        lambda: {"run_config": RunConfig(group_id="c1")},
    ],
    ids=["session", "conversation", "group"],
)
def test_the_session_comes_from_the_run(app, options):
    app.build(ASK, call("refund", amount=5), "done").run(context={"user_id": "ann"}, **options())
    assert app.records[0]["session"] == "ann/c1"


def test_run_sync_is_guarded(app):
    app.build(ASK, call("refund", amount=5000), "done")
    assert Runner.run_sync(app.agent, "hello").final_output == "done"
    assert app.log == ["refund deny"]


def billing(app, *turns):
    return Agent("billing", model=Scripted(*turns), tools=[app.refund()])


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["agent", "handoff"])
def test_the_target_of_a_handoff_is_guarded_and_can_pause(app, wrap):
    target = billing(app, call("refund", amount=5000), call("refund", amount=500), "done")
    target.handoffs.append(target)
    paused = app.build(ASK, call("transfer_to_billing"), tools=[], handoffs=[wrap(target)]).run()
    assert app.run(approved(stored(app, paused))).final_output == "done"
    assert app.paid == [500]
    assert app.log == ["transfer_to_billing allow", "refund deny", "refund ask", "refund allow"]


def test_a_rule_can_deny_a_handoff(app):
    policy = "rules: [{id: no, tool: transfer_to_billing, effect: deny, reason: closed}]"
    result = app.build(policy, call("transfer_to_billing"), "done", handoffs=[billing(app)]).run()
    assert result.last_agent.name == "support"
    assert app.model.results == ['{"status": "refused", "reason": "closed"}']


def test_a_history_that_a_handoff_folds_into_one_message_stays_masked(app):
    policy = """rules: [{id: m, hook: before_agent, effect: rewrite, set: {text: "text.replace('swordfish', '*')"}}]"""
    target = billing(app, "done")
    app.build(policy, call("transfer_to_billing"), handoffs=[handoff(target, nest_handoff_history=True)])
    app.run('say "swordfish"\nnow')
    assert "say" in target.model.seen
    assert "swordfish" not in target.model.seen


@pytest.mark.parametrize("save", [stored, lambda app, result: result.to_state()], ids=["as text", "in memory"])
@pytest.mark.parametrize("is_approved", [True, False])
def test_an_agent_used_as_a_tool_is_guarded_and_its_question_reaches_the_caller(app, save, is_approved):
    inner = billing(app, call("refund", amount=5000), call("refund", amount=500), "finished")
    app.build(ASK, call("billing", input="pay"), "done", tools=[inner.as_tool("billing", "")])
    state = save(app, app.run())
    (state.approve if is_approved else state.reject)(*state.get_interruptions())
    assert app.run(state).final_output == "done"
    assert app.paid == [500] * is_approved
    assert app.log == ["billing allow", "refund deny", "refund ask", "refund allow" if is_approved else "refund deny"]
    assert len({record["session"] for record in app.records}) == 1
    assert app.model.results == ["finished"]


def test_an_agent_that_a_tool_runs_by_hand_is_guarded(app):
    async def delegate() -> str:
        return (await Runner.run(billing(app, call("refund", amount=5000), "finished"), "pay")).final_output

    app.build(ASK, call("delegate"), "done", tools=[function_tool(delegate)]).run()
    assert (app.paid, app.log) == ([], ["delegate allow", "refund deny"])


def test_a_guarded_agent_is_guarded_behind_one_that_is_not(app):
    app.build(ASK, call("refund", amount=5000), "done")
    front = Agent("front", model=Scripted(call("transfer_to_support")), handoffs=[app.agent])
    asyncio.run(Runner.run(front, "hello"))
    assert app.log == ["refund deny"]
