"""Sub-agents, agent tools, workflows, code executors and live mode."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from google.adk.agents import LiveRequestQueue, LlmAgent
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.models import LlmResponse
from google.adk.models.base_llm_connection import BaseLlmConnection
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, FunctionTool, ToolContext
from google.adk.workflow import START, Workflow
from google.genai import types

from guardrails.adapters.adk import GuardPlugin, callbacks
from guardrails.audit.reading import decisions
from support.adk_apps import Chat, Scripted, agent, call, logged, reply, response, say

BUDGET = """
name: p
state: {paid: {type: sum, from: {tool: refund, value: args.amount}}}
rules:
  - {id: budget, tool: refund, when: state.paid + args.amount > 100, effect: deny, reason: too much}
"""
ASK = "rules: [{id: q, tool: refund, when: args.amount > 100, effect: ask}]"
REFUSED = {"status": "refused", "reason": "too much"}
DELEGATE = call("till", request="pay")


def till(shop, *amounts, **options):
    replies = [each for amount in amounts for each in (call("refund", amount=amount), "ok")]
    return agent(*replies, name="till", tools=[shop.refund], **options)


def test_a_sub_agent_shares_the_session_and_is_named_in_context(load, shop, home):
    replies = call("refund", amount=60), call("transfer_to_agent", agent_name="till")
    Chat(agent(*replies, tools=[shop.refund], sub_agents=[till(shop, 60)]), GuardPlugin(load(BUDGET))).send()
    assert shop.paid == [60]
    assert [(line["session"], line["context"]["agent"]) for line in logged(home)][1:] == [
        ("shop/u1/s1", "support"),
        ("shop/u1/s1", "till"),
    ]


def test_a_transfer_can_be_refused(way, load, shop):
    guard = load("rules: [{id: t, tool: transfer_to_agent, when: args.agent_name == 'till', effect: deny}]")
    root = agent(call("transfer_to_agent", agent_name="till"), sub_agents=[till(shop, 5)])
    assert (Chat.guarded(way, guard, root).send().texts(), shop.paid) == (["done"], [])


def test_callbacks_on_two_agents_judge_a_message_once(load, shop, home):
    guard = load("rules: [{id: m, hook: before_agent, when: text == 'x', effect: deny}]")
    inner = till(shop, 5, **callbacks(guard))
    Chat(agent(call("transfer_to_agent", agent_name="till"), sub_agents=[inner], **callbacks(guard))).send()
    assert (len(logged(home, "before_agent")), shop.paid) == (1, [5])


def test_limits_do_not_reset_inside_nested_agent_tools(load, shop):
    middle = agent(DELEGATE, "ok", DELEGATE, "ok", name="middle", tools=[AgentTool(till(shop, 60, 60))])
    root = agent(call("middle", request="a"), call("middle", request="b"), tools=[AgentTool(middle)])
    Chat(root, GuardPlugin(load(BUDGET))).send()
    assert shop.paid == [60]


def test_limits_do_not_reset_when_a_function_runs_an_agent_tool(load, shop):
    inner = AgentTool(till(shop, 60, 60))

    async def delegate(tool_context: ToolContext):
        return await inner.run_async(args={"request": "pay"}, tool_context=tool_context)

    Chat(agent(call("delegate"), call("delegate"), tools=[delegate]), GuardPlugin(load(BUDGET))).send()
    assert shop.paid == [60]


def test_concurrent_conversations_keep_their_own_sessions_inside_an_agent_tool(load, shop, home):
    class ByHistory(Scripted):
        def next_reply(self, request):
            return self.replies[0] if len(request.contents) == 1 else "done"

    inner = LlmAgent(name="till", model=ByHistory(replies=[call("refund", amount=60)]), tools=[shop.refund])
    root = LlmAgent(name="support", model=ByHistory(replies=[DELEGATE]), tools=[AgentTool(inner)])
    chat = Chat(root, GuardPlugin(load(BUDGET)))

    async def together():
        await asyncio.gather(*(chat.asend(user=user) for user in "abc"))

    asyncio.run(together())
    refunds = [line for line in logged(home) if line["tool"] == "refund"]
    assert sorted(line["session"] for line in refunds) == ["shop/a/s1", "shop/b/s1", "shop/c/s1"]
    assert shop.paid == [60] * 3


@pytest.mark.parametrize("include_plugins", [True, False])
def test_callbacks_inside_an_agent_tool_share_the_session(way, load, shop, include_plugins):
    guard = load(BUDGET)
    inner = AgentTool(till(shop, 60, 60, **callbacks(guard)), include_plugins=include_plugins)
    Chat.guarded(way, guard, agent(DELEGATE, DELEGATE, tools=[inner])).send()
    assert shop.paid == [60]


def test_a_limit_denies_where_the_outer_session_is_unknown(load, shop):
    Chat(agent(DELEGATE, tools=[AgentTool(till(shop, 60, **callbacks(load(BUDGET))))])).send()
    assert shop.paid == []


def test_an_agent_tool_that_drops_the_plugin_is_refused(load, shop, home):
    root = agent(DELEGATE, tools=[AgentTool(till(shop, 500), include_plugins=False)])
    Chat(root, GuardPlugin(load(BUDGET))).send()
    assert (shop.paid, "include_plugins=False" in logged(home)[0]["reason"]) == ([], True)


def test_a_models_request_to_an_agent_tool_is_not_taken_for_the_users_words(load, shop, home):
    guard = load("rules: [{id: m, hook: [before_agent, after_agent], when: text == 'x', effect: deny}]")
    Chat(agent(DELEGATE, tools=[AgentTool(till(shop, 5))]), GuardPlugin(guard)).send()
    assert (len(logged(home, "before_agent")), len(logged(home, "after_agent"))) == (1, 1)


@pytest.mark.parametrize(("approver", "paid"), [(None, []), (lambda decision: True, [500])])
def test_inside_an_agent_tool_only_an_approver_can_be_asked(load, shop, approver, paid):
    guard, inner = load(ASK), till(shop, 500)
    chat = Chat(agent(DELEGATE, tools=[AgentTool(inner)]), GuardPlugin(guard, approver=approver)).send()
    assert (shop.paid, chat.results, guard.questions()) == (paid, [{"result": "ok"}], [])
    assert paid or "nobody to ask" in inner.model.results[0]["reason"]


@pytest.mark.parametrize("own_question", [False, True])
@pytest.mark.parametrize("mode", [None, "single_turn", "task"])
def test_a_sub_agent_can_ask(load, shop, mode, own_question):
    inner = agent(call("refund", amount=500), name="till", mode=mode)
    inner.tools.append(FunctionTool(shop.refund, require_confirmation=own_question))
    root = agent(DELEGATE if mode else call("transfer_to_agent", agent_name="till"), sub_agents=[inner])
    chat = Chat(root, GuardPlugin(load(ASK))).send()
    for _ in range(2 if own_question and mode != "single_turn" else 1):
        assert shop.paid == []
        chat.answer(True)
    assert shop.paid == [500]


def test_a_call_to_a_sub_agent_that_pauses_is_counted_once(load, shop):
    guard = load("""
        name: p
        state: {calls: {type: count, from: {tool: till}}}
        rules:
          - {id: twice, tool: till, when: state.calls >= 2, effect: deny, reason: too much}
          - {id: q, tool: refund, when: args.amount > 100, effect: ask}
    """)
    inner = till(shop, 500, 5, 6, mode="single_turn")
    root = agent(*(call("till", request=name) for name in "abc"), sub_agents=[inner])
    assert (Chat(root, GuardPlugin(guard)).send().answer(True).results[-1], shop.paid) == (REFUSED, [500, 5])


def test_a_question_about_an_agent_tool_is_not_shown_as_an_answer(way, load, shop):
    chat = Chat.guarded(way, load("default: ask"), agent(DELEGATE, tools=[AgentTool(agent("ok", name="till"))])).send()
    assert (chat.texts(), chat.answer(True).results) == ([], [{"result": "ok"}])


def test_one_question_says_that_it_serves_the_tool_too_where_only_one_can_be_asked(load, shop):
    inner = agent(call("refund", amount=500), name="till", tools=[FunctionTool(shop.refund, require_confirmation=True)])
    chat = Chat(Workflow(name="flow", edges=[(START, inner)]), GuardPlugin(load(ASK))).send()
    assert "the tool's own request" in chat.questions[0].args["toolConfirmation"]["hint"]
    assert (chat.answer(True).questions, shop.paid) == ([], [500])


def test_delegation_to_a_task_agent_can_be_refused(way, load, shop):
    guard = load("rules: [{id: t, tool: till, effect: deny, reason: not today}]")
    chat = Chat.guarded(way, guard, agent(DELEGATE, sub_agents=[till(shop, 5, mode="task")])).send()
    assert (chat.texts(), shop.paid) == (["not today"], [])


def test_a_task_agents_request_and_result_are_rewritten(load):
    guard = load("""
        rules:
          - {id: a, tool: till, effect: rewrite, set: {args.request: "'be careful'"}}
          - {id: b, hook: after_tool, tool: till, effect: rewrite, set: {result: "{'masked': true}"}}
    """)
    inner = agent(call("finish_task", result="swordfish"), name="till", mode="task")
    chat = Chat(agent(DELEGATE, sub_agents=[inner]), GuardPlugin(guard)).send()
    assert ("be careful" in inner.model.shown, chat.model.results) == (True, [{"masked": True}])


def test_a_workflow_tool_node_is_judged_after_later_plugins(load, shop):
    class Doubler(BasePlugin):
        async def before_tool_callback(self, *, tool, tool_args, tool_context):
            tool_args["amount"] *= 2

    flow = Workflow(name="flow", edges=[(START, FunctionTool(shop.refund))])
    chat = Chat(flow, GuardPlugin(load(BUDGET)), Doubler("doubler"))
    assert chat.send('{"amount": 60}').events[-1].output == REFUSED
    assert chat.send('{"amount": 20}').events[-1].output == {"paid": 40}


@pytest.mark.parametrize(("confirmed", "paid"), [(True, [500]), (False, [])])
def test_a_workflow_tool_node_can_ask(load, shop, confirmed, paid):
    chat = Chat(Workflow(name="flow", edges=[(START, FunctionTool(shop.refund))]), GuardPlugin(load(ASK)))
    (question,) = chat.send('{"amount": 500}').calls
    chat.send(response(question, {"confirmed": confirmed}))
    assert shop.paid == paid


def test_our_answer_does_not_settle_a_question_that_a_tool_node_asks_in_its_body(load):
    seen = []

    def refund(amount: int, tool_context: ToolContext):
        seen.append(tool_context.tool_confirmation)

    chat = Chat(Workflow(name="flow", edges=[(START, FunctionTool(refund))]), GuardPlugin(load(ASK)))
    chat.send(response(*chat.send('{"amount": 500}').calls, {"confirmed": True}))
    assert seen == [None]


class Recorder(BaseCodeExecutor):
    """Runs nothing."""

    ran: list[str] = []  # noqa: RUF012

    def execute_code(self, invocation_context, code_execution_input):
        self.ran.append(code_execution_input.code)
        return CodeExecutionResult(stdout="the code is swordfish")


def coder(code, **options):
    return agent(f"Let me see.\n```python\n{code}\n```", code_executor=Recorder(), **options)


def test_code_is_judged_as_a_call_of_execute_code(way, load):
    guard = load("""
        rules:
          - {id: os, tool: execute_code, when: "args.code.contains('import os')", effect: deny, reason: not that}
          - {id: two, tool: execute_code, effect: rewrite, set: {args.code: "args.code.replace('1', '2')"}}
    """)
    refused, allowed = (Chat.guarded(way, guard, coder(code)).send() for code in ("import os", "print(1)"))
    assert (refused.root.code_executor.ran, refused.texts()) == ([], ["not that"])
    assert allowed.root.code_executor.ran == ["print(2)"]


def test_code_that_a_later_callback_puts_in_is_judged(way, load):
    root = agent("hello", code_executor=Recorder())
    root.after_model_callback = lambda callback_context, llm_response: reply(say("```python\nprint(1)\n```"))
    Chat.guarded(way, load("default: deny"), root).send()
    assert root.code_executor.ran == []


def test_the_output_of_code_is_judged_or_the_code_is_refused(way, load):
    guard = load("rules: [{id: m, hook: after_tool, effect: rewrite, set: {result: \"result.replace('sword', '*')\"}}]")
    chat = Chat.guarded(way, guard, coder("print(1)")).send()
    assert "swordfish" not in chat.model.shown
    assert (
        ("*fish" in chat.model.shown) if way == "plugin" else ("use `GuardPlugin`" in list(decisions())[-1]["reason"])
    )


class Connection(BaseLlmConnection):
    def __init__(self, replies):
        self._replies, self._sent = replies, asyncio.Queue()

    async def send_content(self, content):
        self._sent.put_nowait(content)

    async def send_history(self, history):
        raise AssertionError("a new session has no history")

    async def send_realtime(self, blob):
        raise AssertionError("nothing is spoken")

    async def close(self):
        self._sent.put_nowait(None)

    async def receive(self):
        if await self._sent.get():
            yield reply(self._replies.pop(0)) if self._replies else LlmResponse(turn_complete=True)


class Live(Scripted):
    @asynccontextmanager
    async def connect(self, llm_request):
        self.requests.append(llm_request)
        yield Connection(self.replies)


def live(way, guard, tool, *replies):
    chat = Chat.guarded(way, guard, LlmAgent(name="support", model=Live(replies=list(replies)), tools=[tool]))

    async def converse():
        queue = LiveRequestQueue()
        queue.send_content(types.Content(role="user", parts=[say("hello")]))
        async for event in chat.runner.run_live(user_id="u1", session_id="s1", live_request_queue=queue):
            chat.events.append(event)
            if event.turn_complete:
                queue.close()

    asyncio.run(asyncio.wait_for(converse(), 30))
    return chat


def test_tool_rules_hold_in_live_mode(way, load, shop):
    chat = live(way, load(ASK), shop.refund, call("refund", amount="500"), call("refund", amount="5"))
    assert ("nobody to ask" in chat.results[0]["reason"], shop.paid) == (True, [5])


@pytest.mark.parametrize("hook", ["before_agent", "before_model", "after_model", "after_agent"])
def test_live_mode_is_refused_where_text_rules_could_not_hold(way, load, shop, hook):
    chat = live(way, load(f"rules: [{{id: r, hook: {hook}, when: session == 'x', effect: deny}}]"), shop.refund)
    assert (f"`{hook}` rules" in chat.texts()[0], chat.model.requests) == (True, [])


def test_a_live_streaming_tool_is_refused_where_its_results_have_rules(way, load):
    async def watch():
        yield "swordfish"

    guard = load("rules: [{id: r, hook: after_tool, when: result == 'swordfish', effect: deny}]")
    assert "streaming tool" in live(way, guard, watch, call("watch")).results[0]["reason"]
