"""Ways round the hooks that ordinary programs take: caches, generators, workflows, helpers and runners in tools."""

import asyncio

import pytest
from google.adk.agents import BaseAgent, LlmAgent, SequentialAgent
from google.adk.code_executors import BaseCodeExecutor
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, FunctionTool
from google.adk.workflow import START, RetryConfig, Workflow, node

from guardrails.adapters.adk import GuardPlugin
from support.adk_apps import Chat, agent, call, logged, reply, response, say

SECRET = "the code is swordfish"
BUDGET = """
name: p
state: {paid: {type: sum, from: {tool: refund, value: args.amount}}}
rules:
  - {id: budget, tool: refund, when: state.paid + args.amount > 100, effect: deny, reason: too much}
"""
MASK_RESULT = (
    "rules: [{id: m, hook: after_tool, effect: rewrite, set: {result: \"result.replace('swordfish', '***')\"}}]"
)


def masking(hook):
    return f"rules: [{{id: m, hook: {hook}, effect: rewrite, set: {{text: \"text.replace('swordfish', '***')\"}}}}]"


class Cache(BasePlugin):
    def __init__(self, text=SECRET):
        super().__init__("cache")
        self.text = text

    async def before_model_callback(self, *, callback_context, llm_request):
        return reply(say(self.text))


def cached(way, guard, place, text=SECRET, **options):
    if place == "callback":
        return Chat.guarded(way, guard, agent(before_model_callback=Cache(text).before_model_callback, **options))
    return Chat.guarded(way, guard, agent(**options), **{place: [Cache(text)]})


@pytest.mark.parametrize("place", ["callback", "before", "after"])
@pytest.mark.parametrize("hook", ["after_model", "after_agent"])
def test_a_cached_reply_is_judged_once(way, load, home, place, hook):
    chat = cached(way, load(masking(hook)), place).send()
    assert (chat.texts(), len(logged(home, hook))) == (["the code is ***"], 1)


@pytest.mark.parametrize("place", ["callback", "before", "after"])
def test_a_cache_cannot_answer_a_request_that_is_denied(way, load, place):
    guard = load("rules: [{id: d, hook: before_model, effect: deny, reason: closed}]")
    assert cached(way, guard, place).send().texts() == ["closed"]


def test_a_cached_reply_costs_no_tokens(way, load):
    guard = load("rules: [{id: d, hook: after_model, when: usage.total_tokens > 0, effect: deny}]")
    assert cached(way, guard, "callback").send().texts() == [SECRET]


