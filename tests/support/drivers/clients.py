"""Hand-written loops on the OpenAI and Anthropic SDKs, against a loopback server."""

import asyncio
import json

from guardrails.adapters.clients import AsyncGuardedClient, GuardedClient
from guardrails.host import maybe_await, run_sync
from guardrails.host.testing import FEATURES, Driver, SeenRequest, SeenResult, ToolUse, UserReply
from support.model_server import ModelServer


def _blocks(item):
    content = item.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def seen(request):
    """A request of any of the three APIs."""
    items = request.get("messages") or request["input"]
    parts = [part for item in items for part in (item, *_blocks(item), *(item.get("tool_calls") or ()))]
    calls = [
        part.get("function", part) for part in parts if part.get("type") in ("function", "function_call", "tool_use")
    ]
    results = [
        part.get("output", part.get("content"))
        for part in parts
        if {"tool_call_id", "tool_use_id", "output"} & set(part)
    ]

    def texts(*roles):
        return [
            part["text"] for item in items if item.get("role") in roles for part in _blocks(item) if part.get("text")
        ]

    return SeenRequest(
        list(map(SeenResult.of, results)),
        tuple(texts("user", "assistant")),
        request.get("system") or request.get("instructions") or "".join(texts("system")),
        tuple(tool.get("function", tool)["name"] for tool in request.get("tools", ())),
        tuple(
            ToolUse(call["name"], call["input"] if "input" in call else json.loads(call["arguments"])) for call in calls
        ),
    )


class Chat(Driver):
    name = "openai-chat"
    kind = "chat"
    is_async = False
    features = frozenset(FEATURES) - {"parallel"}

    def __init__(self, guard, script):
        super().__init__(guard, script)
        self._server = ModelServer(self._reply)
        self._histories, self._error = {}, None

    def _reply(self, request):
        try:
            return self.script.reply(seen(request))
        except Exception as error:
            self._error = error
            return 500

    def _raising_the_scripted_error(self, api):
        """The scenarios name their own exception class, where the SDK would raise its class for the status."""

        def swap(_response):
            return self._error

        self._server.client._make_status_error_from_response = swap
        return api

    def request(self, messages):
        return {"messages": messages}

    def opening(self):
        return [{"role": "system", "content": self.script.instruction}]

    def past(self, message):
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for name, args, call_id in message.calls
        ]
        more = {"tool_calls": calls} if calls else {"tool_call_id": message.call_id} if message.call_id else {}
        return {"role": message.role, "content": message.text, **more}

    def said(self, reply):
        return [reply.choices[0].message], reply.choices[0].message.content

    def send(self, text, *, session, user, stream):
        return (asyncio.run if self.is_async else run_sync)(self._send(text, session, user, stream))

    async def _send(self, text, session, user, stream):
        script, streamed = self.script, []
        chat = (AsyncGuardedClient if self.is_async else GuardedClient)(
            self.guard,
            self._raising_the_scripted_error(self._server.api(self.kind, self.is_async)),
            script.tools,
            session=session,
            context=lambda: {"user": {"id": user}} | (script.context() if script.context else {}),
            approver=script.approver and (lambda decision: script.approver(decision.tool, decision.args)),
        )
        messages = self._histories.setdefault((user, session), [*self.opening(), *map(self.past, script.history)])
        messages.append({"role": "user", "content": text})
        try:
            while True:
                on_text = streamed.append if stream else None
                reply = await maybe_await(chat.create(model="m", on_text=on_text, **self.request(messages)))
                said, answer = self.said(reply)
                results = await maybe_await(chat.run_tools(reply))
                messages += [*said, *results]
                if not results:
                    return UserReply(answer, tuple(streamed))
        finally:
            await maybe_await(self._server.client.close())

    def close(self):
        self._server.close()


class Responses(Chat):
    name = "openai-responses"
    kind = "responses"

    def request(self, messages):
        return {"input": messages, "instructions": self.script.instruction}

    def opening(self):
        return []

    def past(self, message):
        for name, args, call_id in message.calls:
            return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(args)}
        if message.call_id:
            return {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        return super().past(message)

    def said(self, reply):
        return reply.output, reply.output_text


class Messages(Responses):
    name = "anthropic"
    kind = "messages"

    def request(self, messages):
        return {"messages": messages, "system": self.script.instruction, "max_tokens": 100}

    def past(self, message):
        if message.call_id:
            result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
            return {"role": "user", "content": [result]}
        calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.args} for call in message.calls]
        return {"role": message.role, "content": calls or message.text}

    def said(self, reply):
        text = "".join(block.text for block in reply.content if block.type == "text")
        return [{"role": "assistant", "content": reply.content}], text


def _async(driver):
    fields = {"name": f"{driver.name}-async", "is_async": True, "features": driver.features | {"parallel"}}
    return type(f"Async{driver.__name__}", (driver,), fields)


DRIVERS = [Chat, Responses, Messages, *map(_async, (Chat, Responses, Messages))]
