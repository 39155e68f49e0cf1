"""The two calls of a hand-written loop: asking the model, and running the tools that it calls."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import lru_cache, partial
from typing import Any

from pydantic_core import to_jsonable_python

from guardrails import Guard, GuardrailsError, ToolDefinitionError
from guardrails.host import (
    TOOL_WITHDRAWN,
    AnswerStream,
    Approver,
    Caller,
    ContextOption,
    GuardBinding,
    History,
    ModelCall,
    PastMessage,
    ToolCall,
    as_text,
    maybe_await,
    run_sync,
    unknown_tool_schema,
)

from ..function_tool import FunctionTool, by_name
from .conversation import Conversation
from .formats import Json, format_of
from .model_request import ModelRequest

Function = Callable[..., Any]
OnText = Callable[[str], Any]


_cached_tool = lru_cache(maxsize=1024)(FunctionTool)
"""Reading a signature is slow, and a server makes a guarded client for each request."""


class _Steps:
    """What the sync and the async client share, written once as coroutines."""

    _is_async: bool

    def __init__(
        self,
        guard: Guard,
        api: Any,
        tools: Iterable[Function] | Mapping[str, Function] = (),
        *,
        session: Any = None,
        context: ContextOption = None,
        approver: Approver | None = None,
    ) -> None:
        self._binding = GuardBinding(guard, context, approver, self._is_async)
        self._api, self._form, self._session = api, format_of(api), session
        if type(api).__name__.startswith("Async") != self._is_async:
            raise GuardrailsError("`GuardedClient` takes a sync client, and `AsyncGuardedClient` an async one")
        named = tools.items() if isinstance(tools, Mapping) else ((None, each) for each in tools)
        self._tools = by_name(self._as_tool(function, name) for name, function in named)
        self._binding.register_tools(tool.schema for tool in self._tools.values())
        self._withdrawn: set[str | None] = set()
        """The ids of calls to tools that a rule had removed from the request."""

    def _as_tool(self, function: Any, name: str | None) -> FunctionTool:
        if not callable(function):
            raise ToolDefinitionError("`tools` holds functions; pass your own definitions to `create(tools=…)`")
        tool = _cached_tool(function, name) if isinstance(function, Hashable) else FunctionTool(function, name)
        if tool.is_async and not self._is_async:
            raise ToolDefinitionError(f"`{tool.name}` is async, and so needs `AsyncGuardedClient`")
        return tool

    async def _caller(self) -> Caller:
        return await self._binding.caller(
            {}, conversation=self._session() if callable(self._session) else self._session
        )

    async def _create(self, request: Json, on_text: OnText | None) -> Any:
        if request.get("stream") or request.get("background"):
            raise GuardrailsError("a reply must be judged whole: for `stream`, pass `on_text`; leave `background` out")
        if "tools" not in request and self._tools:
            request["tools"] = [self._form.definition(tool.schema) for tool in self._tools.values()]
        call = ModelCall(self._binding, await self._caller(), str(request.get("model") or ""))

        async def send(body: Json) -> Any:
            if on_text is None:
                return await self._binding.wait(self._api.create(**body))
            answer = await call.open_stream()
            try:
                return await self._stream(body, answer, on_text)
            except BaseException:
                await call.interrupted()
                raise

        asked = ModelRequest(self._form, call, request)
        reply = await asked.reply(send)
        said = Conversation(self._form, self._form.reply_items(reply)).messages
        self._withdrawn.update(made.id for each in said for made in each.calls if made.name in asked.withdrawn)
        text = "".join(each.text for each in said)
        if on_text is not None and (rest := call.stream.rest(text) if call.stream else text):
            await maybe_await(on_text(rest))
        return reply

    async def _stream(self, body: Json, answer: AnswerStream, on_text: OnText) -> Any:
        if self._form.system_key is None:  # Chat Completions counts no tokens in a stream unless it is asked to
            body = {"stream_options": {"include_usage": True}, **body}
        async with AsyncExitStack() as stack:
            if self._is_async:
                stream = await stack.enter_async_context(self._api.stream(**body))
                async for event in stream:
                    if piece := await answer.afeed(self._form.streamed_text(event) or ""):
                        await maybe_await(on_text(piece))
            else:
                stream = stack.enter_context(self._api.stream(**body))
                for event in stream:
                    if piece := answer.feed(self._form.streamed_text(event) or ""):
                        on_text(piece)
            return await maybe_await(self._form.final_reply(stream))

    async def _run_tool(self, given: Any) -> Json:
        if (made := self._form.call(given)) is None:
            raise GuardrailsError(f"`run_tool` takes one tool call of a reply, not `{type(given).__name__}`")
        known, caller = self._tools.get(made.name), await self._caller()
        schema = known.schema if known else unknown_tool_schema(made.name)
        call = ToolCall(self._binding, caller, made.name, made.args, made.id, schema)
        if made.id in self._withdrawn:
            result = call.refuse(TOOL_WITHDRAWN).response
        else:
            result = await call.run(partial(self._execute if self._is_async else self._execute_sync, call))
        data = to_jsonable_python(result, bytes_mode="base64", fallback=str)
        text = as_text(data if call.is_refusal else call.with_notice(data))
        history = History(ModelCall(self._binding, caller))
        for answered in made, None:  # if the provider keeps the history, the next request does not have the call
            history.remember(PastMessage("tool", text, call_id=made.id), answered)
        return self._form.result(given, text, call.is_refusal)

    async def _execute(self, call: ToolCall, args: Json) -> Any:
        with self._binding.inside_tool(call.caller):
            return await self._tools[call.name].acall(args, self._binding.guard)

    def _execute_sync(self, call: ToolCall, args: Json) -> Any:
        with self._binding.inside_tool(call.caller):
            return self._tools[call.name].call(args, self._binding.guard)


class GuardedClient(_Steps):
    """`api` is `client.chat.completions`, `client.responses` or Anthropic's `client.messages`.

    `tools` are functions, or a map of them by name. `session` and `context` are values, or functions that give them.
    """

    _is_async = False

    def create(self, *, on_text: OnText | None = None, **request: Any) -> Any:
        """`api.create(**request)`, judged. A refusal is a reply too. With `on_text`, the reply is streamed to it."""
        return run_sync(self._create(request, on_text))

    def run_tool(self, call: Any) -> Any:
        """Judge and run one tool call of a reply, and return its result in the API's form."""
        return run_sync(self._run_tool(call))

    def run_tools(self, reply: Any) -> list[Any]:
        """Run the calls of a reply in order, and return the messages to add after it: none if it is the answer."""
        return self._form.result_items(list(map(self.run_tool, self._form.calls(reply))))


class AsyncGuardedClient(_Steps):
    """`GuardedClient`, for `AsyncOpenAI` and `AsyncAnthropic`. A sync tool runs in a thread."""

    _is_async = True

    async def create(self, *, on_text: OnText | None = None, **request: Any) -> Any:
        return await self._create(request, on_text)

    async def run_tool(self, call: Any) -> Any:
        return await self._run_tool(call)

    async def run_tools(self, reply: Any) -> list[Any]:
        """The calls run together. If one raises, the others finish first."""
        results: list[Any] = await asyncio.gather(*map(self.run_tool, self._form.calls(reply)), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return self._form.result_items(results)
