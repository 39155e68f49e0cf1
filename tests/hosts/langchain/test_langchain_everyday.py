"""Ordinary programs: tools that are set up late, fail or call a model, and users of every kind."""

import asyncio
import copy

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool, ToolException

from guardrails.adapters.langchain import GuardedToolNode, GuardMiddleware, guard_tools
from guardrails.errors import GuardrailsError
from support.langchain_agents import agent, call, graph, model, reasons, results

BUDGET = """
name: shop
state: {spent: {type: sum, from: {tool: refund, value: args.amount}}}
rules: [{id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny, reason: spent}]
"""
REFUSAL = {"status": "refused", "reason": "spent"}
REDACT = """rules: [{id: mask, hook: after_tool, effect: rewrite, set: {result: "redact(result, ['email'])"}}]"""


def failing(**options):
    def fetch():
        """Fetch."""
        raise ToolException("no mailbox ann@example.com")

    return StructuredTool.from_function(fetch, **options)


def test_an_error_that_langchain_shows_the_model_goes_through_the_result_rules(load, run):
    guard = load(REDACT)
    for runnable in (
        agent([failing(handle_tool_error=True)], [GuardMiddleware(guard)], call("fetch")),
        graph(model(call("fetch")), GuardedToolNode(guard, [failing()], handle_tool_errors=True)),
    ):
        [message] = results(run(runnable))
        assert ("no mailbox [REDACTED:email]" in message.text, message.status) == (True, "error")


def test_a_handled_error_can_be_withheld_and_is_not_counted_as_a_result(load, run):
    guard = load("""
        name: shop
        state: {done: {type: count, from: {hook: after_tool, outcome: any}}}
        rules:
          - {id: once, when: state.done > 0, effect: deny, reason: done already}
          - {id: at, hook: after_tool, when: result.contains('@'), effect: deny, reason: private}
    """)
    guarded = agent([failing(handle_tool_error=True)], [GuardMiddleware(guard)], call("fetch"), call("fetch"))
    assert reasons(run(guarded)) == ["private", "private"]


def test_a_guarded_copy_can_be_set_up_and_copied_like_any_tool(load):
    [guarded] = guard_tools(load(REDACT), [failing()])
    guarded.handle_tool_error = True
    assert guarded.invoke({}) == copy.deepcopy(guarded).invoke({}) == "no mailbox [REDACTED:email]"


def test_a_guarded_copys_functions_are_guarded_in_the_session_of_the_block(load, till):
    async def refund(amount: int):
        return till.tool.func(amount)

    guard = load(BUDGET)
    [guarded] = guard_tools(guard, [till.tool.model_copy(update={"coroutine": refund})])
    with guard.session("s"):
        assert guarded.invoke({"amount": 60}) == {"paid": 60}
        assert guarded.func(60) == asyncio.run(guarded.coroutine(amount=60)) == REFUSAL
    assert till.paid == [60]


def test_a_function_under_the_guards_decorator_is_counted_once(load, run, till):
    guard = load(BUDGET)
    calls = [call("refund", amount=60) for _ in range(2)]
    assert reasons(run(agent([guard.tool(till.tool.func)], [GuardMiddleware(guard)], *calls))) == ["spent"]
    assert till.paid == [60]


class User:
    def __init__(self, id):
        self.id = id


@pytest.mark.parametrize("user", [User, lambda name: {"email": name}], ids=["object", "email"])
def test_a_threads_budget_belongs_to_its_user_however_that_is_given(load, run, till, user):
    guard, users = load(BUDGET), [user("ann"), user("ann"), user("bob")]
    guarded = [agent([till.tool], [GuardMiddleware(guard)], call("refund", amount=60)) for _ in users]
    states = [run(each, thread="t", context={"user": who}) for each, who in zip(guarded, users, strict=True)]
    assert list(map(reasons, states)) == [[], ["spent"], []]


def test_a_subagents_message_does_not_pass_for_the_users(load, run, till):
    guard = load("""
        name: shop
        state: {said: {type: text, from: {hook: before_agent, value: text}}}
        rules: [{id: asked, tool: refund, when: "!state.said.mentions(string(args.amount))", effect: deny}]
    """)
    helper = agent([till.tool], [GuardMiddleware(guard)], call("refund", amount=900), call("refund", amount=20))

    def billing():
        """Hand over."""
        return helper.invoke({"messages": ["refund 900"]})["messages"][-1].text

    run(agent([billing], [GuardMiddleware(guard)], call("billing")), "refund 20")
    assert till.paid == [20]


@pytest.mark.parametrize(("hook", "is_streamed"), [("after_agent", False), ("before_agent", True)])
def test_output_rules_hold_back_the_tokens_of_a_model_inside_a_tool(load, hook, is_streamed):
    def ask(config: RunnableConfig):
        """Ask another model."""
        return len(model("swordfish").invoke("hi").text + model("swordfish").invoke("hi", config).text)

    guard = load(f"rules: [{{id: word, hook: {hook}, when: text.contains('swordfish'), effect: deny}}]")
    stream = agent([ask], [GuardMiddleware(guard)], call("ask")).stream({"messages": ["hi"]}, stream_mode="messages")
    text = "".join(message.text for message, _ in stream)
    assert ("swordfish" in text, text.endswith("18done")) == (is_streamed, True)


@pytest.mark.parametrize(
    "make", [GuardMiddleware, lambda *given: guard_tools(given[0], [], *given[1:])], ids=["middleware", "tools"]
)
def test_a_mistake_in_setting_up_is_named(load, make):
    with pytest.raises(GuardrailsError, match=r"must come from `Guard\.load"):
        make("policy.yaml")
    with pytest.raises(GuardrailsError, match="`context` must be a map"):
        make(load(BUDGET), "ann")
