"""The relay that judges tool calls and their results."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
from mcp.shared.dispatcher import Outbound
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import mcp_param_headers
from mcp.types import CLIENT_CAPABILITIES_META_KEY, INVALID_PARAMS

from guardrails import Decision, Effect
from guardrails.host import (
    HOOKS,
    MAX_QUESTIONS_PER_CALL,
    NOTICE_KEY,
    GuardBinding,
    McpResult,
    ToolCall,
    ToolError,
    as_text,
    substitute_result,
    text_block,
)

from . import content_filter, elicitation, wire
from .catalog import Catalog, ListedTool
from .content_filter import ContentFilter
from .errors import ServerError
from .relay import ClientRequest, Relay
from .target import Target
from .wire import Json

MAX_PAUSED_CALLS = 1000
"""For each connection. Past it, the oldest can no longer be resumed."""
POLICY_POLL_SECONDS = 0.5
_APPROVAL = "guardrails-approval"
_PAUSE_FIELDS = frozenset({"resultType", "inputRequests", "requestState", "_meta"})


class _PendingCall(NamedTuple):
    steps: ToolCall
    tool: ListedTool
    decision: Decision
    """The latest one, before the tool."""
    server_state: Any = None
    """What the server asked to have back, when it paused the call for input."""


class GuardedRelay(Relay):
    def __init__(self, target: Target, client: Outbound | None, binding: GuardBinding, session: Any) -> None:
        super().__init__(target, client)
        self._binding = binding
        self._session = session
        self._catalog = Catalog(binding, self.send)
        self._capabilities: Json = {}
        self._paused: dict[str, _PendingCall] = {}
        self._is_watching = False

    async def _answer(self, caller: ClientRequest, method: str, params: Json) -> Json:
        if method == "tools/call":
            try:
                result = await self._call(caller, params)
            except ServerError as error:
                result = _no_answer(error)
            return {"resultType": "complete"} | result if wire.is_stateless(params) else result
        if method == "initialize":
            self._capabilities = wire.part(params, "capabilities")
        changes = self._catalog.changes
        result = await super()._answer(caller, method, params)
        if method in content_filter.METHODS and self._binding.has_rules("after_tool"):
            args = {key: params[key] for key in content_filter.METHODS[method] if key in params}
            who = await self._binding.caller({}, session=self._session)
            judged: Json = await ContentFilter(self._binding, who, method, args).judged(result, with_texts=True)
            return judged
        if method == "initialize" and self._client is not None and "tools" in wire.part(result, "capabilities"):
            self._tasks.start_soon(self._watch_policies, self._client)
            tools = wire.part(result["capabilities"], "tools") | {"listChanged": True}
            return result | {"capabilities": result["capabilities"] | {"tools": tools}}
        return self._catalog.shown(params, result, changes) if method == "tools/list" else result

    async def _watch_policies(self, client: Outbound) -> None:
        """A reload may hide a tool or bring one back."""
        while True:
            await anyio.sleep(POLICY_POLL_SECONDS)
            if self._catalog.take_policy_change():
                await client.notify(wire.TOOLS_CHANGED, None)

    def _on_server_notification(self, method: str, params: Mapping[str, Any] | None) -> bool:
        if method == wire.TOOLS_CHANGED:
            self._catalog.expire()
        return super()._on_server_notification(method, params)

    async def _watch_tools(self, params: Json) -> None:
        """A stateless server tells only its subscribers that its list has changed."""
        with suppress(MCPError, ServerError):
            await self.send(wire.LISTEN, wire.envelope(params) | {"notifications": {"toolsListChanged": True}})

    async def _call(self, caller: ClientRequest, params: Json) -> Json:
        if not isinstance(params.get("name"), str):
            raise MCPError(INVALID_PARAMS, "a tool call needs a `name`")
        self._connection()  # a call that cannot be made must spend no budget
        if wire.is_stateless(params) and not self._is_watching:
            self._is_watching = True
            self._tasks.start_soon(self._watch_tools, params)
        given: Json = {key: params[key] for key in ("_meta", "inputResponses") if key in params}
        if params.get("requestState") is None:
            call = await self._begin(params)
        else:
            call = self._resume(params)
            if call.decision.effect is Effect.ASK:
                call = await self._answered(call, wire.part(given.pop("inputResponses", None), _APPROVAL))
        if call.decision.effect is Effect.ASK:
            call = await self._ask(caller, call, params)
        if call.decision.effect is Effect.ASK:
            question = {"method": elicitation.METHOD, "params": elicitation.question(call.decision)}
            return self._pause(call, {"resultType": "input_required", "inputRequests": {_APPROVAL: question}})
        if call.decision.response is not None:
            return _substitute(call.decision)
        return await self._run(caller, call, given)

    async def _begin(self, params: Json) -> _PendingCall:
        tool = await self._catalog.tool(params["name"], params)
        caller = await self._binding.caller({}, session=self._session)
        steps = ToolCall(self._binding, caller, params["name"], _arguments(params), os.urandom(8).hex(), tool.schema)
        return _PendingCall(steps, tool, await (steps.admit() if self._binding.approver else steps.before()))

    def _pause(self, call: _PendingCall, result: Json) -> Json:
        """A stateless client repeats the call with its answers. Our token lets it go on once, and be counted once."""
        if len(self._paused) >= MAX_PAUSED_CALLS:
            del self._paused[next(iter(self._paused))]
        token = os.urandom(16).hex()
        self._paused[token] = call._replace(server_state=result.get("requestState"))
        return result | {"requestState": token}

    def _resume(self, params: Json) -> _PendingCall:
        call = self._paused.pop(str(params["requestState"]), None)
        if call is None or (call.steps.name, call.steps.args) != (params["name"], _arguments(params)):
            raise MCPError(INVALID_PARAMS, "this `requestState` is unknown, already used, or for another call")
        return call

    async def _ask(self, caller: ClientRequest, call: _PendingCall, params: Json) -> _PendingCall:
        """Still a question afterwards only if the client is stateless, and can be asked by pausing the call."""
        is_stateless = wire.is_stateless(params)
        declared = wire.part(params["_meta"], CLIENT_CAPABILITIES_META_KEY) if is_stateless else self._capabilities
        if not elicitation.can_ask(declared):
            return await self._answered(call, None, why_not=elicitation.CANNOT_ASK)
        if is_stateless:
            return call
        for _ in range(MAX_QUESTIONS_PER_CALL):
            try:
                reply = await caller.send_raw_request(elicitation.METHOD, elicitation.question(call.decision))
            except MCPError:
                return await self._answered(call, None, why_not="the MCP client could not put the question")
            call = await self._answered(call, reply)
            if call.decision.effect is not Effect.ASK:
                return call
        return await self._answered(call, None, why_not="it raised one question after another")

    async def _answered(self, call: _PendingCall, reply: Json | None, **details: Any) -> _PendingCall:
        by = None if reply is None else elicitation.APPROVER
        return call._replace(
            decision=await call.steps.answer(call.decision.id, elicitation.is_approval(reply), by, **details)
        )

    async def _run(self, caller: ClientRequest, call: _PendingCall, given: Json) -> Json:
        """The request is built afresh, so that no `task`, or second spelling of `name`, comes along with it."""
        args = _to_send(call)
        params = given | {"name": call.steps.name, "arguments": args}
        if call.server_state is not None:
            params["requestState"] = call.server_state
        is_mirrored = self._target.is_remote and wire.is_stateless(params)
        try:
            headers = mcp_param_headers(call.tool.header_map, args) if is_mirrored else None
            result = await self.send("tools/call", params, caller, headers)
            kind = result.get("resultType", "complete")
            if kind == "input_required" and wire.is_stateless(params):
                return self._pause(call, {key: result[key] for key in result.keys() & _PAUSE_FIELDS})
            if kind != "complete" or "task" in result:
                raise ServerError("the server put off its result, as a task or the like, which the guard cannot judge")
        except ServerError as error:
            result = await self._recovery(call, error) or _no_answer(error)
        except MCPError as error:
            said = f"{error.message} {as_text(error.data)}" if error.data else error.message
            if (recovery := await self._recovery(call, MCPError(error.code, said))) is None:
                raise
            result = recovery
        else:
            result = await self._judged(call, result)
        return await self._with_extras(call.steps, result)

    async def _with_extras(self, steps: ToolCall, result: Json) -> Json:
        if content_filter.has_extras(result) and self._binding.has_rules("after_tool", steps.name):
            extras = ContentFilter(self._binding, steps.caller, steps.name, steps.judged_args, steps.call_id)
            result = await extras.beside_result(result)
        if steps.notice is None:
            return result
        if isinstance(structured := result.get("structuredContent"), dict):  # some clients show the model only this
            result = result | {"structuredContent": structured | {NOTICE_KEY: steps.notice}}
        return result | {"content": [*(result.get("content") or ()), text_block(steps.notice)]}

    async def _judged(self, call: _PendingCall, result: Json) -> Json:
        hook = "on_tool_error" if result.get("isError") is True else "after_tool"
        if not self._binding.has_rules(hook):
            return result
        opened = McpResult(result, call.tool.wraps_result)
        if hook == "on_tool_error":
            return await self._recovery(call, ToolError(as_text(opened.value or ""))) or result
        after: Decision = await call.steps.after(opened.value)
        if after.response is not None:
            return _substitute(after)
        return opened.holding(after.result) if after.changed else result

    async def _recovery(self, call: _PendingCall, error: Exception) -> Json | None:
        decision: Decision = await call.steps.failed(error)
        return None if decision.response is None else _substitute(decision)


def _arguments(params: Json) -> Any:
    return {} if params.get("arguments") is None else params["arguments"]


def _to_send(call: _PendingCall) -> Json:
    """A default of null is left for the server to fill in: many declare one that they would not accept."""
    decision = call.decision
    args = {
        name: value
        for name, value in decision.args.items()
        if value is not None or name in call.steps.args or name in call.steps.changed_args
    }
    return json.loads(as_text(args)) if decision.changed else args


def _no_answer(error: ServerError) -> Json:
    return substitute_result(HOOKS["on_tool_error"].refusal(str(error)), is_error=True)


def _substitute(decision: Decision) -> Json:
    return substitute_result(decision.response, is_error=decision.effect is not Effect.REWRITE)
