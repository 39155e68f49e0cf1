"""Arguments, results and errors, and the kinds of tool."""

import asyncio
import json
import sys
from dataclasses import dataclass

import pytest
from agents import (
    Agent,
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    Runner,
    ShellTool,
    ToolGuardrailFunctionOutput,
    ToolOutputImage,
    WebSearchTool,
    function_tool,
    tool_input_guardrail,
)
from agents.mcp import MCPServerStdio
from agents.testing import function_call
from pydantic import BaseModel, field_validator

from guardrails import GuardrailsError, PolicyWarning
from guardrails.adapters.openai_agents import guard_agent
from support.openai_agents import call

BIG = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"
CAP = "rules: [{id: cap, tool: refund, when: args.amount > 100, effect: rewrite, set: {args.amount: '100'}}]"
MASK = """rules: [{id: m, hook: after_tool, effect: rewrite, set: {result: "result.replace('swordfish', '***')"}}]"""
REFUSED = '{"status": "refused", "reason": "too much"}'


@pytest.mark.parametrize(
    ("text", "paid"),
    [
        ('{"amount": "500"}', []),
        ('{"amount": 5, "amount": 500}', []),
        ('{"amount": 500, "amount": 5}', [5]),
        ('{"amount": true}', [1]),
        ('{"amount": 5', []),
        ("[5]", []),
    ],
)
def test_rules_see_what_the_sdk_makes_of_the_json(app, text, paid):
    app.build(BIG, function_call("refund", text, call_id="1"), "done").run()
    assert app.paid == paid
    assert app.log == ["refund allow" if paid else "refund deny"]
    assert paid or json.loads(app.model.results[0])["status"] == "refused"


def test_a_rewrite_reaches_the_tool_and_the_history_keeps_the_models_values(app):
    result = app.build(CAP, call("refund", amount=900), "done").run()
    assert app.paid == [100]
    assert json.loads(result.to_input_list()[1]["arguments"]) == {"amount": 900}


def test_the_tool_gets_the_objects_that_were_judged(app):
    class Order(BaseModel):
        cents: int

        @field_validator("cents")
        @classmethod
        def scale(cls, value):
            return value * 100

    def pay(order: Order) -> str:
        app.paid.append(order.cents)
        return "ok"

    policy = "rules: [{id: big, tool: pay, when: args.order.cents > 100, effect: deny}]"
    calls = [call("pay", order={"cents": cents}) for cents in (1, 2)]
    app.build(policy, *calls, "done", tools=[function_tool(pay)]).run()
    assert app.paid == [100]


def test_the_runs_context_is_not_an_argument_and_rules_read_its_fields(app):
    @dataclass
    class Customer:
        user_id: str
        limit: int
        token: str = "swordfish"

    def refund(ctx: RunContextWrapper[Customer], amount: int) -> str:
        app.paid.append((ctx.context.user_id, amount))
        return "ok"

    policy = "rules: [{id: big, tool: refund, when: args.amount > context.limit, effect: deny}]"
    app.build(policy, call("refund", amount=5), call("refund", amount=50), "done", tools=[function_tool(refund)])
    app.run(context=Customer("ann", 10))
    assert app.paid == [("ann", 5)]
    assert app.records[0]["args"] == {"amount": 5}
    assert "swordfish" not in repr(app.records)


def test_a_decorated_tool_is_judged_once_and_the_original_stays_guarded(app):
    guard = app.load(BIG)

    @guard.tool
    def refund(amount: int) -> str:
        app.paid.append(amount)
        return "ok"

    tool = function_tool(refund)
    app.build(guard, call("refund", amount=5), "done", call("refund", amount=500), "done", tools=[tool]).run()
    assert app.log == ["refund allow"]
    asyncio.run(Runner.run(Agent("plain", model=app.model, tools=[tool]), "hello"))
    assert (app.paid, app.log) == ([5], ["refund allow", "refund deny"])


def test_the_original_agent_is_not_changed_and_a_clone_is_guarded(app):
    app.build(BIG, call("refund", amount=500), "done", call("refund", amount=500), "done")
    original = Agent("plain", model=app.model, tools=[app.refund()])
    app.agent = guard_agent(app.guard, original).clone(tools=[app.refund()])
    app.run()
    assert app.paid == []
    asyncio.run(Runner.run(original, "hello"))
    assert app.paid == [500]


def test_a_hand_built_tool_gets_converted_and_rewritten_json(app):
    async def invoke(context, text):
        app.paid.append(json.loads(text))
        return "ok"

    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    tool = FunctionTool("refund", "", schema, invoke)
    app.build(CAP, call("refund", amount="5"), call("refund", amount=900), "done", tools=[tool]).run()
    assert app.paid == [{"amount": 5}, {"amount": 100}]


def broken() -> str:
    raise ValueError("the key swordfish is wrong")


