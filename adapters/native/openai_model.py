"""A model behind any OpenAI-compatible Chat Completions endpoint."""

import asyncio
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from guardrails.host import as_text, call_async, parse_arguments, require

from ..clients.formats import ChatCompletions
from .errors import AgentError
from .models import FunctionCall, Message, ModelRequest, ModelResponse, OnText, as_response

if TYPE_CHECKING:
    from openai import OpenAI

_FORMAT = ChatCompletions()
_RETURNED_FIELDS = ("extra_content", "thought_signature", "provider_specific_fields")
"""Where endpoints put a call's `thought_signature`, without which Gemini refuses the next request."""


class OpenAIModel:
    """`settings`, such as `temperature`, go with every request. Other keywords, such as `base_url` and `api_key`, make
    the `openai.OpenAI` client, unless `client` is given.
    """

    def __init__(
        self,
        name: str,
        *,
        settings: Mapping[str, Any] | None = None,
        client: "OpenAI | None" = None,
        **client_options: Any,
    ) -> None:
        openai = require("openai", extra="openai")
        if client is not None and (client_options or not isinstance(client, openai.OpenAI)):
            raise AgentError("`client` must be a synchronous `openai.OpenAI`, given without options for making one")
        self.name = name
        self._settings = dict(settings or {})
        # The async client's connections belong to one event loop, and each `Agent.run` has its own.
        self._completions: Any = (client or openai.OpenAI(**client_options)).chat.completions

    async def generate(self, request: ModelRequest, on_text: OnText | None = None) -> ModelResponse:
        messages = [Message("system", request.system), *request.messages] if request.system else request.messages
        body = {**self._settings, "model": self.name, "messages": list(map(_message, messages))}
        if request.tools:
            body["tools"] = list(map(_FORMAT.definition, request.tools))
        if on_text is None:
            return as_response(await call_async(self._complete, body))
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        try:
            return as_response(
                await call_async(self._stream, body, lambda text: loop.call_soon_threadsafe(on_text, text), abandoned)
            )
        finally:
            abandoned.set()

    def _complete(self, body: dict[str, Any]) -> ModelResponse:
        completion = self._completions.create(**body)
        if not getattr(completion, "choices", None):
            raise AgentError("the endpoint's reply has no `choices`; is `base_url` that of a Chat Completions API?")
        message = completion.choices[0].message
        calls = [_joined_call([each]) for each in message.tool_calls or ()]
        return ModelResponse(message.content or message.refusal or "", calls, _FORMAT.usage(completion) or None)

    def _stream(self, body: dict[str, Any], on_text: OnText, abandoned: threading.Event) -> ModelResponse:
        pieces: list[str] = []
        calls: list[list[Any]] = []
        usage, finished = None, False
        with self._completions.create(**{"stream_options": {"include_usage": True}, **body, "stream": True}) as chunks:
            for chunk in chunks:
                if abandoned.is_set():
                    break
                usage = _FORMAT.usage(chunk) or usage
                for choice in (chunk.choices or [])[:1]:
                    finished |= choice.finish_reason is not None
                    if text := choice.delta.content or choice.delta.refusal:
                        pieces.append(text)
                        on_text(text)
                    for part in choice.delta.tool_calls or ():
                        _add_part(calls, part)
        if not finished:
            raise AgentError("the endpoint's stream ended before the reply did")
        return ModelResponse("".join(pieces), list(map(_joined_call, calls)), usage)


def _message(message: Message) -> dict[str, Any]:
    text = _sendable(message.text)
    sent: dict[str, Any] = {"role": message.role, "content": text}
    if message.call_id is not None:
        sent["tool_call_id"] = message.call_id
    if message.tool_calls:
        sent["content"] = text or None
        sent["tool_calls"] = list(map(_past_call, message.tool_calls))
    return sent


def _sendable(text: str) -> str:
    """A lone surrogate, as in an undecodable file name, would fail this request and every later one."""
    return text.encode(errors="replace").decode()


def _past_call(call: FunctionCall) -> dict[str, Any]:
    # Some servers refuse a history in which arguments do not parse.
    arguments = _sendable(as_text(call.args)) if isinstance(call.args, dict) else "{}"
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function, **(call.provider_fields or {})}


def _add_part(calls: list[list[Any]], part: Any) -> None:
    """Some endpoints, such as Gemini's, give no `index`, or the same for all. A new id or name then starts a call."""
    same = [parts for parts in calls if part.index is None or parts[0].index == part.index]
    is_named = part.function and part.function.name
    if part.id:
        same = [parts for parts in same if parts[0].id == part.id] or ([] if is_named else same)
    elif part.index is None and is_named:
        same = []
    if same:
        same[-1].append(part)
    else:
        calls.append([part])


def _joined_call(parts: list[Any]) -> FunctionCall:
    """From a whole call, or the parts in which it was streamed."""
    functions = [part.function for part in parts if part.function]
    name = next((each.name for each in functions if each.name), "")
    arguments = "".join(as_text(each.arguments or "") for each in functions)
    extras = {key: value for part in parts for key in _RETURNED_FIELDS if (value := getattr(part, key, None))}
    return FunctionCall(name, parse_arguments(arguments), parts[0].id or "", extras or None)
