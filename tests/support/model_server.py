"""A loopback server that speaks Chat Completions, Responses and Anthropic's Messages, for a scripted model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


def _chat(turn):
    calls = [
        {"index": at, "id": uuid4().hex, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for at, (name, args) in enumerate(turn.calls)
    ]
    head = {"id": "r", "model": "m", "created": 1, "object": "chat.completion.chunk"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    message = {"role": "assistant", "content": turn.text or None} | ({"tool_calls": calls} if calls else {})
    deltas = [
        {"role": "assistant"},
        *({"content": each} for each in turn.chunks),
        *({"tool_calls": [each]} for each in calls),
    ]
    events = [head | {"choices": [{"index": 0, "delta": each}]} for each in deltas]
    events += [head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}]
    return head | {"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage}, events


def _responses(turn):
    part = {"type": "output_text", "text": turn.text, "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    output = [message] * bool(turn.text) + [
        {"type": "function_call", "call_id": uuid4().hex, "name": name, "arguments": json.dumps(args)}
        for name, args in turn.calls
    ]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    whole = {"id": "r", "object": "response", "model": "m", "status": "completed", "output": output, "usage": usage}
    place = {"output_index": 0, "content_index": 0, "item_id": "m", "sequence_number": 0, "logprobs": []}
    return whole, [
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_item.added", "item": message | {"content": []}, **place},
        {"type": "response.content_part.added", "part": part | {"text": ""}, **place},
        *({"type": "response.output_text.delta", "delta": each, **place} for each in turn.chunks),
        {"type": "response.output_item.done", "item": message, **place},
        {"type": "response.completed", "response": whole, **place},
    ]


def _messages(turn):
    calls = [{"type": "tool_use", "id": uuid4().hex, "name": name, "input": args} for name, args in turn.calls]
    content = [{"type": "text", "text": turn.text}] * bool(turn.text) + calls
    usage = {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 5}
    whole = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}
    events = [{"type": "message_start", "message": whole | {"content": []}}]
    for at, block in enumerate(content):
        pieces = turn.chunks if "text" in block else []
        events += [
            {"type": "content_block_start", "index": at, "content_block": block | ({"text": ""} if pieces else {})},
            *(
                {"type": "content_block_delta", "index": at, "delta": {"type": "text_delta", "text": each}}
                for each in pieces
            ),
            {"type": "content_block_stop", "index": at},
        ]
    return whole, [*events, {"type": "message_stop"}]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply, status = self.server.reply(request), 200
        if isinstance(reply, int):
            status, body = reply, "{}"
        elif isinstance(reply, dict):
            body = json.dumps(reply)
        else:
            whole, events = {"completions": _chat, "responses": _responses, "messages": _messages}[
                self.path.rpartition("/")[2]
            ](reply)
            lines = (f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in events)
            body = "".join(lines) if request.get("stream") else json.dumps(whole)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`reply(request)` gives a `Turn`, a whole reply as a map, or an HTTP status."""

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.requests = reply, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def api(self, kind, is_async=False):
        """The real SDK's `chat`, `responses` or `messages`."""
        if kind == "messages":
            import anthropic as sdk

            make = sdk.AsyncAnthropic if is_async else sdk.Anthropic
        else:
            import openai as sdk

            make = sdk.AsyncOpenAI if is_async else sdk.OpenAI
        http = (sdk.DefaultAsyncHttpxClient if is_async else sdk.DefaultHttpxClient)(trust_env=False, verify=False)
        self.client = make(base_url=self.url, api_key="unused", max_retries=0, http_client=http)
        return self.client.chat.completions if kind == "chat" else getattr(self.client, kind)

    def close(self):
        self.shutdown()
        self.server_close()
