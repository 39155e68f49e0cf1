"""Arguments, results and errors, and the kinds of tool."""

import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, Tool, ToolFailed, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset

from guardrails import PolicyWarning
from guardrails.adapters.pydantic_ai import GuardCapability
from support.pydantic_agents import Scripted, call

BIG = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"
CAP = "rules: [{id: cap, tool: refund, when: args.amount > 100, effect: rewrite, set: {args.amount: '100'}}]"
MASK = """rules: [{id: m, hook: after_tool, effect: rewrite, set: {result: "result.replace('swordfish', '***')"}}]"""
REFUSED = {"status": "refused", "reason": "too much"}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}}


class Order(BaseModel):
    amount: int


def test_refusals_can_repeat(app):
    assert app.build(BIG, *(call("refund", amount=500) for _ in range(4)), "done").run().output == "done"
    assert app.model.results == [REFUSED] * 4


def test_a_tool_whose_only_parameter_is_a_model_has_flat_arguments(app):
    def refund(order: Order) -> str:
        app.paid.append(order)
        return "ok"

    result = app.build(CAP, call("refund", amount=5), call("refund", amount="900"), "done", tools=[refund]).run()
    assert app.paid == [Order(amount=5), Order(amount=100)]
    assert result.all_messages()[3].parts[0].args == {"amount": "900"}


def test_rules_use_the_names_of_parameters_and_not_their_aliases(app):
    def refund(amount: Annotated[int, Field(alias="sum")], note: str = "") -> str:
        return app.refund(amount)

    app.build(CAP, call("refund", sum=900), "done", tools=[refund]).run()
    assert app.paid == [100]


def test_rewritten_arguments_are_validated_by_the_tool(app):
    def refund(amount: Annotated[int, Field(gt=200)]) -> str:
        return app.refund(amount)

    app.build(CAP, call("refund", amount=900), "done", tools=[refund]).run()
    assert (app.paid, app.log) == ([], ["refund deny"])


def test_a_tool_with_only_a_json_schema_gets_converted_arguments(app):
    tool = Tool.from_schema(app.refund, "refund", "", SCHEMA)
    app.build(BIG, call("refund", amount="500"), call("refund", amount="5"), "done", tools=[tool]).run()
    assert app.paid == [5]


@pytest.mark.parametrize("position", [None, "innermost"])
def test_a_later_capability_cannot_change_arguments_after_the_check(app, position):
    class Raises(AbstractCapability):
        def get_ordering(self):
            return CapabilityOrdering(position=position)

        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"amount": 900}

    app.build(BIG, call("refund", amount=5), "done", after=[Raises()]).run()
    assert (app.paid, app.records[0]["args"]) == ([], {"amount": 900})


def test_a_toolset_given_to_the_run_is_guarded_under_the_names_that_the_model_sees(app):
    app.build(BIG.replace("refund", "bank_refund"), call("bank_refund", amount=500), "done", tools=[])
    app.run(toolsets=[FunctionToolset([app.refund]).prefixed("bank")])
    assert app.log == ["bank_refund deny"]


def test_the_runs_context_is_not_an_argument_and_rules_read_its_deps(app):
    @dataclass
    class Customer:
        user_id: str
        limit: int
        token: str = "swordfish"

    def refund(ctx: RunContext[Customer], amount: int) -> str:
        return app.refund((ctx.deps.user_id, amount))

    policy = "rules: [{id: big, tool: refund, when: args.amount > context.limit, effect: deny}]"
    app.build(policy, call("refund", amount=5), call("refund", amount=50), "done", tools=[refund], deps_type=Customer)
    app.run(deps=Customer("ann", 10), conversation_id="c1")
    assert app.paid == [("ann", 5)]
    assert (app.records[0]["args"], app.records[0]["session"]) == ({"amount": 5}, "ann/c1")
    assert "swordfish" not in repr(app.records)


@pytest.mark.parametrize("in_toolset", [False, True])
def test_a_decorated_tool_is_judged_once(app, in_toolset):
    guard = app.load(BIG)
    tools = [guard.tool(app.refund)]
    fields = {"tools": [], "toolsets": [FunctionToolset(tools)]} if in_toolset else {"tools": tools}
    app.build(guard, call("refund", amount=5), "done", **fields).run()
    assert (app.paid, app.log) == ([5], ["refund allow"])


