"""Deferred calls."""

import pytest
from pydantic_ai import ApprovalRequired, DeferredToolRequests, RunContext, Tool, ToolApproved, ToolDenied
from pydantic_ai.capabilities import HandleDeferredToolCalls

from support.pydantic_agents import call

ASK = "rules: [{id: check, tool: refund, when: args.amount > 100, effect: ask, reason: a person must agree}]"
PAUSES = {"output_type": [str, DeferredToolRequests]}


def pause(app, **fields):
    made = call("refund", amount=500)
    return made.tool_call_id, app.build(ASK, made, "done", "done", **PAUSES, **fields).run()


def test_the_request_describes_the_question_and_the_log_says_who_answered(app):
    call_id, paused = pause(app)
    question = app.guard.questions()[0].id
    assert paused.output.metadata[call_id] == {
        "question": question,
        "reason": "a person must agree",
        "args": {"amount": 500},
    }
    app.resume(paused, approvals={call_id: True}, answered_by={call_id: "ann"})
    assert (app.paid, app.records[-1]["answer"]["by"]) == ([500], "ann")
    assert len({record["session"] for record in app.records}) == 1


def test_siblings_are_not_repeated_and_their_results_are_not_judged_again(app):
    policy = (
        ASK[:-1]
        + ", {id: p, hook: after_tool, tool: lookup, when: result.pin > 0, effect: rewrite, remove: [result.pin]}]"
    )

    def lookup() -> dict:
        app.paid.append("lookup")
        return {"order": "A1", "pin": 1}

    app.build(policy, [call("lookup"), call("refund", amount=500)], "done", tools=[lookup, app.refund], **PAUSES)
    app.resume(app.run(), approve_all=True)
    assert (app.paid, app.model.results) == (["lookup", 500], [{"order": "A1"}, "paid 500"])


def test_a_yes_does_not_cover_a_call_that_was_edited_in_the_history(app):
    _, paused = pause(app)
    history = paused.all_messages()
    history[1].parts[0].args = {"amount": 9000}
    app.resume(paused, history, approve_all=True)
    assert app.paid == []


def test_a_yes_does_not_cover_other_arguments(app):
    call_id, paused = pause(app)
    app.resume(paused, approvals={call_id: ToolApproved(override_args={"amount": 9000})})
    assert app.paid == []


def test_a_history_cannot_be_resumed_twice(app):
    _, paused = pause(app)
    for _ in range(2):
        app.resume(paused, approve_all=True)
    assert app.paid == [500]


def test_a_yes_to_the_tools_own_question_does_not_answer_the_guards(app):
    _, own = pause(app, tools=[Tool(app.refund, requires_approval=True)])
    guards = app.resume(own, approve_all=True)
    assert (app.paid, app.log) == ([], ["refund ask"])
    app.resume(guards, approve_all=True)
    assert app.paid == [500]


def test_a_call_whose_tool_raises_its_own_question_is_counted_once(app):
    def refund(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return app.refund(amount)

    app.resume(app.build(ASK, call("refund", amount=5), "done", tools=[refund], **PAUSES).run(), approve_all=True)
    assert (app.paid, app.log) == ([5], ["refund allow"])


def test_a_rejection_is_logged_with_its_author_and_the_history_has_the_refusal(app):
    call_id, paused = pause(app)
    result = app.resume(paused, approvals={call_id: ToolDenied("ask for less")}, answered_by={call_id: "ann"})
    assert (app.log, app.records[-1]["answer"]["by"]) == (["refund ask", "refund deny"], "ann")
    [shown] = app.model.results
    assert "ask for less" in shown["reason"]
    assert result.all_messages()[2].parts[0].content == shown


def test_a_yes_in_the_results_does_not_stand_for_named_approvers(app):
    policy = "rules: [{id: two, tool: refund, effect: ask, approvers: {when: approver.id != 'eve', count: 2}}]"
    again = app.resume(app.build(policy, call("refund", amount=5), "done", **PAUSES).run(), approve_all=True)
    assert app.paid == []
    [question] = again.output.metadata.values()
    for name in ("ann", "bob"):
        app.guard.answer(question["question"], approved=True, by=name)
    app.resume(again, approve_all=True)
    assert app.paid == [5]


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_handler_can_answer_during_the_run(app, is_approved):
    def handler(ctx, requests):
        return requests.build_results(approvals={made.tool_call_id: is_approved for made in requests.approvals})

    app.build(ASK, call("refund", amount=500), "done", after=[HandleDeferredToolCalls(handler)]).run()
    assert app.paid == [500] * is_approved
    assert app.log == ["refund ask", "refund allow" if is_approved else "refund deny"]


def test_the_output_type_of_the_run_decides_whether_it_can_pause(app):
    assert app.build(ASK, call("refund", amount=500)).run(**PAUSES).output.approvals
    assert app.build(ASK, call("refund", amount=500), "done", **PAUSES).run(output_type=str).output == "done"
    assert "nobody to ask" in app.model.results[0]["reason"]