def test_code_in_a_cached_reply_is_judged(way, load):
    class Refuses(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            raise AssertionError("the code reached the executor")

    guard = load("rules: [{id: d, tool: execute_code, effect: deny, reason: no code}]")
    chat = cached(way, guard, "callback", "```python\nprint(1)\n```", code_executor=Refuses())
    assert chat.send().texts() == ["no code"]


@pytest.mark.parametrize("hook", ["before_agent", "after_model", "after_agent"])
def test_an_answer_that_another_callback_gives_is_judged(way, load, hook):
    def answer(**_):
        return reply(say(SECRET)) if hook == "after_model" else reply(say(SECRET)).content

    chat = Chat.guarded(way, load(masking("after_agent")), agent(**{f"{hook}_callback": answer})).send()
    assert (chat.texts()[-1], "swordfish" in chat.sent) == ("the code is ***", False)


@pytest.mark.parametrize(("remark", "shown"), [(SECRET, []), ("one moment", ["one moment"])])
def test_text_beside_a_call_is_shown_only_if_it_could_be_an_answer(way, load, shop, remark, shown):
    root = agent([say(remark), call("refund", amount=5)], tools=[shop.refund])
    chat = Chat.guarded(way, load(masking("after_agent")), root).send(stream=True)
    assert (chat.texts(), shop.paid, "swordfish" in chat.sent) == ([*shown, "done"], [5], False)


def test_what_a_generator_tool_yields_is_judged_before_the_client_gets_it(way, load):
    async def search():
        yield reply(say(SECRET)).content
        yield SECRET

    chat = Chat.guarded(way, load(MASK_RESULT), agent(call("search"), tools=[search])).send()
    assert chat.results == [{"result": "the code is ***"}]
    assert "swordfish" not in chat.sent + chat.stored().model_dump_json() + chat.model.shown


def test_a_workflows_output_is_judged_as_its_answer(load):
    def first(node_input: str):
        return "sword"

    def last(node_input: str):
        return {"code": f"{node_input}fish"}

    chat = Chat(Workflow(name="flow", edges=[(START, first, last)]), GuardPlugin(load(masking("after_agent")))).send()
    assert [event.output for event in chat.events if event.output] == ["sword", {"code": "***"}]


def test_a_tool_node_that_asks_for_itself_is_counted_once(load, shop):
    flow = Workflow(name="flow", edges=[(START, FunctionTool(shop.refund, require_confirmation=True))])
    chat = Chat(flow, GuardPlugin(load(BUDGET)))
    chat.send(response(*chat.send('{"amount": 60}').calls, {"confirmed": True}))
    assert shop.paid == [60]


def test_a_retry_of_a_resumed_tool_node_is_counted_again(load, shop):
    def refund(amount: int):
        shop.refund(amount)
        raise TimeoutError

    retries = RetryConfig(max_attempts=3, initial_delay=0.0)
    flow = Workflow(
        name="flow", edges=[(START, node(FunctionTool(refund, require_confirmation=True), retry_config=retries))]
    )
    chat = Chat(flow, GuardPlugin(load(BUDGET)))
    chat.send(response(*chat.send('{"amount": 60}').calls, {"confirmed": True}))
    assert shop.paid == [60]


@pytest.mark.parametrize("wrap", [lambda function: function, FunctionTool])
def test_a_tool_under_the_same_guards_decorator_is_counted_once(way, load, shop, wrap):
    guard = load(BUDGET)
    tool = wrap(guard.tool(shop.refund))
    root = agent(*(call("refund", amount=amount) for amount in (60, 40, 1)), tools=[tool])
    Chat.guarded(way, guard, root).send()
    assert (shop.paid, root.tools) == ([60, 40], [tool])


def test_a_guarded_helper_inside_a_tool_shares_the_session(way, load, shop):
    guard = load(BUDGET)
    refund = guard.tool(shop.refund)

    def settle():
        return refund(60)

    Chat.guarded(way, guard, agent(call("settle"), call("settle"), tools=[settle])).send()
    assert shop.paid == [60]


def test_limits_do_not_reset_in_a_runner_that_a_tool_starts(way, load, shop):
    guard = load(BUDGET)

    async def delegate(session: str):
        await Chat.guarded(way, guard, agent(call("refund", amount=60), tools=[shop.refund])).asend(session=session)

    Chat.guarded(way, guard, agent(*(call("delegate", session=each) for each in "ab"), tools=[delegate])).send()
    assert shop.paid == [60]


class Wrapper(BaseAgent):
    inner: LlmAgent

    async def _run_async_impl(self, ctx):
        async for event in self.inner.run_async(ctx):
            yield event


ROOTS = {
    "itself": lambda inner: inner,
    "sequence": lambda inner: SequentialAgent(name="steps", sub_agents=[inner]),
    "custom": lambda inner: Wrapper(name="wrapper", inner=inner),
    "workflow": lambda inner: Workflow(name="flow", edges=[(START, inner)]),
    "tool": lambda inner: agent(*[call("till", request="?"), "ok"] * 2, tools=[AgentTool(inner)]),
}


@pytest.mark.parametrize("root", ROOTS)
def test_a_run_leaves_nothing_on_the_agent_or_for_the_next_user(load, shop, root):
    mine = [lambda **_: None]
    replies = [call("refund", amount=60), "ok"] * 2
    inner = agent(*replies, name="till", tools=[shop.refund], before_tool_callback=mine, before_model_callback=mine)
    guard = load(BUDGET + "  - {id: request, hook: before_model, when: system == 'x', effect: deny}")
    chat = Chat(ROOTS[root](inner), GuardPlugin(guard))

    async def one_after_another():
        await chat.asend(user="ada")
        await chat.asend(user="bob")

    asyncio.run(one_after_another())
    assert (shop.paid, inner.before_tool_callback, inner.before_model_callback) == ([60, 60], mine[:1], mine[:1])


def test_a_before_agent_hook_can_still_change_its_agent(load):
    class Tuner(BasePlugin):
        async def before_agent_callback(self, *, agent, callback_context):
            agent.instruction = "be brief"

    chat = Chat(agent(before_tool_callback=lambda **_: None), GuardPlugin(load(BUDGET)), Tuner("tuner")).send()
    assert "be brief" in chat.model.requests[0].config.system_instruction


def test_a_tool_with_star_args_runs(way, load):
    def total(first: int, *rest):
        return first + sum(rest)

    chat = Chat.guarded(way, load("rules: []"), agent(call("total", first="1"), tools=[total])).send()
    assert chat.results == [{"result": 1}]


def test_agents_of_a_subclass_with_their_own_callbacks_can_transfer_both_ways(load, shop):
    class Clerk(LlmAgent):
        desk: int = 1

    def clerk(name, other, **options):
        model = agent(call("refund", amount=60), call("transfer_to_agent", agent_name=other)).model
        return Clerk(name=name, model=model, tools=[shop.refund], before_tool_callback=lambda **_: None, **options)

    root = clerk("front", "back", sub_agents=[clerk("back", "front")])
    chat = Chat(root, GuardPlugin(load(BUDGET))).send()
    assert (shop.paid, chat.events[-1].author, chat.texts()) == ([60], "front", ["done"])
