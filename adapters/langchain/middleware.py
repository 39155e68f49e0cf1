"""A guard for `create_agent`."""

from typing import Any
from weakref import WeakKeyDictionary

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import ToolMessage
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.prebuilt.tool_node import ToolCallRequest

from guardrails import Guard
from guardrails.host import MODEL_HOOKS, TOOL_WITHDRAWN, Caller, ContextOption, History, ModelCall, as_text, run_sync

from . import history, messages
from ._compat import Task, check_langchain, is_last, is_pause, last_reply, with_last_step
from .binding import LangChainBinding
from .deep_agents import with_guarded_subagents
from .guarded_call import GuardedCall
from .interrupts import without_abandoned
from .model_calls import WITHDRAWN, GuardedModelCall, is_history_masked


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """All eight hooks, sync and async. List it last.

    `context` is a map, or a function of LangGraph's `Runtime` that gives one, laid over the run's own context. An agent
    with two guards needs a `name` for one of them.
    """

    def __init__(self, guard: Guard, context: ContextOption = None, *, name: str | None = None) -> None:
        self.guard = guard
        self._name = name
        self._async = LangChainBinding(guard, context)
        self._sync = self._async.in_mode(is_async=False)
        self._offered: list[Any] | None = None
        self.task_tools: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        check_langchain(GuardMiddleware)

    @property
    def name(self) -> str:
        return self._name or super().name

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return run_sync(self._call_model(self._sync, request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return await self._call_model(self._async, request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return run_sync(_call_tool(self._sync, with_guarded_subagents(request, self), handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return await _call_tool(self._async, with_guarded_subagents(request, self), handler)

    async def _call_model(self, binding: LangChainBinding, request: ModelRequest[Any], handler: Any) -> Any:
        if request.tools is not self._offered:
            binding.register(request.tools)
            self._offered = request.tools
        task = Task(get_config())
        complete = await without_abandoned(binding, request.messages, task) if binding.asks else request.messages
        if complete is not request.messages:
            request = request.override(messages=complete)
        if MODEL_HOOKS.isdisjoint(binding.hooks):
            past = History(ModelCall(binding, Caller()))
            if not past.has_rules:
                return await binding.wait(handler(request))
            if is_history_masked(task, self.guard):
                response = await binding.wait(handler(request))
                history.mark(past, response.result)
                return response
        return await GuardedModelCall(ModelCall(binding, await binding.caller_of(task)), task).run(request, handler)


async def _call_tool(binding: LangChainBinding, request: ToolCallRequest, handler: Any) -> Any:
    reply = last_reply(request.state["messages"]) if binding.has_rules("before_model") else None
    is_withdrawn = reply is not None and request.tool_call["name"] in reply.response_metadata.get(WITHDRAWN, ())
    call = await _decide(binding, request, TOOL_WITHDRAWN if is_withdrawn else None)
    if binding.holds_output:
        # The tokens of a model that the tool calls would be streamed as the agent's. Each call has its own config.
        config = request.runtime.config
        config["tags"] = [*(config.get("tags") or ()), TAG_NOSTREAM]
    if is_last(handler) or call.steps.response is not None:
        output = await call.run_request(request, handler)
    else:
        output = await _through_later_middleware(binding, call, request, handler)
    if (
        request.tool is not None
        and request.tool.return_direct
        and not call.is_replaced
        and isinstance(output, ToolMessage)
    ):
        # This result goes to the user with no model call after it.
        decision = await ModelCall(binding, call.steps.caller).after_agent(messages.text_of(output))
        if decision.response is not None:
            output = output.model_copy(update={"content": as_text(decision.response), "artifact": None})
        else:
            output = messages.with_text(output, decision.text)
    past = History(ModelCall(binding, call.steps.caller))
    return history.mark(past, output) if past.has_rules and not past.only_arguments else output


async def _decide(binding: LangChainBinding, request: ToolCallRequest, refusal: str | None = None) -> GuardedCall:
    known = None if request.tool is None else binding.known(request.tool, request.runtime.tools)
    return await GuardedCall.decide(binding, request.tool_call, known, Task(request.runtime.config), refusal=refusal)


async def _through_later_middleware(
    binding: LangChainBinding, call: GuardedCall, given: ToolCallRequest, handler: Any
) -> Any:
    """That may edit the call, swap the tool, retry or answer by itself. What runs is judged in any case."""
    args = call.steps.judged_args if call.steps.notice or call.steps.has_new_args else given.tool_call["args"]
    was_reached = False

    async def last_step(execute: Any, request: ToolCallRequest) -> Any:
        nonlocal was_reached
        was_reached, final = True, call
        known = None if request.tool is None else binding.known(request.tool)
        if known is not call.known or request.tool_call["args"] not in (args, call.steps.judged_args):
            if not call.has_started:
                await call.steps.withdraw("later middleware changed it")
            final = await _decide(binding, request)
        elif call.has_started:
            final = await _decide(binding, request.override(tool_call=given.tool_call))
        return await final.run_request(request, execute)

    onward = with_last_step(handler, lambda execute: binding.as_callback(lambda request: last_step(execute, request)))
    try:
        output = await binding.wait(onward(given.override(tool_call={**given.tool_call, "args": dict(args)})))
    except BaseException as error:
        if is_pause(error) and not call.has_started:
            await call.save()
        elif not call.has_started:
            call.steps.withdraw_soon()
        raise
    is_refusal = isinstance(output, ToolMessage) and output.status == "error"
    if is_refusal and not was_reached:
        await call.steps.withdraw("later middleware rejected it")
    return output if was_reached or is_refusal else await call.judge_output(output)