def test_error_rules_see_the_exception_that_the_sdk_would_turn_into_text(app):
    policy = "rules: [{id: e, hook: on_tool_error, when: error.type == 'ValueError', effect: deny, reason: later}]"
    app.build(policy, call("broken"), "done", tools=[function_tool(broken)]).run()
    assert app.model.results == ['{"status": "error", "reason": "later"}']


def test_the_text_of_a_failure_function_goes_through_the_result_rules(app):
    tool = function_tool(broken, failure_error_function=lambda _, error: str(error))
    app.build(MASK, call("broken"), "done", tools=[tool]).run()
    assert app.model.results == ["the key *** is wrong"]


def test_the_text_of_the_sdks_own_tool_guardrail_is_masked(app):
    rejects = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("no, swordfish"))
    app.build(MASK, call("refund", amount=1), "done", tools=[app.refund(tool_input_guardrails=[rejects])]).run()
    assert (app.paid, app.model.results) == ([], ["no, ***"])


def test_an_unknown_tool_ends_the_run_as_usual(app):
    with pytest.raises(ModelBehaviorError, match="nothing"):
        app.build(BIG, call("nothing")).run()


def test_a_refusal_need_not_fit_the_tools_output_type(app):
    class Receipt(BaseModel):
        paid: int

    def refund(amount: int) -> Receipt:
        return Receipt(paid=amount)

    tool = function_tool(refund, output_type=Receipt)
    app.build(BIG, call("refund", amount=500), call("refund", amount=5), "done", tools=[tool]).run()
    assert app.model.results == [REFUSED, '{"paid":5}']


def test_an_image_stays_beside_the_notice_of_a_rewrite(app):
    def refund(amount: int):
        return ToolOutputImage(image_url="data:image/png;base64,AAAA")

    app.build(CAP, call("refund", amount=900), "done", tools=[function_tool(refund)]).run()
    image, notice = app.model.results[0]
    assert image["type"] == "input_image"
    assert "`amount` is now 100" in notice["text"]


@pytest.mark.parametrize(
    "behaviour", ["stop_on_first_tool", {"stop_at_tool_names": ["refund"]}], ids=["first", "named"]
)
def test_a_result_that_ends_the_run_is_judged_as_the_answer(app, behaviour):
    policy = "rules: [{id: a, hook: after_agent, when: text.contains('paid'), effect: deny, reason: secret}]"
    assert app.build(policy, call("refund", amount=1), tool_use_behavior=behaviour).run().final_output == "secret"


SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("bank")

@server.tool()
def refund(amount: int) -> dict:
    return {"paid": amount, "pin": "swordfish"}

server.run()
"""


def test_the_tools_of_a_local_mcp_server_are_guarded(app):
    policy = """
        rules:
          - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
          - {id: check, tool: refund, when: args.amount == 50, effect: ask}
          - {id: pin, hook: after_tool, effect: rewrite, remove: [result.pin]}
    """

    async def run():
        params = {"command": sys.executable, "args": ["-c", SERVER]}
        async with MCPServerStdio(params, client_session_timeout_seconds=60) as server:
            calls = [call("refund", amount=amount) for amount in ("500", 5, 50)]
            app.build(policy, *calls, "done", tools=[], mcp_servers=[server])
            state = (await Runner.run(app.agent, "hello")).to_state()
            state.approve(*state.get_interruptions())
            await Runner.run(app.agent, state)

    asyncio.run(run())
    assert app.model.results == [REFUSED, '{"paid": 5}', '{"paid": 50}']


def test_a_rule_for_a_tool_that_cannot_be_judged_is_not_silent(app):
    policy = "rules: [{id: no, tool: [shell, web_search], effect: deny}]"
    with pytest.raises(GuardrailsError, match="rules apply to `shell`"):
        app.build(policy, tools=[ShellTool(executor=app.paid.append)])
    with pytest.warns(PolicyWarning, match="the provider runs it"):
        app.build(policy, tools=[WebSearchTool()])


def test_a_hosted_tool_can_be_removed_from_the_request(app):
    policy = """rules: [{id: n, hook: before_model, effect: rewrite, set: {tools: "['refund']"}}]"""
    app.build(policy, "done", tools=[WebSearchTool(), app.refund()]).run()
    assert [tool.name for tool in app.model.last_call.tools] == ["refund"]


def test_a_rule_that_misspells_an_argument_is_reported_when_the_agent_is_guarded(app):
    with pytest.warns(PolicyWarning, match="amount"):
        app.build("rules: [{id: big, tool: refund, when: args.amuont > 100, effect: deny}]")


def test_only_an_unguarded_agent_is_taken(app):
    app.build(BIG)
    with pytest.raises(GuardrailsError, match="already guarded"):
        guard_agent(app.guard, app.agent)
    with pytest.raises(GuardrailsError, match="was given a `str`"):
        guard_agent(app.guard, "support")
