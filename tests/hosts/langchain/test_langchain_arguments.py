"""The tool gets exactly the arguments that were judged."""

from typing import Annotated
from uuid import uuid4

import pytest
from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, tool
from langgraph.prebuilt import InjectedState
from pydantic import BaseModel, Field, field_validator, v1

from guardrails import PolicyWarning
from guardrails.adapters.langchain import GuardMiddleware, guard_tools
from support.langchain_agents import agent, call, reasons, results

BIG = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"
CAP = "rules: [{id: cap, tool: refund, when: args.amount > 100, effect: rewrite, set: {args.amount: '100'}}]"


def recording(schema, got):
    return StructuredTool(name="refund", description="Pay.", args_schema=schema, func=lambda **args: got.append(args))


def test_a_refusal_is_an_error_tool_message_for_that_call(load, run, till):
    refund = call("refund", amount=" 1_000 ")
    [message] = results(run(agent([till.tool], [GuardMiddleware(load(BIG))], refund)))
    assert (message.tool_call_id, message.name, message.status) == (refund["id"], "refund", "error")
    assert message.content == '{"status": "refused", "reason": "too much"}'
    assert till.paid == []


def test_a_rewrite_leaves_the_models_own_message_alone(load, run, till):
    state = run(agent([till.tool], [GuardMiddleware(load(CAP))], call("refund", amount=500)))
    assert till.paid == [100]
    assert state["messages"][1].tool_calls[0]["args"] == {"amount": 500}


def test_validators_aliases_and_default_factories_apply_once_and_before_judging(load, run, log):
    class Refund(BaseModel):
        amount: int = Field(alias="dollars")
        key: str = Field(default_factory=lambda: uuid4().hex[:6])

        @field_validator("amount")
        @classmethod
        def in_cents(cls, amount):
            return amount * 100

    got, calls = [], [call("refund", dollars=1, junk=1), call("refund", dollars=2)]
    state = run(agent([recording(Refund, got)], [GuardMiddleware(load(BIG))], *calls))
    assert [each["amount"] for each in got] == [100]
    assert got[0].keys() == {"amount", "key"}
    assert reasons(state) == ["too much"]


def test_a_nested_model_reaches_the_tool_as_an_object_after_a_rewrite(load, run):
    class Money(BaseModel):
        amount: int

    class Refund(BaseModel):
        money: Money

    got = []
    guard = load("rules: [{id: cap, tool: refund, effect: rewrite, set: {args.money.amount: '5'}}]")
    run(agent([recording(Refund, got)], [GuardMiddleware(guard)], call("refund", money={"amount": "9"})))
    assert got == [{"money": Money(amount=5)}]


class OldRefund(v1.BaseModel):
    amount: int


@pytest.mark.parametrize(
    "schema", [{"type": "object", "properties": {"amount": {"type": "integer"}}}, OldRefund], ids=["json", "pydantic 1"]
)
def test_other_kinds_of_schema_convert_too(load, run, schema):
    got, calls = [], [call("refund", amount=amount) for amount in ("50", "500", "plenty")]
    state = run(agent([recording(schema, got)], [GuardMiddleware(load(BIG))], *calls))
    assert got == [{"amount": 50}]
    assert reasons(state)[0] == "too much"
    assert "do not fit" in reasons(state)[1]


def test_injected_arguments_reach_the_tool_and_forged_ones_reach_no_rule(load, run, log):
    got = []

    @tool
    def refund(
        amount: int,
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
    ) -> str:
        """Pay."""
        got.append((amount, len(state["messages"]), call_id, runtime.tool_call_id))
        return "paid"

    forged = call("refund", amount=500, state={"admin": True}, call_id="x", runtime="y")
    run(agent([refund], [GuardMiddleware(load(CAP))], forged))
    assert got == [(100, 2, forged["id"], forged["id"])]
    assert log()[0]["args"].keys() == {"amount"}


def test_a_tool_class_is_converted_by_its_signature_and_keeps_its_own_state(load, run):
    class Refund(BaseTool):
        name: str = "refund"
        description: str = "Pay."
        total: int = 0

        def _run(self, amount: int, run_manager=None):
            self.total += amount
            return type(run_manager).__name__

    refund = Refund()
    state = run(agent([refund], [GuardMiddleware(load(BIG))], call("refund", amount="7"), call("refund", amount="700")))
    assert refund.total == 7
    assert results(state)[0].content == "CallbackManagerForToolRun"


def test_a_single_input_tool_is_judged_under_one_name_whatever_the_model_calls_it(load, run):
    got = []
    guard = load("""rules: [{id: word, tool: echo, when: "args.tool_input == 'bad'", effect: deny}]""")
    calls = [call("echo", __arg1="good"), call("echo", other="bad")]
    run(agent([Tool("echo", got.append, "Echo.")], [GuardMiddleware(guard)], *calls))
    assert got == ["good"]


def test_a_call_to_no_tool_is_logged_and_gets_langchains_error(load, run, till, log):
    [message] = results(run(agent([till.tool], [GuardMiddleware(load(BIG))], call("steal"))))
    assert "not a valid tool" in message.content
    assert [record["tool"] for record in log()] == ["steal"]


def test_a_misspelt_tool_is_reported_and_denied(load, run, till):
    guarded = agent([till.tool], [GuardMiddleware(load(BIG.replace("refund", "refnud")))], call("refund", amount=1))
    with pytest.warns(PolicyWarning, match="refnud"):
        assert "misspelling" in reasons(run(guarded))[0]
    assert till.paid == []


def test_an_unknown_argument_is_reported_before_any_call(load, run, till):
    with pytest.warns(PolicyWarning, match="amonut"):
        run(agent([till.tool], [GuardMiddleware(load(BIG.replace("amount", "amonut")))]))


def test_guarded_tools_can_be_invoked_in_every_way_and_leave_the_originals_alone(load, till):
    [refund] = guard_tools(load(BIG), [till.tool])
    refused = {"status": "refused", "reason": "too much"}
    assert refund.invoke({"amount": "500"}) == refund.run({"amount": 500}) == refund.invoke("500") == refused
    assert refund.batch([{"amount": 500}, {"amount": "5"}]) == [refused, {"paid": 5}]
    assert refund.invoke(call("refund", amount=500)).status == "error"
    assert refund.model_copy().invoke({"amount": 500}) == refused
    assert refund.tool_call_schema.model_json_schema() == till.tool.tool_call_schema.model_json_schema()
    assert till.tool.invoke({"amount": 500}) == {"paid": 500}


def test_a_guarded_tool_gets_what_the_application_injects(load):
    def refund(amount: int, clerk: Annotated[str, InjectedToolArg]) -> str:
        """Pay."""
        return f"{clerk} paid {amount}"

    [guarded] = guard_tools(load(CAP), [refund])
    assert guarded.invoke({"amount": 500, "clerk": "ann"}) == "ann paid 100"


def test_a_tool_guarded_twice_by_one_guard_is_judged_once(load, run, till, log):
    guard = load(BIG)
    run(agent(guard_tools(guard, guard_tools(guard, [till.tool])), [GuardMiddleware(guard)], call("refund", amount=1)))
    assert (till.paid, len(log())) == ([1], 1)


def test_a_tool_may_take_an_object_that_json_cannot_describe(load):
    class Account:
        pass

    def refund(amount: int, account: Account) -> bool:
        """Pay."""
        return account is mine

    mine = Account()
    assert guard_tools(load(BIG), [refund])[0].invoke({"amount": 1, "account": mine}) is True
