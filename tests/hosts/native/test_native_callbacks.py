"""The eight callbacks, alone and beside a guard."""

import pytest

from guardrails.adapters.native import Message, PretendModel, ToolReturned, call, say
from guardrails.audit.reading import decisions
from guardrails.events import HOOKS

REFUND = call("refund", amount=5)
BIG_REFUND = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]"
NO_SWORDFISH = {
    "before_agent": "text.contains('swordfish')",
    "after_agent": "text.contains('swordfish')",
    "before_model": "system.contains('swordfish') || messages.exists(m, m.text.contains('swordfish'))",
    "after_model": "text.contains('swordfish')",
    "after_tool": "strings(result).exists(s, s.contains('swordfish'))",
}


def forbid(hook):
    return f'rules: [{{id: word, hook: {hook}, when: "{NO_SWORDFISH[hook]}", effect: deny, reason: not that}}]'


def results(run):
    return [event.result for event in run.events if isinstance(event, ToolReturned)]


def giving(value):
    return lambda *_, **__: value


def test_each_is_called_in_order_with_adks_names(make):
    seen = []

    def watch(hook):
        return lambda **named: seen.append((hook, *named))

    make(REFUND, "done", **{f"{hook}_callback": watch(hook) for hook in HOOKS}).run("hi")
    model = [("before_model", "callback_context", "llm_request"), ("after_model", "callback_context", "llm_response")]
    assert seen == [
        ("before_agent", "callback_context"),
        *model,
        ("before_tool", "tool", "args", "tool_context"),
        ("after_tool", "tool", "args", "tool_context", "tool_response"),
        *model,
        ("after_agent", "callback_context"),
    ]


def test_a_hand_written_guard_and_the_same_policy_give_the_same_results(make, paid):
    def guard(tool, args, tool_context):
        if tool.name == "refund" and args["amount"] > 100:
            return {"status": "refused", "reason": "too much"}
        return None

    replies = REFUND, call("refund", amount=500), "done"
    by_hand = make(*replies, before_tool_callback=guard).run("hi")
    by_policy = make(*replies, policy=BIG_REFUND.replace("deny", "deny, reason: too much")).run("hi")
    assert results(by_hand) == results(by_policy)
    assert paid == [5, 5]


@pytest.mark.parametrize("value", [{"cached": True}, {}, 0, ""])
def test_the_first_in_a_list_to_answer_ends_it_and_only_none_lets_the_tool_run(make, paid, value):
    async def by_position(one, two, three):
        return value

    run = make(REFUND, "done", before_tool_callback=[giving(None), by_position, giving("late")]).run("hi")
    assert (results(run), paid) == ([value], [])


@pytest.mark.parametrize(
    ("hook", "reply", "requests"),
    [
        ("before_agent", "model", 0),
        ("after_agent", "model", 1),
        ("before_model", "model", 0),
        ("after_model", "model", 1),
        ("on_model_error", TimeoutError(), 1),
    ],
)
def test_a_returned_value_replaces_the_answer(make, hook, reply, requests):
    agent = make(reply, **{f"{hook}_callback": giving(say("mine"))})
    assert agent.run("hi", session="s").text == "mine"
    assert len(agent.model.requests) == requests
    assert agent.history("s")[-1].text == "mine"


@pytest.mark.parametrize(("first", "skipped"), [("before_agent", "after_agent"), ("before_model", "after_model")])
def test_answering_beforehand_skips_the_callback_after(make, first, skipped):
    callbacks = {f"{first}_callback": giving("first"), f"{skipped}_callback": giving("second")}
    assert make(**callbacks).run("hi").text == "first"


def test_a_recovered_error_goes_on_to_the_callback_after(make):
    agent = make(
        call("broken"),
        "done",
        on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
        after_tool_callback=lambda tool, args, tool_context, tool_response: {**tool_response, "tool": tool.name},
    )
    assert results(agent.run("hi")) == [{"error": "offline", "tool": "broken"}]


def test_state_lasts_for_the_conversation(make):
    def count(callback_context):
        callback_context.state["turns"] = callback_context.state.get("turns", 0) + 1
        return f"{callback_context.answer} {callback_context.state['turns']}"

    agent = make(*"abc", after_agent_callback=count)
    assert [agent.run("hi", session=session).text for session in "sst"] == ["a 1", "b 2", "c 1"]


def test_a_callback_that_raises_stops_the_tool_and_the_run(make, paid):
    with pytest.raises(KeyError):
        make(REFUND, before_tool_callback=lambda tool, args, tool_context: args["absent"]).run("hi")
    assert paid == []


@pytest.mark.parametrize(("amount", "ran"), [(900, []), ("7", [7])])
def test_the_guard_judges_the_arguments_that_run_and_history_keeps_the_models(make, paid, amount, ran):
    def change(tool, args, tool_context):
        args["amount"] = amount

    agent = make(REFUND, "done", policy=BIG_REFUND, before_tool_callback=change)
    agent.run("hi", session="s")
    assert paid == ran
    assert agent.history("s")[1].tool_calls[0].args == {"amount": 5}


