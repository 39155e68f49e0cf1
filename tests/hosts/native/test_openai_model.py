"""`OpenAIModel`, through the official client, against a server on the loopback interface."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest

from guardrails.adapters.native import AgentError, OpenAIModel, Text
from guardrails.extras import MissingExtraError

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
TOKENS = "{name: p, state: {used: {type: sum, from: {hook: after_model, value: usage.total_tokens}}}}"


class Handler(BaseHTTPRequestHandler):
    """A scripted reply is a status, a completion, or a list of chunks."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        reply = self.server.replies.pop(0)
        is_stream = isinstance(reply, list)
        body = "".join(f"data: {json.dumps(each)}\n\n" for each in reply) if is_stream else json.dumps(reply)
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def agent(server, make, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def agent(*replies, **options):
        server.replies += replies
        url = f"http://127.0.0.1:{server.server_port}/v1"
        model = OpenAIModel("m", base_url=url, api_key="unused", max_retries=0, settings={"temperature": 0})
        return make(model=model, **options)

    return agent


def completion(content=None, arguments=None, usage=USAGE, **more):
    calls = [{"id": "c1", "type": "function", "function": {"name": "refund", "arguments": arguments}}]
    message = {"role": "assistant", "content": content, "tool_calls": None if arguments is None else calls, **more}
    return {"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage}


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "finish_reason": finish, "delta": delta}]}


def part(index, arguments, id=None, name=None):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


END = [chunk("stop"), {"choices": [], "usage": USAGE}]


def test_a_conversation_goes_over_the_wire_in_the_apis_form(agent, server):
    support = agent(completion(None, '{"amount": 5}'), completion("Paid."), completion("Bye."), instruction="Help.")
    assert [support.run(text, session="s").text for text in ("Refund.", "Thanks.")] == ["Paid.", "Bye."]
    request = server.requests[-1]
    assert (request["model"], request["temperature"]) == ("m", 0)
    assert request["tools"][0]["function"]["parameters"]["properties"] == {"amount": {"type": "integer"}}
    call = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"amount": 5}'}}
    assert request["messages"] == [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "Refund."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": '{"paid": 5}', "tool_call_id": "c1"},
        {"role": "assistant", "content": "Paid."},
        {"role": "user", "content": "Thanks."},
    ]


def test_no_tools_and_no_instruction_are_left_out(agent, server):
    assert agent(completion(refusal="I cannot."), tools=[]).run("hi").text == "I cannot."
    assert server.requests == [{"model": "m", "temperature": 0, "messages": [{"role": "user", "content": "hi"}]}]


@pytest.mark.parametrize(
    "arguments",
    ['{"amount": 5', "{'amount': 5}", "[5]", "null", '{"amount": NaN}', "[" * 100_000, '{"amount": "\ud800"}'],
    ids=range(7),
)
def test_malformed_arguments_are_refused_and_the_model_is_told(agent, server, paid, arguments):
    assert agent(completion(None, arguments), completion("Sorry.")).run("hi").text == "Sorry."
    _, asked, answered = server.requests[-1]["messages"]
    assert paid == []
    assert asked["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "must be a map" in answered["content"]


def test_a_lone_surrogate_in_a_message_does_not_spoil_the_conversation(agent):
    support = agent(completion("half \ud83d"), completion("fine"))
    support.run("file\udcff.txt", session="s")
    assert support.run("hi", session="s").text == "fine"


def test_usage_reaches_the_guard(agent):
    support = agent(completion(None, '{"amount": 5}'), completion("Paid."), policy=TOKENS)
    support.run("hi", session="s")
    assert support.guard.state.value("used", "s") == 20


def test_usage_that_is_not_reported_is_not_taken_for_zero(agent):
    assert agent(completion("Free.", usage=None), policy=TOKENS).run("hi").effect == "deny"


def test_a_stream_gives_text_in_pieces_and_joins_calls_and_usage(agent, server, paid):
    calls = [part(0, '{"amo', "a", "refund"), part(1, "", "b", "note"), part(0, 'unt": 5}'), *END]
    support = agent(calls, [chunk(role="assistant"), chunk(content="Pa"), chunk(content="id."), *END], policy=TOKENS)
    events = list(support.stream("hi", session="s"))
    assert [event.text for event in events if isinstance(event, Text)] == ["Pa", "id."]
    assert (events[-1].text, paid, support.guard.state.value("used", "s")) == ("Paid.", [5], 20)
    assert server.requests[0]["stream_options"] == {"include_usage": True}
    assert [message["tool_call_id"] for message in server.requests[1]["messages"][2:]] == ["a", "b"]


def test_a_stream_that_breaks_off_is_an_error_and_its_calls_do_not_run(agent, paid):
    with pytest.raises(AgentError, match="ended before"):
        list(agent([part(0, '{"amount": 5}', "a", "refund")]).stream("hi"))
    assert paid == []


def test_the_clients_errors_reach_rules_by_name(agent):
    when = "error.type == 'RateLimitError'"
    support = agent(
        429, 500, policy=f"rules: [{{id: r, hook: on_model_error, when: {when}, effect: deny, reason: busy}}]"
    )
    assert support.run("hi").text == "busy"
    with pytest.raises(openai.InternalServerError):
        support.run("hi")


def test_a_reply_that_is_no_completion_is_named(agent):
    with pytest.raises(AgentError, match="no `choices`"):
        agent({"status": "up"}).run("hi")


def test_without_the_extra_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(MissingExtraError, match=r'pip install ".\[openai\]"'):
        OpenAIModel("m")


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_calls_thought_signature_is_sent_back(agent, server, is_streamed):
    call = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"amount": 5}'}, **SIGNED}
    if is_streamed:
        list(agent([chunk(tool_calls=[call]), *END], [chunk(content="Paid."), *END]).stream("Refund."))
    else:
        agent(completion(tool_calls=[call]), completion("Paid.")).run("Refund.")
    assert server.requests[-1]["messages"][1]["tool_calls"] == [call]


@pytest.mark.parametrize(("index", "ids"), [(None, "ab"), (0, "ab"), (None, (None, None))])
def test_streamed_calls_that_no_index_tells_apart_stay_apart(agent, server, index, ids):
    parts = [
        part(index, '{"amount"', ids[0], "refund"),
        part(index, ": 5}"),
        part(index, '{"amount": 6}', ids[1], "refund"),
    ]
    list(agent([*parts, *END], [chunk(content="Paid."), *END]).stream("Refund."))
    assert [message["content"] for message in server.requests[-1]["messages"][2:]] == ['{"paid": 5}', '{"paid": 6}']
