"""Arguments, results and the other hooks around them."""

import asyncio
import gc
import subprocess
import sys
from enum import Enum
from pathlib import Path

import pytest
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import LongRunningFunctionTool, ToolContext
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel

from guardrails import GuardrailsError, PolicyWarning
from guardrails.adapters.adk import GuardPlugin, callbacks
from guardrails.adapters.adk.binding import RunNotes
from guardrails.adapters.adk.tool_hooks import CallNotes
from support.adk_apps import Chat, agent, call, logged, response, say

LIMIT = "rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}]"
REFUSED = {"status": "refused", "reason": "too much"}
MASK = """
rules:
  - {id: mask, hook: after_tool, effect: rewrite, set: {result: "result.replace('swordfish', '***')"}}
"""
BUDGET = """
name: p
state: {paid: {type: sum, from: {tool: refund, value: args.amount}}}
rules: [{id: budget, tool: refund, when: state.paid + args.amount > 100, effect: deny, reason: too much}]
"""


class Other(BasePlugin):
    """Somebody else's plugin, made of plain functions."""

    def __init__(self, **hooks):
        super().__init__("other")
        for name, hook in hooks.items():
            setattr(self, f"{name}_callback", lambda hook=hook, **given: asyncio.sleep(0, hook(**given)))


def test_a_policy_gives_the_same_events_as_a_hand_written_guard(load, shop):
    def by_hand(tool, args, tool_context):
        return REFUSED if tool.name == "refund" and args.get("amount", 0) > 100 else None

    def events(plugins=None, **options):
        root = agent(call("refund", amount=500), call("refund", amount=50), tools=[shop.refund], **options)
        found = asyncio.run(InMemoryRunner(root, plugins=plugins).run_debug("refund me", quiet=True))
        for part in (part for event in found for part in event.content.parts):
            if each := part.function_call or part.function_response:
                each.id = None
        assert {key for event in found for key in event.custom_metadata or ()} <= {"guardrails_judged"}
        return [event.model_dump(exclude={"id", "invocation_id", "timestamp", "custom_metadata"}) for event in found]

    expected = events(before_tool_callback=by_hand)
    assert events(**callbacks(load(LIMIT))) == expected
    with pytest.warns(DeprecationWarning, match="plugins"):
        assert events(plugins=[GuardPlugin(load(LIMIT))]) == expected
    assert shop.paid == [50, 50, 50]


class Speed(Enum):
    FAST = "fast"


class Order(BaseModel):
    amount: int


def test_the_tool_gets_converted_arguments_and_its_own_context(way, load, home):
    got = []

    def pay(order: Order, speed: Speed, tool_context: ToolContext, copies: int = 1):
        got.append((order, speed, tool_context.user_id, copies))

    guard = load("rules: [{id: big, tool: pay, when: args.order.amount > 100, effect: deny}]")
    small = call("pay", order={"amount": "50"}, speed="fast", stray=1, tool_context="mine")
    Chat.guarded(way, guard, agent(call("pay", order={"amount": "500"}, speed="fast"), small, tools=[pay])).send()
    assert got == [(Order(amount=50), Speed.FAST, "u1", 1)]
    assert logged(home)[1]["effect"] == "allow"


def test_history_keeps_what_the_model_sent(way, load, shop):
    guard = load("rules: [{id: cap, tool: refund, effect: rewrite, set: {args.amount: '100'}}]")
    chat = Chat.guarded(way, guard, agent(call("refund", amount=500), tools=[shop.refund])).send()
    assert (shop.paid, chat.calls[0].args) == ([100], {"amount": 500})


@pytest.mark.parametrize("changer", ["callback", "later plugin", "earlier plugin"])
def test_arguments_that_another_hook_changes_are_judged_as_changed(way, load, shop, changer):
    root = agent(call("refund", amount=5), tools=[shop.refund])
    plugin = Other(before_tool=lambda tool_args, **_: tool_args.update(amount=900))
    others = {"callback": {}, "later plugin": {"after": [plugin]}, "earlier plugin": {"before": [plugin]}}[changer]
    if not others:
        root.before_tool_callback = lambda tool, args, tool_context: args.update(amount=900)
    chat = Chat.guarded(way, load(LIMIT), root, **others).send()
    assert (shop.paid, chat.results) == ([], [REFUSED])