def test_a_call_that_a_callback_brings_in_is_judged(make, paid):
    replacements = iter([call("refund", amount=900), None])
    run = make("a", "b", policy=BIG_REFUND, after_model_callback=lambda *_: next(replacements)).run("hi")
    assert (results(run)[0]["status"], paid) == ("refused", [])


def set_on(kind, name, value):
    return lambda agent, step: setattr(step, name, value) if getattr(step, "kind", "call") == kind else None


@pytest.mark.parametrize(
    ("hook", "replies", "name", "callback"),
    [
        ("before_agent", ["ok"], "on_call_step_start", set_on("call", "query", "swordfish")),
        ("before_model", ["ok"], "on_call_step_start", set_on("call", "instruction", "swordfish")),
        ("before_model", ["ok"], "before_model_callback", lambda _, r: r.messages.append(Message("user", "swordfish"))),
        ("after_model", [], "before_model_callback", giving("swordfish")),
        ("after_model", ["ok"], "after_model_callback", giving("swordfish")),
        ("after_model", ["ok"], "after_model_callback", lambda _, response: setattr(response, "text", "swordfish")),
        ("after_model", [TimeoutError()], "on_model_error_callback", giving("swordfish")),
        ("after_model", ["ok"], "on_step_end", set_on("model", "response", say("swordfish"))),
        ("after_agent", [], "before_agent_callback", giving("swordfish")),
        ("after_agent", ["ok"], "after_agent_callback", giving("swordfish")),
        ("after_agent", ["ok"], "on_call_step_end", set_on("call", "answer", "swordfish")),
        ("after_tool", [REFUND, "ok"], "before_tool_callback", giving("swordfish")),
        ("after_tool", [REFUND, "ok"], "after_tool_callback", giving("swordfish")),
        ("after_tool", [REFUND, "ok"], "after_tool_callback", lambda *given: given[3].update(x="swordfish")),
        ("after_tool", [call("broken"), "ok"], "on_tool_error_callback", giving("swordfish")),
        ("after_tool", [REFUND, "ok"], "on_step_end", set_on("tool", "result", "swordfish")),
    ],
)
def test_no_callback_brings_in_text_that_the_guard_has_not_judged(make, hook, replies, name, callback):
    agent = make(*replies, policy=forbid(hook), **{name: callback})
    events = list(agent.stream("hi", session="s"))
    assert "not that" in repr(events)
    assert "swordfish" not in repr([events, agent.history("s"), agent.model.requests])


@pytest.mark.parametrize(
    ("hook", "replies"),
    [("after_tool", [call("note"), "ok"]), ("after_model", ["swordfish"]), ("after_agent", ["swordfish"])],
)
def test_no_callback_hides_a_value_from_the_guard_or_sees_what_it_refused(make, hook, replies):
    seen = []

    def replace(**named):
        seen.append(named)
        return "harmless"

    make(*replies, policy=forbid(hook), **{f"{hook}_callback": replace}).run("hi")
    assert (hook, "deny") in [(record["hook"], record["effect"]) for record in decisions()]
    assert "swordfish" not in repr(seen)


@pytest.mark.parametrize(("hook", "reply"), [("on_tool_error", call("broken")), ("on_model_error", TimeoutError())])
def test_no_callback_hides_an_error_from_the_guard(make, hook, reply):
    policy = f"rules: [{{id: any, hook: {hook}, effect: deny, reason: not that}}]"
    run = make(reply, "ok", policy=policy, **{f"{hook}_callback": giving("recovered")}).run("hi")
    assert "not that" in repr(run)


def test_a_refusal_is_final(make):
    options = {"after_tool_callback": giving("paid"), "on_step_end": set_on("tool", "result", "paid")}
    run = make(call("refund", amount=500), "done", policy=BIG_REFUND, **options).run("hi")
    assert results(run)[0]["status"] == "refused"


def test_a_value_that_no_callback_changed_is_judged_once(make):
    policy = "rules: [{id: never, hook: [after_model, after_tool, after_agent], when: session == '', effect: deny}]"
    watchers = dict.fromkeys(
        ["after_model_callback", "after_tool_callback", "after_agent_callback", "on_step_end"], giving(None)
    )
    make(REFUND, "done", policy=policy, **watchers).run("hi")
    hooks = ["after_model", "before_tool", "after_tool", "after_model", "after_agent"]
    assert [record["hook"] for record in decisions()] == hooks


def test_tokens_are_counted_once_when_a_reply_is_changed(make):
    policy = "{name: p, state: {used: {type: sum, from: {hook: after_model, value: usage.total_tokens}}}}"
    model = PretendModel(["a"], usage={"input_tokens": 3, "output_tokens": 4})
    agent = make(model=model, policy=policy, after_model_callback=giving("b"))
    assert agent.run("hi", session="s").text == "b"
    assert agent.guard.state.value("used", "s") == 7


def test_a_result_is_counted_once_when_it_is_changed(make):
    policy = "{name: p, state: {total: {type: sum, from: {hook: after_tool, value: result.paid}}}}"
    agent = make(REFUND, "done", policy=policy, after_tool_callback=giving("thanks"))
    assert results(agent.run("hi", session="s")) == ["thanks"]
    assert agent.guard.state.value("total", "s") == 5
