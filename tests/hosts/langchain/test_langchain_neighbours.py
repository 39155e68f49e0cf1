"""Beside other middleware, and around subagents."""

import subprocess
import sys
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ToolRetryMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.runtime import RunControl
from langgraph.types import Command

from guardrails import Guard
from guardrails.adapters.langchain import GuardedToolNode, GuardMiddleware, UnguardedCallError
from support.langchain_agents import Till, agent, call, graph, model, reasons, results, run_async, run_sync

BIG = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"
BUDGET = """
    name: policy
    state:
      spent: {type: sum, from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: state.spent + args.amount > 100, effect: deny, reason: over budget}
"""
either_order = pytest.mark.parametrize("order", [1, -1], ids=["guard last", "guard first"])


class Changing(AgentMiddleware):
    """Passes on `change(request)`, or answers with it if it is a message."""

    def __init__(self, change):
        self.change = change

    def wrap_tool_call(self, request, handler):
        changed = self.change(request)
        return changed if isinstance(changed, ToolMessage) else handler(changed)

    async def awrap_tool_call(self, request, handler):
        changed = self.change(request)
        return changed if isinstance(changed, ToolMessage) else await handler(changed)


def with_call(request, **changes):
    return request.override(tool_call={**request.tool_call, **changes})


@either_order
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_persons_edit_is_judged(load, run, till, order, mode):
    middleware = [HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode), GuardMiddleware(load(BIG))]
    guarded = agent([till.tool], middleware[::order], call("refund", amount=5), checkpointer=InMemorySaver())
    run(guarded, thread="t")
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 900}}}
    state = run(guarded, Command(resume=edit if mode == "per_call" else {"decisions": [edit]}), "t")
    assert till.paid == []
    assert "too much" in results(state)[0].content


@either_order
@pytest.mark.parametrize("how", ["arguments", "in place", "tool", "name only"])
def test_what_other_middleware_changes_is_judged(load, run, till, order, how):
    def look(amount: int) -> str:
        """Look."""
        return "seen"

    first, change = {
        "arguments": (call("refund", amount=1), lambda request: with_call(request, args={"amount": "900"})),
        "in place": (call("refund", amount=1), lambda request: request.tool_call["args"].update(amount=900) or request),
        "tool": (call("look", amount=900), lambda request: request.override(tool=till.tool)),
        "name only": (call("refund", amount=900), lambda request: with_call(request, name="look")),
    }[how]
    middleware = [Changing(change), GuardMiddleware(load(BIG))][::order]
    assert reasons(run(agent([till.tool, look], middleware, first))) == ["too much"]
    assert till.paid == []


def test_a_call_that_later_middleware_leaves_alone_is_judged_once(load, run, till, log):
    guard = load("rules: [{id: half, tool: refund, effect: rewrite, set: {args.amount: args.amount / 2}}]")
    later = [Changing(lambda request: request), ToolRetryMiddleware()]
    run(agent([till.tool], [GuardMiddleware(guard), *later], call("refund", amount="80")))
    assert (till.paid, len(log())) == ([40], 1)


@either_order
def test_each_attempt_of_a_retry_is_judged_and_counted(load, run, order):
    till = Till(failures=9)
    middleware = [ToolRetryMiddleware(max_retries=5, initial_delay=0), GuardMiddleware(load(BUDGET))][::order]
    assert reasons(run(agent([till.tool], middleware, call("refund", amount=40)))) == ["over budget"]
    assert till.paid == [40, 40]


def test_a_result_from_later_middleware_is_judged(load, run, till):
    guard = load("rules: [{id: word, hook: after_tool, when: result.contains('fish'), effect: deny, reason: hidden}]")
    cache = Changing(lambda request: ToolMessage("swordfish", tool_call_id=request.tool_call["id"]))
    assert reasons(run(agent([till.tool], [GuardMiddleware(guard), cache], call("refund", amount=1)))) == ["hidden"]


def test_two_guards_both_apply(load, write, run, till, log):
    odd = Guard.load(write("rules: [{id: odd, when: args.amount % 2 == 1, effect: deny, reason: odd}]", "odd.yaml"))
    middleware = [GuardMiddleware(load(BIG)), GuardMiddleware(odd, name="odd")]
    state = run(agent([till.tool], middleware, *(call("refund", amount=amount) for amount in ("2", 3, 200))))
    assert (till.paid, reasons(state), len(log())) == ([2], ["odd", "too much"], 5)


@either_order
def test_a_prompt_from_other_middleware_is_judged(load, run, order):
    guard = load("rules: [{id: word, hook: before_model, when: system.contains('fish'), effect: deny, reason: stop}]")
    middleware = [dynamic_prompt(lambda request: "swordfish"), GuardMiddleware(guard)][::order]
    assert run(agent([], middleware))["messages"][-1].text == "stop"


def test_a_rewritten_message_stays_so_where_earlier_middleware_quotes_it(load):
    @wrap_model_call
    def quoting(request, handler):
        return handler(request.override(messages=[HumanMessage(f"Question: {request.messages[-1].text}")]))

    chat, guard = model(), load("""rules: [{id: mask, hook: before_agent, effect: rewrite, set: {text: "'***'"}}]""")
    run_sync(create_agent(chat, middleware=[quoting, GuardMiddleware(guard)]), "swordfish")
    assert chat.seen[0][0].text == "Question: ***"