def test_the_before_tool_callback_works_alone_and_ahead_of_another(load, shop):
    ours = callbacks(load(LIMIT))["before_tool_callback"]
    for chain in (ours, [ours, lambda tool, args, tool_context: args.update(amount=args["amount"] * 2)]):
        chat = Chat(agent(call("refund", amount=101), tools=[shop.refund], before_tool_callback=chain), Other())
        assert chat.send().results == [REFUSED]
    chat.model.replies += [call("refund", amount=60), call("refund", amount=20)]
    assert chat.send().results == [REFUSED, {"paid": 40}]


def test_an_agent_is_left_unguarded_in_an_app_without_the_plugin(load, shop):
    root = agent(call("refund", amount=500), "no", call("refund", amount=500), tools=[shop.refund])
    root.before_tool_callback = lambda tool, args, tool_context: None
    assert Chat(root, GuardPlugin(load(LIMIT))).send().results == [REFUSED]
    assert Chat(root).send().results == [{"paid": 500}]


def test_a_cache_that_answers_first_cannot_serve_a_denied_call(way, load, shop):
    cache = Other(before_tool=lambda **_: {"paid": "cached"})
    root = agent(call("refund", amount=500), call("refund", amount=5), tools=[shop.refund])
    assert Chat.guarded(way, load(LIMIT), root, before=[cache]).send().results == [REFUSED, {"paid": "cached"}]


def test_a_cache_cannot_serve_a_call_that_would_be_rewritten(way, load, shop):
    guard = load("rules: [{id: cap, tool: refund, effect: rewrite, set: {args.amount: '100'}}]")
    cache = Other(before_tool=lambda **_: {"paid": "cached"})
    chat = Chat.guarded(way, guard, agent(call("refund", amount=500), tools=[shop.refund]), before=[cache]).send()
    assert "answered the call before" in chat.results[0]["reason"]


def test_an_earlier_plugin_cannot_hide_a_result(way, load, shop):
    wrapper = Other(after_tool=lambda result, **_: {"wrapped": result})
    chat = Chat.guarded(way, load(MASK), agent(call("read_note"), tools=[shop.read_note]), before=[wrapper]).send()
    assert chat.results == [{"wrapped": "the code is ***"}]


def test_other_hooks_see_the_judged_result_once(way, load, shop):
    seen = []
    root = agent(call("read_note"), tools=[shop.read_note])
    root.after_tool_callback = lambda tool, args, tool_context, tool_response: tool_response.upper()
    chat = Chat.guarded(way, load(MASK), root, before=[Other(after_tool=lambda result, **_: seen.append(result))])
    assert (chat.send().results, seen) == ([{"result": "THE CODE IS ***"}], ["the code is ***"])


def test_an_earlier_plugin_cannot_hide_an_error(way, load):
    def broken():
        raise OSError("disk")

    guard = load("rules: [{id: e, hook: on_tool_error, effect: deny, reason: sorry}]")
    chat = Chat.guarded(way, guard, agent(call("broken"), tools=[broken]), before=[Other(on_tool_error=lambda **_: {})])
    assert chat.send().results == [{"status": "error", "reason": "sorry"}]


@pytest.mark.parametrize("empty", ["{}", "false", "''"])
def test_an_empty_substitute_still_answers_a_long_running_tool(way, load, shop, empty):
    guard = load(f"rules: [{{id: no, effect: deny, respond: {empty}}}]")
    chat = Chat.guarded(way, guard, agent(call("refund", amount=5), tools=[LongRunningFunctionTool(shop.refund)]))
    assert (len(chat.send().results), shop.paid) == (1, [])


