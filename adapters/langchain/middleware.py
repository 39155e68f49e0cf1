"""A guard for `create_agent`."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import ToolMessage
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.prebuilt.tool_node import ToolCallRequest

from guardrails.engine.flow import run_now
from guardrails.engine.guard import Guard

from ..translation import as_text, must_hold_output
from . import messages
from .callers import Caller, ContextOption, identify, judge
from .model_calls import MODEL_HOOKS, WITHDRAWN, ModelCall
from .pace import Pace
from .task import Task, last_reply
from .tool_calls import ToolCalls


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """All eight hooks, sync and async. List it last.

    `context` is a map, or a function of LangGraph's `Runtime` that gives one, laid over the run's own context. An agent
    with two guards needs a `name` for one of them.
    """

    def __init__(self, guard: Guard, context: ContextOption = None, *, name: str | None = None) -> None:
        self.guard = guard
        self._context = context
        self._name = name
        self._calls = ToolCalls(guard, context)
        self._offered: list[Any] | None = None
        self._sync, self._async = Pace(guard, False), Pace(guard, True)

    @property
    def name(self) -> str:
        return self._name or super().name

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return run_now(self._call_model(request, handler, self._sync))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return await self._call_model(request, handler, self._async)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return run_now(self._call_tool(request, handler, self._sync))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return await self._call_tool(request, handler, self._async)

    async def _call_model(self, request: ModelRequest[Any], handler: Any, pace: Pace) -> Any:
        if request.tools is not self._offered:
            self._calls.toolbox.meet(request.tools)
            self._offered = request.tools
        if MODEL_HOOKS.isdisjoint(self.guard.index.hooks):
            return await pace.of(handler(request))
        task = Task(get_config())
        return await ModelCall(await identify(task, self._context, pace), task, pace).run(request, handler)

    async def _call_tool(self, request: ToolCallRequest, handler: Any, pace: Pace) -> Any:
        call = await self._calls.admit(request, pace, self._objection(request))
        if must_hold_output(self.guard):
            # The tokens of a model that the tool calls would be streamed as the agent's. Each call has its own config.
            config = request.runtime.config
            config["tags"] = [*(config.get("tags") or ()), TAG_NOSTREAM]
        output = await self._calls.run(call, request, handler, pace)
        is_answer = request.tool is not None and request.tool.return_direct and not call.is_replaced
        if is_answer and isinstance(output, ToolMessage) and "after_agent" in self.guard.index.hooks:
            return await _as_answer(output, call.caller, pace)
        return output

    def _objection(self, request: ToolCallRequest) -> str | None:
        if "before_model" not in self.guard.index.hooks:
            return None
        reply = last_reply(request.state["messages"])
        is_withdrawn = reply is not None and request.tool_call["name"] in reply.response_metadata.get(WITHDRAWN, ())
        return "a policy has taken this tool off the offer" if is_withdrawn else None


async def _as_answer(result: ToolMessage, caller: Caller, pace: Pace) -> ToolMessage:
    """The result of a `return_direct` tool goes to the user with no model call after it."""
    decision = await judge("after_agent", (messages.text_of(result),), caller, pace)
    if decision.response is not None:
        return result.model_copy(update={"content": as_text(decision.response), "artifact": None})
    return messages.with_text(result, decision.text)