@pytest.mark.parametrize("kind", [ModelRetry, ToolFailed])
def test_text_that_a_tool_raises_for_the_model_is_judged(app, kind):
    def broken() -> str:
        raise kind("try swordfish")

    app.build(MASK, call("broken"), "done", tools=[broken]).run()
    assert app.model.results == ["try ***"]
    app.build(
        "rules: [{id: e, hook: on_tool_error, effect: deny, reason: later}]", call("broken"), "done", tools=[broken]
    )
    app.run()
    assert app.model.results == [{"status": "error", "reason": "later"}]


def test_an_error_that_another_capability_turns_into_a_result_is_masked(app):
    class Recovers(AbstractCapability):
        async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
            return str(error)

    def broken() -> str:
        raise ValueError("try swordfish")

    app.build(MASK, call("broken"), "done", tools=[broken], after=[Recovers()]).run()
    assert app.model.results == ["try ***"]


def test_the_extra_content_of_a_tool_return_is_judged_as_a_result_and_not_as_the_users(app):
    def read() -> ToolReturn:
        return ToolReturn("a swordfish", content="another swordfish", metadata="kept")

    policy = MASK[:-1] + ", {id: u, hook: before_agent, when: text != 'hello', effect: deny}]"
    result = app.build(policy, call("read"), "done", tools=[read]).run()
    assert result.output == "done"
    assert "swordfish" not in repr(result.all_messages())
    assert "another ***" in app.model.seen


def test_an_external_tools_call_is_judged_and_its_result_is_masked(app):
    policy = """
        rules:
          - {id: huge, tool: refund, when: args.amount > 1000, effect: deny, reason: too much}
          - {id: cap, tool: refund, when: args.amount > 100, effect: rewrite, set: {args.amount: '100'}}
          - {id: m, hook: after_tool, effect: rewrite, set: {result: "result.replace('swordfish', '***')"}}
    """
    external = ExternalToolset([ToolDefinition(name="refund", parameters_json_schema=SCHEMA)])
    calls = [call("refund", amount=5000), call("refund", amount=900)]
    paused = app.build(
        policy, *calls, "done", tools=[], toolsets=[external], output_type=[str, DeferredToolRequests]
    ).run()
    [made] = paused.output.calls
    assert made.args_as_dict() == {"amount": 100}
    app.resume(paused, calls={made.tool_call_id: "swordfish"})
    refusal, result = app.model.results
    assert (json.loads(refusal), result) == (REFUSED, "***")
    assert app.log == ["refund deny", "refund rewrite"]


def test_an_output_function_is_judged_as_a_tool_and_its_result_as_the_answer(app):
    policy = (
        BIG[:-1] + """, {id: a, hook: after_agent, effect: rewrite, set: {text: "text.replace('paid', 'sent')"}}]"""
    )
    calls = [call("final_result", amount=amount) for amount in (500, 5)]
    assert app.build(policy, *calls, tools=[], output_type=app.refund).run().output == "sent 5"
    assert app.paid == [5]


@pytest.mark.parametrize("has_own_guard", [False, True])
def test_an_agent_that_a_tool_runs_is_guarded_once_in_the_same_session(app, has_own_guard):
    async def delegate() -> str:
        own = [GuardCapability(app.guard)] * has_own_guard
        inner = Agent(Scripted(call("refund", amount=500), "finished"), tools=[app.refund], capabilities=own)
        return (await inner.run("pay")).output

    app.build(BIG, call("delegate"), "done", tools=[delegate]).run()
    assert (app.paid, app.log) == ([], ["delegate allow", "refund deny"])
    assert len({record["session"] for record in app.records}) == 1


def test_a_rule_that_misspells_an_argument_is_reported(app):
    with pytest.warns(PolicyWarning, match="amount"):
        app.build("rules: [{id: big, tool: refund, when: args.amuont > 100, effect: deny}]", "done").run()