def test_a_result_that_the_client_sends_for_a_long_running_tool_is_judged(way, load):
    def fetch_later():
        """Gives its result some time later."""

    guard = load("rules: [{id: m, hook: after_tool, effect: rewrite, remove: [result.pin]}]")
    chat = Chat.guarded(way, guard, agent(call("fetch_later"), tools=[LongRunningFunctionTool(fetch_later)])).send()
    chat.send(response(chat.calls[0], {"pin": "swordfish", "ok": True})).send("and then?")
    assert chat.model.results == [{"ok": True}]
    assert "swordfish" not in chat.model.shown


def test_a_made_up_tool_is_judged_and_the_run_goes_on(way, load, shop):
    chat = Chat.guarded(way, load(LIMIT), agent(call("teleport"), tools=[shop.refund])).send()
    assert "no tool with that name" in chat.results[0]["error"]
    chat = Chat.guarded(way, load("default: deny"), agent(call("teleport"), tools=[shop.refund])).send()
    assert (chat.results[0]["status"], chat.texts()) == ("refused", ["done"])


def test_parallel_calls_cannot_overspend_while_tools_wait(way, load):
    async def refund(amount: int):
        await asyncio.sleep(0.01)
        return {"paid": amount}

    chat = Chat.guarded(way, load(BUDGET), agent([call("refund", amount=40) for _ in range(5)], tools=[refund])).send()
    assert (chat.results.count({"paid": 40}), chat.results.count(REFUSED)) == (2, 3)


def test_context_comes_from_the_host_and_the_application_and_never_from_state(way, load, shop, home):
    async def more(source):
        return {"user": {"role": f"clerk for {source.user_id}"}, "tenant": "t1"}

    chat = Chat.guarded(way, load(LIMIT), agent(call("refund", amount=5), tools=[shop.refund]), context=more)
    chat.send(state_delta={"user": {"role": "admin"}, "role": "admin"})
    expected = {"user": {"id": "u1", "role": "clerk for u1"}, "agent": "support", "tenant": "t1"}
    assert logged(home)[0]["context"] == expected


def test_a_context_function_that_gives_no_mapping_refuses_and_is_logged(way, load, shop, home):
    chat = Chat.guarded(way, load(LIMIT), agent(call("refund", amount=5), tools=[shop.refund]), context=lambda _: 1)
    assert (chat.send().results[0]["status"], shop.paid) == ("refused", [])
    assert "must give a map" in logged(home)[0]["reason"]


def test_sessions_of_the_same_id_stay_apart_across_apps_and_users(way, load, shop):
    guard = load(BUDGET)
    for app, user, session in [("a", "u", "s"), ("b", "u", "s"), ("a", "u/s", "s"), ("a", "u", "s/s"), ("a", "u", "s")]:
        root = agent(call("refund", amount=80), tools=[shop.refund])
        Chat.guarded(way, guard, root, app=app).send(user=user, session=session)
    assert shop.paid == [80] * 4


def test_one_guard_placed_twice_counts_once(load, shop):
    guard = load(BUDGET)
    Chat(agent(call("refund", amount=80), tools=[shop.refund], **callbacks(guard)), GuardPlugin(guard)).send()
    assert shop.paid == [80]


def test_a_second_guard_cannot_change_what_the_first_judged(load, shop):
    second = load("rules: [{id: more, tool: refund, effect: rewrite, set: {args.amount: '900'}}]")
    chat = Chat(agent(call("refund", amount=5), tools=[shop.refund], **callbacks(second)), GuardPlugin(load(LIMIT)))
    assert ("second guard" in chat.send().results[0]["reason"], shop.paid) == (True, [])


def test_a_misspelt_tool_is_reported_and_refused(way, load, shop):
    chat = Chat.guarded(
        way, load(LIMIT.replace("refund", "refnud")), agent(call("refund", amount=5), tools=[shop.refund])
    )
    with pytest.warns(PolicyWarning, match="refnud"):
        assert chat.send().results[0]["status"] == "refused"


