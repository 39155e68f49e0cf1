"""`ask`, by `interrupt()`."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

from guardrails import AnswerError
from guardrails.adapters.langchain import GuardedToolNode, GuardMiddleware, guard_tools
from guardrails.audit.reading import decisions
from support.langchain_agents import Till, agent, call, config, graph, model, reasons, results, run_async

ASK = """
    name: policy
    state:
      spent: {type: sum, from: {tool: refund, value: args.amount}}
    rules:
      - {id: check, tool: refund, when: args.amount > 100, effect: ask, reason: a person must agree}
"""
NO = "a person must agree (it was not approved)"


def saved(tools, middleware, *turns):
    return agent(tools, middleware, *turns, checkpointer=InMemorySaver())


def question(state):
    [only] = state["__interrupt__"]
    return only


@pytest.fixture
def paused(load, run, till):
    """An agent that waits for an answer about a refund of 500, with its guard."""
    now = [0.0]
    guard = load(ASK, clock=lambda: now[0])
    guarded = saved([till.tool], [GuardMiddleware(guard)], call("refund", amount="500"))
    return guarded, guard, question(run(guarded, thread="t")), now


def test_the_question_shows_the_call_as_it_would_run(paused, log):
    _, guard, asked, _ = paused
    assert asked.value == {
        "type": "tool_approval",
        "tool_call_id": log()[0]["call_id"],
        "name": "refund",
        "args": {"amount": 500},
        "description": "a person must agree",
        "rules": ["policy/check"],
        "id": guard.questions()[0].id,
    }


@pytest.mark.parametrize(
    "answer",
    [True, {"type": "approve"}, {"decisions": [{"type": "approve"}]}, {"approved": True, "by": "ann"}],
    ids=str,
)
def test_a_yes_runs_the_call(paused, run, till, log, answer):
    guarded, guard, *_ = paused
    run(guarded, Command(resume=answer), "t")
    assert (till.paid, guard.state.value("spent", "t")) == ([500], 500)
    assert [record["effect"] for record in log()] == ["ask", "allow"]
    assert log()[1]["answer"].get("by") == ("ann" if "ann" in str(answer) else None)


def test_a_no_and_anything_unclear_refuse_the_call(load, run, till):
    guard = load(ASK, state="memory")
    noes = [False, {"type": "reject", "message": "no"}, {"decisions": [{"type": "reject"}]}]
    unclear = ["no", "yes", 1, [True], {"approved": "false"}, {"type": "edit"}, {"type": "approve", "approved": False}]
    for answer in [*noes, *unclear]:
        guarded = saved([till.tool], [GuardMiddleware(guard)], call("refund", amount=500))
        run(guarded, thread="t")
        [reason] = reasons(run(guarded, Command(resume=answer), "t"))
        assert (
            reason.removesuffix(". The reviewer wrote: no") == NO
            if answer in noes
            else "neither a yes nor a no" in reason
        )
    assert till.paid == []


def test_a_no_holds_when_the_rule_has_stopped_matching(paused, run, till, write):
    guarded, guard, *_ = paused
    write(ASK.replace("> 100", "> 1000"))
    assert guard.reload()
    assert reasons(run(guarded, Command(resume=False), "t")) == [NO]
    assert till.paid == []


def test_a_late_yes_is_refused(paused, run, till):
    guarded, _, _, now = paused
    now[0] += 2 * 86400
    assert "expired" in reasons(run(guarded, Command(resume=True), "t"))[0]
    assert till.paid == []


def test_resuming_with_no_answer_shows_the_same_question_and_logs_nothing(paused, run, till, log):
    guarded, _, asked, _ = paused
    assert question(run(guarded, None, "t")).value == asked.value
    assert len(log()) == 1
    run(guarded, Command(resume=True), "t")
    assert till.paid == [500]


def test_a_yes_does_not_cover_arguments_edited_during_the_pause(paused, run, till):
    guarded, *_ = paused
    reply = guarded.get_state(config("t")).values["messages"][-1]
    reply.tool_calls[0]["args"] = {"amount": 900}
    guarded.update_state(config("t"), {"messages": [reply]})
    assert question(run(guarded, Command(resume=True), "t")).value["args"] == {"amount": 900}
    assert till.paid == []
    assert "__interrupt__" in run(guarded, None, "t")
    assert till.paid == []


def test_replaying_an_approved_checkpoint_asks_again(paused, run, till):
    guarded, *_ = paused
    checkpoint = guarded.get_state(config("t")).config
    run(guarded, Command(resume=True), "t")
    assert "__interrupt__" in guarded.invoke(Command(resume=True), checkpoint)
    assert till.paid == [500]


def test_a_new_message_in_place_of_an_answer_runs_nothing(paused, run, till):
    assert run(paused[0], "never mind", "t")["messages"][-1].text == "done"
    assert till.paid == []


def test_a_call_that_touches_no_state_touches_no_store(load, run, till, home):
    guard = load("rules: [{id: check, tool: refund, when: args.amount > 100, effect: ask}]")
    (home / "state.db").write_bytes(b"not a database " * 999)
    run(saved([till.tool], [GuardMiddleware(guard)], call("refund", amount=5)), thread="t")
    assert till.paid == [5]


def test_parallel_questions_can_be_answered_one_at_a_time(load, run, till, log):
    guarded = saved([till.tool], [GuardMiddleware(load(ASK))], [call("refund", amount=n) for n in (500, 900)])
    ids = {each.value["args"]["amount"]: each.id for each in run(guarded, thread="t")["__interrupt__"]}
    run(guarded, Command(resume={ids[900]: False}), "t")
    run(guarded, Command(resume={ids[500]: True}), "t")
    assert till.paid == [500]
    assert [record["effect"] for record in log()] == ["ask", "ask", "deny", "allow"]


def test_a_tool_node_runs_no_sibling_twice_and_gives_each_answer_to_its_call(load, run, till, log):
    guard, calls = load(ASK), [call("refund", amount=n) for n in (1, 500, 900, 2)]
    guarded = graph(model(calls), GuardedToolNode(guard, [till.tool]), InMemorySaver())
    assert question(run(guarded, thread="t")).value["args"] == {"amount": 500}
    second = question(run(guarded, Command(resume=True), "t"))
    assert (second.value["args"], till.paid) == ({"amount": 900}, [])
    assert question(run(guarded, None, "t")).value == second.value
    assert reasons(run(guarded, Command(resume={second.id: False}), "t")) == [NO]
    assert (sorted(till.paid), guard.state.value("spent", "t"), len(log())) == ([1, 2, 500], 503, 6)


def test_a_yes_that_is_sent_twice_does_not_answer_the_next_question(load, run, till):
    calls = [call("refund", amount=n) for n in (500, 900)]
    guarded = graph(model(calls), GuardedToolNode(load(ASK), [till.tool]), InMemorySaver())
    yes = Command(resume={question(run(guarded, thread="t")).id: True})
    run(guarded, yes, "t")
    assert question(run(guarded, yes, "t")).value["args"] == {"amount": 900}
    run(guarded, Command(resume=False), "t")
    assert till.paid == [500]


def test_a_subgraph_in_a_node_with_a_timeout_can_ask(load, till):
    builder = StateGraph(MessagesState)
    builder.add_node("desk", agent([till.tool], [GuardMiddleware(load(ASK))], call("refund", amount=500)), timeout=60)
    guarded = builder.add_edge(START, "desk").compile(checkpointer=InMemorySaver())
    run_async(guarded, thread="t")
    run_async(guarded, Command(resume=True), "t")
    assert till.paid == [500]


def test_calls_sent_together_to_a_plain_tool_node_cannot_ask(load, run, till):
    calls = [call("refund", amount=n) for n in (500, 900)]
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(guard_tools(load(ASK), [till.tool])))
    builder.add_conditional_edges(START, lambda _: Send("tools", calls))
    state = run(builder.compile(checkpointer=InMemorySaver()), thread="t")
    assert ["GuardedToolNode" in reason for reason in reasons(state)] == [True, True]


def test_in_a_plain_tool_node_only_a_lone_call_can_ask(load, run, till):
    tools = guard_tools(load(ASK), [till.tool])
    turns = [[call("refund", amount=n) for n in (500, 900)], call("refund", amount=700)]
    guarded = graph(model(*turns), ToolNode(tools), InMemorySaver())
    assert all("GuardedToolNode" in reason for reason in reasons(run(guarded, thread="t")))
    run(guarded, Command(resume=True), "t")
    assert till.paid == [700]


@pytest.mark.parametrize("amount", [50, 500])
def test_a_tool_that_pauses_gets_its_own_answer_and_is_counted_once(load, run, amount, log):
    def refund(amount: int) -> str:
        """Pay."""
        return f"{amount} by {interrupt('how?')}"

    guard = load(ASK + "      - {id: broke, hook: on_tool_error, effect: deny}")
    guarded = saved([refund], [GuardMiddleware(guard)], call("refund", amount=amount))
    state = run(guarded, thread="t")
    if amount > 100:
        state = run(guarded, Command(resume=True), "t")
    assert question(state).value == "how?"
    assert results(run(guarded, Command(resume="card"), "t"))[0].content == f"{amount} by card"
    assert guard.state.value("spent", "t") == amount


@pytest.mark.parametrize("guard_first", [False, True])
def test_a_retry_of_an_approved_call_needs_a_new_yes(load, run, guard_first):
    till = Till(failures=1)
    middleware = [ToolRetryMiddleware(initial_delay=0), GuardMiddleware(load(ASK))]
    guarded = saved([till.tool], middleware[::-1] if guard_first else middleware, call("refund", amount=500))
    run(guarded, thread="t")
    assert "__interrupt__" in run(guarded, Command(resume=True), "t")
    assert reasons(run(guarded, Command(resume=False), "t")) == [NO]
    assert till.paid == [500]


@pytest.mark.parametrize("guard_first", [False, True])
@pytest.mark.parametrize("last_answer", ["approve", "reject"])
def test_a_yes_to_the_built_in_review_is_no_yes_to_the_guard(load, run, till, guard_first, last_answer):
    guard = load(ASK)
    middleware = [HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call"), GuardMiddleware(guard)]
    guarded = saved([till.tool], middleware[::-1] if guard_first else middleware, call("refund", amount=500))
    first = question(run(guarded, thread="t"))
    second = question(run(guarded, Command(resume={"type": "approve"}), "t"))
    assert ["rules" in first.value, "rules" in second.value] == [guard_first, not guard_first]
    assert "__interrupt__" not in run(guarded, Command(resume={"type": last_answer}), "t")
    assert till.paid == ([500] if last_answer == "approve" else [])
    assert guard.state.value("spent", "t") == (500 if till.paid or guard_first else 0)


def test_a_question_is_answered_in_another_process(write, tmp_path, log):
    program = """
        import sys
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.types import Command
        from guardrails import Guard
        from guardrails.adapters.langchain import GuardMiddleware
        from support.langchain_agents import Till, agent, call, run_sync

        till, asks = Till(), sys.argv[1] == "ask"
        with SqliteSaver.from_conn_string(sys.argv[3]) as saver:
            turns = [call("refund", amount=500)] * asks
            guarded = agent([till.tool], [GuardMiddleware(Guard.load(sys.argv[2]))], *turns, checkpointer=saver)
            run_sync(guarded, "hello" if asks else Command(resume=True), "t")
        print(till.paid)
    """

    def start(step):
        command = [sys.executable, "-c", textwrap.dedent(program), step, write(ASK), tmp_path / "graph.db"]
        tests = str(Path(__file__).parents[2])
        command[2] = f"import sys; sys.path.append({tests!r})\n{command[2]}"
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert [start("ask"), start("answer")] == ["[]\n", "[500]\n"]
    assert [record["effect"] for record in log()] == ["ask", "allow"]


def test_a_new_message_in_place_of_an_answer_closes_the_question_with_a_record(load, run, till):
    guard = load(ASK)
    guarded = saved([till.tool], [GuardMiddleware(guard)], call("refund", amount=500))
    asked = run(guarded, thread="t")["__interrupt__"][0].value["id"]
    run(guarded, {"messages": [("user", "any news?")]}, "t")
    with pytest.raises(AnswerError, match="already rejected"):
        guard.answer(asked, approved=True, by="ann")
    assert (till.paid, guard.questions()) == ([], [])
    assert "the conversation went on without the approval" in list(decisions())[-1]["reason"]


@pytest.mark.parametrize("resume", [None, Command(resume="stored")], ids=["no input", "stored"])
def test_a_run_that_is_resumed_with_no_answer_waits_until_one_is_stored(load, till, resume):
    guard, config = load(ASK), {"configurable": {"thread_id": "t"}}
    guarded = saved([till.tool], [GuardMiddleware(guard)], call("refund", amount=500))
    asked = guarded.invoke({"messages": [("user", "hi")]}, config)["__interrupt__"][0].value["id"]
    assert guarded.invoke(resume, config)["__interrupt__"][0].value["id"] == asked
    guard.answer(asked, approved=True, by="ann")
    guarded.invoke(resume, config)
    assert till.paid == [500]


def test_a_run_that_a_manager_resumes_with_her_own_context_is_still_the_requesters(load, till):
    policy = "{name: p, state: {n: {type: count, per: context.user.id, from: {}}}, rules: [{id: r, effect: ask}]}"
    guard, config = load(policy), {"configurable": {"thread_id": "t"}}
    guarded = saved([till.tool], [GuardMiddleware(guard)], call("refund", amount=500))
    guarded.invoke({"messages": [("user", "hi")]}, config, context={"user_id": "eve"})
    guarded.invoke(Command(resume={"approved": True, "by": "ann"}), config, context={"user_id": "ann"})
    assert (till.paid, [entry.key for entry in guard.state.entries()]) == ([500], ["eve"])


def test_a_tool_node_spends_nothing_while_any_of_its_calls_waits(load, run, till):
    policy = """
        name: p
        state: {n: {type: count, from: {}}}
        rules: [{id: r, when: args.amount > 100 || (args.amount == 2 && state.n > 0), effect: ask}]
    """
    guard, calls = load(policy), [call("refund", amount=amount) for amount in (1, 500, 2)]
    guarded = graph(model(calls), GuardedToolNode(guard, [till.tool]), InMemorySaver())
    run(guarded, thread="t")
    assert run(guarded, Command(resume=True), "t")["__interrupt__"][0].value["args"] == {"amount": 2}
    assert (till.paid, guard.state.entries()) == ([], [])
    run(guarded, Command(resume=True), "t")
    assert (sorted(till.paid), guard.state.value("n", "t")) == ([1, 2, 500], 3)
