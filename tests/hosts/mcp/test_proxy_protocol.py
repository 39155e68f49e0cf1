"""The proxy as a process, over each transport and in each generation of the protocol."""

import json
import threading
from contextlib import ExitStack

import pytest
from mcp.shared.exceptions import MCPError

from support.mcp_proxy import FAULTY, MODES, PROXY, Person, connected, listening, over_stdio

POLICY = """
name: shop
state:
  painted: {type: count, per: context.user.id, from: {tool: paint}}
rules:
  - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: too much}
  - {id: check, tool: refund, when: args.amount > 50, effect: ask, reason: a person must agree}
  - {id: coins, tool: refund, when: 'args.?currency.orValue("") == "BTC"', effect: deny, reason: no coins}
  - {id: never, tool: wipe, effect: deny, reason: never}
  - {id: once, tool: paint, when: state.painted >= 1, effect: deny, reason: painted already}
  - {id: mask, hook: after_tool, tool: statement, effect: rewrite, set: {result: 'redact(result, ["card"])'}}
  - {id: trim, hook: after_tool, tool: customer, effect: rewrite, remove: [result.card]}
  - {id: down, hook: on_tool_error, when: error.message.contains("no ledger"), effect: deny, reason: try later}
"""


@pytest.fixture(scope="module", params=[(way, mode) for way in ("stdio", "http") for mode in MODES], ids="-".join)
def proxy(request, tmp_path_factory):
    """Both sides of the proxy use the same transport here."""
    way, mode = request.param
    folder = tmp_path_factory.mktemp("proxy")
    (folder / "shop.yaml").write_text(POLICY)
    options = ["--policy", folder / "shop.yaml", "--home", folder / "home", "--context", '{"user": {"id": "ann"}}']
    with ExitStack() as stack:
        if way == "stdio":
            server = over_stdio(*options, "--", *FAULTY)
        else:
            url = stack.enter_context(listening(*FAULTY, "http"))
            options += ["--http", 0, "--url", url, "--header", "X-Shop-Key: open"]
            server = stack.enter_context(listening(*PROXY, *options))
        person = Person()
        connection = stack.enter_context(connected(server, mode=MODES[mode], elicitation_callback=person))
        connection.person, connection.is_stateless = person, mode == "stateless"
        yield connection


def test_client_and_server_agree_on_their_own_version(proxy):
    assert (proxy.client.protocol_version >= "2026") == proxy.is_stateless
    assert proxy.client.server_info.name == "faulty"
    assert proxy.client.server_capabilities.tasks is None


def test_calls_are_converted_and_judged_before_any_listing(proxy):
    assert proxy.call_tool("refund", {"amount": "5"}).structured_content == {"paid": 5}
    refused = proxy.call_tool("refund", {"amount": "500"})
    assert refused.is_error
    assert json.loads(refused.content[0].text) == {"status": "refused", "reason": "too much"}
    assert "refund 500" not in proxy.history()


def test_a_tool_that_is_never_allowed_is_hidden_on_every_page_and_still_refused(proxy):
    tools = proxy.tools()
    assert {"refund", "paint"} <= tools.keys()
    assert "wipe" not in tools
    assert "never" in proxy.text("wipe")
    assert "wipe" not in proxy.history()


def test_other_spellings_of_a_tool_or_argument_are_refused(proxy):
    assert "lists no tool of that name" in proxy.text("Wipe")
    assert "the tool spells it `amount`" in proxy.text("refund", amount=1, Amount=900)


def test_a_redaction_covers_text_resources_and_structured_content(proxy):
    result = proxy.call_tool("statement")
    assert "1111" not in result.model_dump_json()
    assert [block.type for block in result.content] == ["text", "text", "resource", "image"]
    assert result.content[1].text == f"Paid with {result.structured_content['card']}."
    assert result.content[2].resource.text.startswith("card: ")


def test_a_client_accepts_a_result_that_lost_a_required_field(proxy):
    assert proxy.tools()["refund"].output_schema is not None
    result = proxy.call_tool("customer")
    assert result.structured_content == json.loads(result.content[0].text) == {"name": "Ann"}


@pytest.mark.parametrize("how", ["result", "protocol"])
def test_both_kinds_of_error_go_to_on_tool_error(proxy, how):
    assert json.loads(proxy.text("fail", how=how)) == {"status": "error", "reason": "try later"}


def test_only_a_ticked_box_approves_a_call(proxy):
    proxy.person.answers += [{"approve": True}, {"approve": False}, {}, None]
    results = [proxy.call_tool("refund", {"amount": amount}) for amount in (61, 62, 63, 64)]
    assert [result.is_error for result in results] == [False, True, True, True]
    assert proxy.person.asked[-1] == "Allow a call to refund?\nReason: a person must agree\n  amount = 64"
    assert [call for call in proxy.history() if call.startswith("refund 6")] == ["refund 61"]


def test_the_servers_own_question_passes_through_and_its_call_counts_once(proxy):
    proxy.person.answers.append({"colour": "red"})
    assert proxy.text("paint") == "red"
    assert "painted already" in proxy.text("paint")


def test_resources_and_prompts_pass_through(proxy):
    assert [resource.uri for resource in proxy.list_resources().resources][:1] == ["note://hello"]
    assert proxy.read_resource("note://hello").contents[0].text == "hello"
    assert proxy.get_prompt("greet", {"name": "Ann"}).messages[0].content.text == "Greet Ann"
    with pytest.raises(MCPError, match="absent"):
        proxy.read_resource("note://absent")


def test_progress_and_cancellation_pass_through(proxy):
    steps, is_running = [], threading.Event()

    async def on_progress(progress, total, _message):
        steps.append((progress, total))
        is_running.set()

    call = proxy.portal.start_task_soon(
        lambda: proxy.client.call_tool("work", {"steps": 3, "pause": 60}, progress_callback=on_progress)
    )
    assert is_running.wait(30)
    call.cancel()
    assert steps == [(0, 3)]
    assert any("cancelled" in proxy.history() for _ in range(500))


def test_a_result_that_is_put_off_as_a_task_is_not_passed_on(proxy):
    assert "cannot judge" in proxy.text("work", steps=-1, pause=0)


def test_a_changed_schema_is_fetched_again_and_the_client_is_told(proxy):
    assert not proxy.call_tool("refund", {"amount": 1}).is_error
    with ExitStack() as stack:
        if proxy.is_stateless:
            listen = proxy.client.listen(tools_list_changed=True)
            changes = stack.enter_context(proxy.portal.wrap_async_context_manager(listen))
        proxy.text("upgrade")
        if proxy.is_stateless:
            assert type(proxy.portal.call(changes.__anext__)).__name__ == "ToolsListChanged"
    # Over HTTP the news travels on a stream of its own, and may come a little later.
    assert any("no coins" in proxy.text("refund", amount=1) for _ in range(20))