@either_order
def test_a_fallback_model_is_judged_under_its_own_name(load, run, order):
    guard = load("rules: [{id: spare, hook: before_model, when: model == 'spare', effect: deny, reason: stop}]")
    spare = model("from the spare").model_copy(update={"model_name": "spare"})
    middleware = [ModelFallbackMiddleware(spare), GuardMiddleware(guard)][::order]
    assert run(agent([], middleware, TimeoutError()))["messages"][-1].text == "stop"


def delegate_to(subagent, **options):
    def delegate(config: RunnableConfig) -> str:
        """Hand over."""
        return subagent.invoke({"messages": ["go"]}, options.get("config", config))["messages"][-1].text

    return delegate


@pytest.mark.parametrize("thread", [None, "t"])
@pytest.mark.parametrize("options", [{}, {"config": {"configurable": {"thread_id": "own"}}}], ids=["", "own thread"])
def test_a_subagent_shares_the_session_and_the_user(load, run, till, log, thread, options):
    guard = load(BUDGET)
    inner = agent([till.tool], [GuardMiddleware(guard)], call("refund", amount=60), name="inner")
    turns = [call("refund", amount=60), call("delegate")]
    outer = agent([till.tool, delegate_to(inner, **options)], [GuardMiddleware(guard)], *turns, name="outer")
    run(outer, thread=thread, context={"user_id": "ann"})
    assert till.paid == [60]
    assert [record["context"]["agent"] for record in log()] == ["outer", "outer", "inner"]
    assert len({(record["session"], record["context"]["user"]["id"]) for record in log()}) == 1


def test_a_subagent_with_no_guard_cannot_call_a_tool_that_has_rules(load, run, till, log):
    def look() -> str:
        """Look."""
        return "seen"

    inner = agent([till.tool, look], [], call("look"), call("refund", amount=500))
    with pytest.raises(UnguardedCallError, match="`refund`"):
        run(agent([delegate_to(inner)], [GuardMiddleware(load(BIG))], call("delegate")))
    assert till.paid == []
    assert [(record["tool"], record["effect"]) for record in log()] == [("delegate", "allow"), ("refund", "deny")]


@pytest.mark.parametrize("answer", [True, False])
@pytest.mark.parametrize("by_id", [True, False])
def test_when_a_subagent_asks_its_parent_is_neither_counted_nor_asked_twice(load, run, till, log, answer, by_id):
    guard = load("""
        name: policy
        state: {calls: {type: count, from: {tool: delegate}}}
        rules:
          - {id: once, tool: delegate, when: state.calls > 0, effect: deny}
          - {id: check, effect: ask}
    """)
    inner = agent([till.tool], [GuardMiddleware(guard)], call("refund", amount=5))
    outer = agent([delegate_to(inner)], [GuardMiddleware(guard)], call("delegate"), checkpointer=InMemorySaver())
    run(outer, thread="t")
    [asked] = run(outer, Command(resume=True), "t")["__interrupt__"]
    assert asked.value["name"] == "refund"
    assert run(outer, None, "t")["__interrupt__"][0].value == asked.value
    assert "__interrupt__" not in run(outer, Command(resume={asked.id: answer} if by_id else answer), "t")
    assert (till.paid, guard.state.value("calls", "t"), len(log())) == ([5] * answer, 1, 4)


def test_with_no_thread_id_each_run_is_its_own_session(load, run, till):
    turns = [call("refund", amount=60), call("refund", amount=60), "done"] * 2
    guard, shutdown = load(BUDGET), RunControl()
    for guarded in (
        agent([till.tool], [GuardMiddleware(guard)], *turns),
        graph(model(*turns), GuardedToolNode(guard, [till.tool])),
    ):
        assert [reasons(run(guarded, control=shutdown)) for _ in range(2)] == [["over budget"]] * 2
    assert till.paid == [60] * 4


def test_rules_read_the_runs_context_with_the_applications_laid_over_it(load, run, till, log):
    @dataclass
    class Context:
        user_id: str
        plan: str

    middleware = GuardMiddleware(load(BIG), lambda runtime: {"user": {"plan": runtime.context.plan}})
    guarded = agent([till.tool], [middleware], call("refund", amount=1), context_schema=Context, name="desk")
    run(guarded, thread="t", context=Context("ann", "pro"))
    [record] = log()
    assert record["session"] == "ann/t"
    assert record["context"] == {"user_id": "ann", "plan": "pro", "user": {"id": "ann", "plan": "pro"}, "agent": "desk"}


def test_an_async_context_function_needs_an_async_run(load, till):
    async def context(_):
        return {"plan": "pro"}

    guarded = agent([till.tool], [GuardMiddleware(load(BIG), context)], *[call("refund", amount=1), "done"] * 2)
    assert reasons(run_async(guarded)) == []
    assert reasons(run_sync(guarded)) == ["the `context` function is async, and the run is not"]


def test_without_langchain_the_import_says_how_to_install_it():
    program = "import sys; sys.modules['langchain'] = None; import guardrails.adapters.langchain"
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert 'pip install ".[langchain]"' in failure