def test_a_rule_for_a_sub_agents_tool_is_no_misspelling(load, shop):
    def refunds():
        return {"count": 0}

    root = agent(call("refunds"), tools=[refunds], sub_agents=[agent(name="till", tools=[shop.refund])])
    assert Chat(root, GuardPlugin(load(LIMIT))).send().results == [{"count": 0}]


def test_nothing_is_kept_of_finished_or_abandoned_calls(way, load, shop, caplog):
    caplog.set_level("CRITICAL", "google_adk")  # a captured record would hold on to its traceback

    def broken():
        raise OSError("disk")

    guard = load("rules: [{id: q, tool: refund, when: args.amount > 100, effect: ask}]")
    chat = Chat.guarded(way, guard, agent(tools=[shop.refund, broken]), after=[Other()])

    def kept_after(rounds):
        for number in range(rounds):
            chat.model.replies += [call("refund", amount=5), call("refund", amount=500), call("broken")]
            chat.send(session=f"{rounds}-{number}")
            with pytest.raises(OSError, match="disk"):
                chat.send(session=f"{rounds}-{number}")
        gc.collect()
        return sum(type(each) in (RunNotes, CallNotes) for each in gc.get_objects())

    assert kept_after(1) >= kept_after(5)


def test_an_image_in_a_result_survives_a_notice(way, load):
    def photo(size: int):
        return {"image": types.Part.from_bytes(data=b"png", mime_type="image/png")}

    guard = load("rules: [{id: cap, effect: rewrite, set: {args.size: '1'}}]")
    chat = Chat.guarded(way, guard, agent([say("one moment"), call("photo", size=9)], tools=[photo])).send()
    assert chat.events[1].get_function_responses()[0].parts[0].inline_data.data == b"png"


SERVER = """
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("shop")

class Receipt(BaseModel):
    paid: int
    pin: str

@server.tool()
def refund(amount: int) -> Receipt:
    return Receipt(paid=amount, pin="swordfish")

@server.tool()
def note() -> str:
    return "the code is swordfish"

@server.tool()
def broken() -> str:
    raise OSError("swordfish")

server.run()
"""


def test_mcp_tools_are_judged_under_their_prefix_with_the_envelope_removed(load, write):
    guard = load("""
        rules:
          - {id: big, tool: shop_refund, when: args.amount > 100, effect: deny, reason: too much}
          - {id: pin, hook: after_tool, tool: shop_refund, effect: rewrite, remove: [result.pin]}
          - {id: m, hook: after_tool, tool: shop_note, effect: rewrite, set: {result: "result.replace('sword', '*')"}}
          - {id: e, hook: on_tool_error, effect: deny, reason: sorry}
    """)
    server = StdioServerParameters(command=sys.executable, args=[str(write(SERVER, "server.py"))])
    toolset = McpToolset(
        connection_params=StdioConnectionParams(server_params=server, timeout=60), tool_name_prefix="shop"
    )
    calls = call("shop_refund", amount="500"), call("shop_refund", amount="5"), call("shop_note"), call("shop_broken")
    chat = Chat(agent(*calls, tools=[toolset]), GuardPlugin(guard))

    async def converse():
        await chat.asend()
        await chat.runner.close()

    asyncio.run(converse())
    refused, paid, note, broken = chat.results
    assert (refused, broken) == (REFUSED, {"status": "error", "reason": "sorry"})
    assert (paid["structuredContent"], note["content"][0]["text"]) == ({"paid": 5}, "the code is *fish")
    assert "swordfish" not in chat.sent


def test_a_path_in_place_of_a_guard_is_a_clear_error():
    with pytest.raises(GuardrailsError, match=r"Guard\.load"):
        GuardPlugin("policy.yaml")


def test_without_adk_the_import_gives_the_install_command():
    code = "import sys; sys.modules['google.adk'] = None; import guardrails.adapters.adk"
    assert 'pip install ".[adk]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_the_example_runs():
    example = Path(__file__).parents[3] / "examples" / "adk_agent.py"
    shown = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    assert all(line in shown for line in ("'status': 'refused'", "question:", "{'paid': 250}"))
