"""Running an agent: tools, sessions, streams and limits."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from functools import partial

import pytest
from pydantic import BaseModel

from guardrails import AuditLog, Guard, GuardrailsError, PolicyError, PolicyWarning
from guardrails.adapters.native import (
    Agent,
    AgentError,
    Answer,
    FunctionCall,
    PretendModel,
    StepLimitError,
    Text,
    Tool,
    ToolCalled,
    ToolReturned,
    call,
    say,
)
from guardrails.audit.reading import decisions

ANN, BOB = {"user": {"id": "ann"}}, {"user": {"id": "bob"}}
ONE_REFUND = """
    name: p
    state: {n: {type: count, from: {tool: refund}}}
    rules: [{id: once, tool: refund, when: state.n >= 1, effect: deny}]
"""


def results(run):
    return [event.result for event in run.events if isinstance(event, ToolReturned)]


def texts(messages):
    return [message.text for message in messages]


def test_a_run_shows_words_calls_results_and_the_answer(make):
    run = make(["Paying.", FunctionCall("refund", {"amount": "5"}, "c1")], say("Done.")).run("hi", session="s")
    assert run.events == [
        Text("Paying."),
        ToolCalled("refund", {"amount": "5"}, "c1"),
        ToolReturned("refund", {"paid": 5}, "c1", "allow"),
        Answer("Done.", "allow", "s", []),
    ]
    assert str(run) == run.text == "Done."


def test_run_works_inside_a_running_loop_and_keeps_context_variables(make):
    tenant = ContextVar("tenant")

    def whose():
        return tenant.get()

    async def main():
        tenant.set("acme")
        agent = make(*[call("whose"), "done"] * 2, tools=[whose])
        return agent.run("hi"), await agent.arun("hi")

    assert list(map(results, asyncio.run(main()))) == [["acme"], ["acme"]]


def test_sync_tools_block_neither_each_other_nor_the_loop(make):
    everyone, loop_ran = threading.Barrier(40, timeout=10), threading.Event()

    def meet():
        everyone.wait()
        return loop_ran.wait(10)

    async def release():
        loop_ran.set()

    assert (
        results(make([*[call("meet")] * 40, call("release")], "done", tools=[meet, release]).run("hi")).count(True)
        == 40
    )


def test_many_open_questions_do_not_hold_up_the_guard(make, paid):
    everyone = threading.Barrier(40, timeout=10)
    policy = "rules: [{id: check, tool: refund, effect: ask}]"
    make([call("refund", amount=1)] * 40, "done", policy=policy, approver=lambda _: everyone.wait() >= 0).run("hi")
    assert len(paid) == 40


def test_the_schema_comes_from_the_signature_without_the_injected_context(make):
    def find(order: str, /, tool_context, limit: int = 3):
        """Find things."""
        return [order, limit, tool_context.session, tool_context.context["user"]["id"], tool_context.function_call_id]

    agent = make(
        FunctionCall("find", {"order": "A"}, "c1"), call("find", order="A", tool_context=1), "ok", tools=[find]
    )
    found, forged = results(agent.run("hi", session="s", context=ANN))
    [schema] = agent.model.requests[0].tools
    assert (schema.description, list(schema.parameters["properties"])) == ("Find things.", ["order", "limit"])
    assert found == ["A", 3, "s", "ann", "c1"]
    assert forged["status"] == "refused"


def test_results_of_any_usual_kind_reach_the_model_as_json(make):
    class Order(BaseModel):
        due: date

    @dataclass
    class Point:
        x: int

    def numbers():
        yield from (1, 2)

    async def letters():
        yield "a"

    values = Tool(partial(list, [Order(due=date(2026, 1, 2)), Point(1), None, "a\udcff"]), name="values")
    agent = make(call("values"), call("numbers"), call("letters"), "done", tools=[values, numbers, letters])
    agent.run("hi")
    shown = [json.loads(each.text) for each in agent.model.requests[-1].messages if each.role == "tool"]
    assert shown == [[{"due": "2026-01-02"}, {"x": 1}, None, "a\udcff"], [1, 2], ["a"]]


def test_a_result_that_holds_itself_is_a_clear_error(make):
    def loop():
        (ring := []).append(ring)
        return ring

    with pytest.raises(AgentError, match="the result of `loop` cannot be written as JSON"):
        make(call("loop"), tools=[loop]).run("hi")


def test_a_tool_that_raises_stop_iteration_ends_the_run(make):
    def first():
        return next(iter(()))

    with pytest.raises(RuntimeError, match="StopIteration"):
        make(call("first"), tools=[first]).run("hi")


@pytest.mark.parametrize("policy", [None, ONE_REFUND], ids=["no guard", "guard"])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (call("refnd", amount=1), "no tool of that name"),
        (call("refund", amount="lots"), "`amount`"),
        (FunctionCall("refund", '{"amount": 1'), "must be a map"),
    ],
)
def test_a_call_that_cannot_be_made_is_refused_and_the_model_can_try_again(make, paid, policy, bad, reason):
    refused, _ = results(make(bad, call("refund", amount=2), "done", policy=policy).run("hi"))
    assert reason in refused["reason"]
    assert paid == [2]


def test_calls_with_the_same_id_get_ids_of_their_own(make):
    run = make([FunctionCall("refund", {"amount": amount}, "same") for amount in (1, 2)], "done").run("hi")
    assert len({event.call_id for event in run.events if isinstance(event, ToolReturned)}) == 2


def test_after_a_failure_the_conversation_remembers_what_was_done(make):
    agent = make([call("broken"), call("refund", amount=5)])
    with pytest.raises(OSError, match="offline"):
        agent.run("hi", session="s")
    _, _, failed, succeeded = agent.history("s")
    assert (json.loads(failed.text)["status"], json.loads(succeeded.text)) == ("error", {"paid": 5})


def test_a_message_that_led_to_nothing_can_be_sent_again(make):
    agent = make(TimeoutError(), "hello")
    with pytest.raises(TimeoutError):
        agent.run("hi", session="s")
    agent.run("hi", session="s")
    assert texts(agent.history("s")) == ["hi", "hello"]


def test_the_step_limit_stops_a_loop_before_calls_past_it_run(make, paid):
    with pytest.raises(StepLimitError, match="within 4 steps"):
        make(call("refund", amount=1), [call("refund", amount=2)] * 2, max_steps=4).run("hi")
    assert paid == [1]


def test_a_run_with_no_session_gets_a_fresh_one_that_can_be_continued(make, paid):
    agent = make(*[call("refund", amount=1), "done"] * 3, policy=ONE_REFUND)
    first, second = agent.run("one"), agent.run("two")
    agent.run("three", session=first.session)
    assert first.session != second.session
    assert paid == [1, 1]
    assert [each.text for each in agent.model.requests[-1].messages if each.role == "user"] == ["one", "three"]


@dataclass
class Account:
    id: int


class PlainAccount:
    def __init__(self, id):
        self.id = id


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("s", ANN), ("s", BOB)),
        (("s", ANN), ("s", None)),
        (("s", ANN), ("ann/s", None)),
        (("b/c", {"user": {"id": "a"}}), ("c", {"user": {"id": "a/b"}})),
        (("s", {"user": "ann"}), ("s", {"user": "bob"})),
        (("s", {"user": {"email": "a@example.com"}}), ("s", {"user": {"email": "b@example.com"}})),
        (("s", {"user": {"name": "Ann"}}), ("s", {"user": {"name": "Bob"}})),
        (("s", {"user": Account(0)}), ("s", {"user": Account(1)})),
        (("s", {"user": PlainAccount(0)}), ("s", {"user": PlainAccount(1)})),
    ],
)
def test_no_one_reads_another_users_history(make, one, other):
    agent = make("a", "b")
    agent.run("private", session=one[0], context=one[1])
    agent.run("hi", session=other[0], context=other[1])
    assert texts(agent.model.requests[1].messages) == ["hi"]
    assert texts(agent.history(*one)) == ["private", "a"]


def test_the_conversation_idle_longest_is_forgotten_and_its_budget_is_not(make, paid):
    agent = make(call("refund", amount=1), *"abcd", call("refund", amount=2), "e", policy=ONE_REFUND, max_sessions=2)
    for session in ("old", "kept", "kept", "new"):
        agent.run("hi", session=session)
    assert [len(agent.history(session)) for session in ("old", "kept")] == [0, 4]
    agent.run("hi", session="old")
    agent.forget("old")
    assert (paid, agent.history("old")) == ([1], [])


def test_runs_in_threads_keep_each_turn_whole(make):
    agent = make(*["answer"] * 16)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: agent.run("question", session="s"), range(16)))
    assert texts(agent.history("s")) == ["question", "answer"] * 16


def test_a_sub_agent_shares_the_budget_and_has_its_own_name(make, paid):
    boss = make(call("refund", amount=1), call("delegate"), "done", policy=ONE_REFUND, name="boss")
    helper = make(call("refund", amount=2), "no", guard=boss.guard, name="helper")

    def delegate(tool_context):
        return helper.run("refund", session=tool_context.session, context=tool_context.context).text

    boss.tools["delegate"] = Tool(delegate)
    boss.run("hi", context=ANN)
    assert paid == [1]
    assert [record["context"]["agent"] for record in decisions()] == ["boss", "boss", "helper"]


def test_the_context_function_adds_to_the_user(make, paid):
    async def look_up(context):
        return {"user": {"vip": context["user"]["id"] == "ann"}}

    policy = "rules: [{id: vip, tool: refund, when: context.user.vip == false || context.user.id == '', effect: deny}]"
    agent = make(call("refund", amount=1), "a", call("refund", amount=2), "b", policy=policy, context=look_up)
    agent.run("hi", context=ANN)
    agent.run("hi", context=BOB)
    assert paid == [1]


def test_a_rule_that_does_not_fit_the_tools_stops_construction(make):
    with pytest.warns(PolicyWarning), pytest.raises(PolicyError, match="amont"):
        make(policy="rules: [{id: big, tool: refund, when: args.amont > 1, effect: deny}]")


def test_a_misspelt_tool_stops_construction(make, load):
    guard = load("rules: [{id: never, tool: refnud, effect: deny}]")
    with pytest.warns(PolicyWarning), pytest.raises(PolicyError, match="did you mean `refund`"):
        make(guard=guard)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gpt"}, "`model` must have"),
        ({"guard": "policy.yaml"}, "`guard` must come from"),
        ({"context": "ann"}, "is a map, or a function"),
        ({"approver": True}, "`approver` must be a function"),
        ({"max_steps": 0}, "`max_steps` must be"),
        ({"tools": ["refund"]}, "a tool is a function"),
        ({"tools": texts}, "`tools` is a list"),
        ({"tools": [texts, texts]}, "two tools named `texts`"),
        ({"before_tool_callback": lambda args: None}, r"function of `\(tool, args, tool_context\)`"),
    ],
)
def test_a_mistake_in_setting_up_is_named(make, options, message):
    with pytest.raises(GuardrailsError, match=message):
        make(**options)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [(None, {}, "must be text"), ("hi", {"session": ""}, "is empty"), ("hi", {"context": "ann"}, "must be a map")],
)
def test_a_mistake_in_a_run_is_named(make, query, options, message):
    with pytest.raises(AgentError, match=message):
        make("hello").run(query, **options)


def test_a_pretend_model_says_what_is_wrong_with_its_script(make):
    with pytest.raises(AgentError, match="no reply left for request 1"):
        make().run("hi")
    with pytest.raises(AgentError, match="not `dict`"):
        PretendModel([{"text": "hi"}])


def test_events_come_while_the_run_goes_on(make):
    seen = threading.Event()

    def wait():
        return seen.wait(10)

    stream = make(call("wait"), "all done", tools=[wait]).stream("hi")
    assert isinstance(next(stream), ToolCalled)
    seen.set()
    returned, *words, answer = stream
    assert (returned.result, words, answer.text) == (True, [Text("all "), Text("done")], "all done")


async def hang():
    await asyncio.Event().wait()


def test_closing_a_stream_cancels_the_run(make):
    agent = make(call("hang"), "never", tools=[hang])
    with closing(agent.stream("hi")) as stream:
        next(stream)
    assert len(agent.model.requests) == 1


def test_closing_an_async_stream_cancels_the_run_and_leaves_a_whole_history(make):
    agent = make(call("hang"), "never", tools=[hang])

    async def main():
        async with aclosing(agent.astream("hi", session="s")) as stream:
            await anext(stream)
        return asyncio.all_tasks()

    assert len(asyncio.run(main())) == 1
    assert [message.role for message in agent.history("s")] == ["user", "assistant", "tool"]


def test_both_streams_raise_the_runs_error(make):
    async def main():
        return [event async for event in make(call("broken")).astream("hi")]

    with pytest.raises(OSError, match="offline"):
        list(make(call("broken")).stream("hi"))
    with pytest.raises(OSError, match="offline"):
        asyncio.run(main())


@pytest.mark.parametrize("hook", ["after_model", "after_agent"])
def test_words_beside_a_call_do_not_slip_past_output_rules(make, hook):
    policy = f"rules: [{{id: word, hook: {hook}, when: text.contains('swordfish'), effect: deny}}]"
    events = list(make(["it is swordfish", call("refund", amount=1)], "done", policy=policy).stream("hi"))
    assert "swordfish" not in repr(events)


@pytest.mark.parametrize(("query", "replies"), [("swordfish", []), ("hi", [call("note")])], ids=["message", "result"])
def test_what_a_denied_request_held_is_not_shown_on_a_later_turn(make, query, replies):
    policy = (
        "rules: [{id: w, hook: before_model, when: \"messages.exists(m, m.text.contains('sword'))\", effect: deny}]"
    )
    agent = make(*replies, "hello", policy=policy)
    assert agent.run(query, session="s").effect == "deny"
    assert agent.run("again", session="s").text == "hello"


@pytest.mark.parametrize("dropped", ["tool", "assistant"])
def test_a_rule_that_drops_messages_leaves_no_call_without_its_result(make, dropped):
    edit = f"messages.filter(m, m.role != '{dropped}')"
    policy = f'rules: [{{id: drop, hook: before_model, effect: rewrite, set: {{messages: "{edit}"}}}}]'
    agent = make(call("note"), "done", policy=policy)
    agent.run("hi")
    assert texts(agent.model.requests[-1].messages) == ["hi"]


@pytest.mark.parametrize("cause", ["model", "callback", "closed"])
def test_the_shown_part_of_a_stream_that_breaks_off_is_logged_once(cause):
    class Breaking:
        name = "breaking"

        async def generate(self, request, on_text):
            on_text(text := "Write to ann@example.com and we will have a look at the order for 4111 1111")
            if cause == "closed":
                await asyncio.Event().wait()
            return say(text) if cause == "callback" else fail()

    def fail(*_):
        raise ConnectionError

    logged = []
    guard = Guard.load("pack:pii", audit=AuditLog(logged.append, content=True), state="memory")
    with closing(Agent(Breaking(), guard=guard, after_model_callback=fail).stream("hi")) as stream:
        shown = next(stream).text
        if cause != "closed":
            with pytest.raises(ConnectionError):
                next(stream)
    [answer] = [each for each in logged if each.get("hook") == "after_agent"]
    assert (answer["effect"], answer["outcome"]["text"]) == ("rewrite", shown)
