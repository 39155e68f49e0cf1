"""What is particular to the SDKs' messages. The contract suite covers the hooks."""

import asyncio
import json
import re
from dataclasses import dataclass

import openai
import pytest

from guardrails import AuditLog, Guard, GuardrailsError
from guardrails.adapters.clients import AsyncGuardedClient, GuardedClient
from guardrails.host.testing import ToolUse, Turn
from support.model_server import ModelServer
from support.shared import ROOT

CARD = "4111 1111 1111 1111"
PII = "include: [pack:pii]"
HELLO = [{"role": "user", "content": "hello"}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def refund(amount: int) -> dict:
    return {"paid": amount}


@pytest.fixture
def server():
    server = ModelServer(lambda _: server.replies.pop(0) if server.replies else Turn("done"))
    server.replies = []
    yield server
    server.close()


@pytest.fixture
def chat(server, tmp_path):
    def chat(policy=PII, kind="chat"):
        (tmp_path / "policy.yaml").write_text(policy)
        return GuardedClient(
            Guard.load(tmp_path / "policy.yaml", audit=None, state="memory"), server.api(kind), [refund]
        )

    return chat


def test_the_loop_in_the_docs_runs(server, tmp_path, monkeypatch):
    policy, code = re.findall(r"```(?:yaml|python).*?\n(.*?)```", (ROOT / "docs/hosts/clients.md").read_text(), re.S)
    (tmp_path / "policy.yaml").write_text(policy)
    monkeypatch.chdir(tmp_path)
    exec(code, page := {})
    server.api("chat")
    server.replies += [Turn(calls=(ToolUse("refund", {"amount": "500"}),)), Turn(f"Not to {CARD}.")]
    assert page["answer"](server.client, "m", messages := list(HELLO)) == "Not to [REDACTED:card]."
    assert json.loads(messages[2]["content"]) == {"status": "refused", "reason": "too much"}


@pytest.mark.parametrize(("name", "arguments"), [("refund", '{"amount": '), ("refund", "[1]"), ("wipe", "{}")])
def test_a_malformed_call_gets_a_refusal(chat, name, arguments):
    result = chat().run_tool({"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}})
    assert (result["tool_call_id"], json.loads(result["content"])["status"]) == ("1", "refused")


def test_masking_keeps_images_and_leaves_supplied_history_as_it_is(chat, server):
    said = {"role": "user", "content": [{"type": "text", "text": CARD}, IMAGE]}
    messages = [said, {"role": "assistant", "content": CARD}, *HELLO]
    chat().create(model="m", messages=messages)
    assert server.requests[0]["messages"][0]["content"] == [{"type": "text", "text": "[REDACTED:card]"}, IMAGE]
    assert (said["content"][0]["text"], messages[0], messages[1]["content"]) == (CARD, said, CARD)


@pytest.mark.parametrize("after", [[], [{"role": "assistant", "content": "no"}, *HELLO]], ids=["new", "earlier"])
def test_a_refused_messages_image_goes_with_it(chat, server, after):
    client = chat("rules: [{id: word, hook: before_agent, when: text == 'swordfish', effect: deny}]")
    messages = [{"role": "user", "content": [{"type": "text", "text": "swordfish"}, IMAGE]}, *after]
    reply = client.create(model="m", messages=messages)
    client.create(model="m", messages=[*messages, reply.choices[0].message, *HELLO])
    assert "image" not in repr(server.requests)


def test_a_plain_text_input_is_masked(chat, server):
    client = chat(kind="responses")
    assert [client.create(model="m", input=text).output_text for text in ("hi", CARD)] == ["done", "done"]
    assert [request["input"] for request in server.requests] == ["hi", [{"role": "user", "content": "[REDACTED:card]"}]]


THOUGHTFUL = {
    "chat": {
        "choices": [
            {
                "message": {"role": "assistant", "content": CARD, "reasoning_content": CARD},
                "logprobs": {"content": [{"token": CARD}]},
            }
        ]
    },
    "messages": {
        "content": [
            {"type": "thinking", "thinking": CARD},
            {"type": "text", "text": CARD, "citations": [{"cited_text": CARD}]},
        ]
    },
    "responses": {
        "output": [
            {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": CARD}]},
            {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": CARD}]},
        ]
    },
}


@pytest.mark.parametrize("kind", THOUGHTFUL)
def test_nothing_in_a_rewritten_answer_repeats_the_original(chat, server, kind):
    server.replies.append(THOUGHTFUL[kind])
    request = {"input": "hi"} if kind == "responses" else {"messages": HELLO, "max_tokens": 9}
    reply = chat(kind=kind).create(model="m", **request).to_json(warnings=False)
    assert "[REDACTED:card]" in reply
    assert CARD not in reply


def test_dropping_old_messages_keeps_calls_with_their_results(chat, server):
    rule = "{id: last, hook: before_model, effect: rewrite, set: {messages: '[messages[size(messages) - 1]]'}}"
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {"amount": 1}}]}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "paid"}
    messages = [*HELLO, use, {"role": "user", "content": [result, {"type": "text", "text": "thanks"}]}]
    chat(f"rules: [{rule}]", "messages").create(model="m", messages=messages, max_tokens=9)
    left = [result | {"content": "(removed by a policy)"}, {"type": "text", "text": "thanks"}]
    assert server.requests[0]["messages"] == [use, {"role": "user", "content": left}]


def test_a_result_is_not_judged_again_when_the_provider_keeps_its_call(chat, server):
    rule = "{id: trim, hook: after_tool, when: result.paid > 0, effect: rewrite, remove: [result.paid]}"
    client = chat(f"rules: [{rule}]", "responses")
    server.replies.append(Turn(calls=(ToolUse("refund", {"amount": 1}),)))
    reply = client.create(model="m", input="hi")
    client.create(model="m", input=client.run_tools(reply), previous_response_id=reply.id)
    assert server.requests[1]["input"][0]["output"] == "{}"


def test_rules_see_the_sdks_error_and_a_retry_rewrites_once(chat, server):
    client = chat("""
rules:
  - {id: busy, hook: on_model_error, when: error.type == 'RateLimitError', effect: deny, reason: later}
  - {id: loud, hook: before_agent, effect: rewrite, set: {text: "text + '!'"}}
""")
    server.replies += [500, 429]
    messages = list(HELLO)
    with pytest.raises(openai.InternalServerError):
        client.create(model="m", messages=messages)
    assert client.create(model="m", messages=messages).choices[0].message.content == "later"
    assert messages == server.requests[1]["messages"] == [{"role": "user", "content": "hello!"}]


def test_mistakes_are_named(chat, server):
    client, guard = chat(), Guard.load("pack:pii", audit=None, state="memory")
    with pytest.raises(GuardrailsError, match="on_text"):
        client.create(model="m", messages=HELLO, stream=True)
    with pytest.raises(GuardrailsError, match=r"client\.chat\.completions"):
        GuardedClient(guard, server.client)
    with pytest.raises(GuardrailsError, match="an async one"):
        AsyncGuardedClient(guard, server.client.responses)
    assert server.requests == []


@pytest.mark.parametrize("kind", ["chat", "responses", "messages"])
def test_the_shown_part_of_a_stream_that_breaks_off_is_logged(server, kind):
    def on_text(piece):
        raise ConnectionError

    logged = []
    guard = Guard.load("pack:pii", audit=AuditLog(logged.append, content=True), state="memory")
    server.replies = [Turn("We have looked at the order and it will be sent out to you in the morning.")]
    request = {"input": HELLO} if kind == "responses" else {"messages": HELLO, "max_tokens": 9}
    with pytest.raises(ConnectionError):
        GuardedClient(guard, server.api(kind)).create(model="m", on_text=on_text, **request)
    assert (logged[-1]["hook"], logged[-1]["text"]) == ("after_agent", "We have looked at the ")


def test_an_async_generator_and_a_callable_object_are_tools_whose_results_are_judged(server):
    async def cards():
        yield CARD

    @dataclass
    class Card:
        def __call__(self):
            return CARD

    guard, tools = Guard.load("pack:pii", audit=None, state="memory"), {"cards": cards, "card": Card()}
    chat = AsyncGuardedClient(guard, server.api("chat", is_async=True), tools)
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in tools]
    assert [asyncio.run(chat.run_tool(each))["content"] for each in calls] == ['["[REDACTED:card]"]', "[REDACTED:card]"]
