"""Tool calls as LangGraph's `wrap_tool_call` presents them."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from guardrails.engine.guard import Guard

from ..callers import undecorated
from .callers import ContextOption, check_options, identify
from .calls import Call
from .ordering import is_last, with_last_step
from .pace import Pace
from .task import Task, is_pause
from .toolbox import Toolbox

GUARDED = "_guarded_by"
"""On a tool from `guard_tools`: a function that gives its guard and the original tool."""
FUNCTIONS = ("func", "coroutine")
Handler = Callable[[ToolCallRequest], Any]


class ToolCalls:
    def __init__(self, guard: Guard, context: ContextOption) -> None:
        check_options(guard, context)
        self.toolbox = Toolbox(guard)
        self._guard = guard
        self._context = context

    async def call(self, request: Mapping[str, Any], tool: BaseTool | None, task: Task, pace: Pace) -> Call:
        signature = None if tool is None else self.toolbox.signature(tool)
        return Call(request, signature, await identify(task, self._context, pace), task, pace)

    async def admit(self, request: ToolCallRequest, pace: Pace, objection: str | None = None) -> Call:
        if request.tool is not None and not self.toolbox.knows(request.tool):
            self.toolbox.meet([*request.runtime.tools, request.tool])
        call = await self.call(request.tool_call, request.tool, Task(request.runtime.config), pace)
        await call.admit(objection=objection)
        return call

    async def run(self, call: Call, request: ToolCallRequest, handler: Handler, pace: Pace) -> Any:
        if is_last(handler) or call.admission.response is not None:
            return await self._execute(call, request, handler)
        return await self._through_later_middleware(call, request, handler, pace)

    def unguarded(self, tool: Any) -> Any:
        """A tool that already has this guard would otherwise be judged, and counted, twice."""
        fields = getattr(tool, "__dict__", {})
        if GUARDED in fields:
            guard, original = fields[GUARDED]()
            return original if guard is self._guard else tool
        functions = {
            name: function
            for name in FUNCTIONS
            if (function := undecorated(fields.get(name), self._guard)) is not fields.get(name)
        }
        return tool.model_copy(update=functions) if functions else tool

    async def _execute(self, call: Call, request: ToolCallRequest, execute: Handler) -> Any:
        def invoke(tool: Any, args: dict[str, Any]) -> Any:
            return execute(request.override(tool=tool, tool_call={**request.tool_call, "args": args}))

        return await call.run(self.unguarded(request.tool), invoke)

    async def _through_later_middleware(self, call: Call, given: ToolCallRequest, handler: Handler, pace: Pace) -> Any:
        """That may edit the call, swap the tool, try again or answer by itself. What runs is judged in any case."""
        args = call.admission.args if call.admission.notice else given.tool_call["args"]
        was_reached = False

        async def last_step(execute: Handler, request: ToolCallRequest) -> Any:
            nonlocal was_reached
            was_reached = True
            signature = None if request.tool is None else self.toolbox.signature(request.tool)
            if signature is not call.signature or request.tool_call["args"] not in (args, call.admission.args):
                return await self._execute(await self.admit(request, pace), request, execute)
            if call.has_started:
                again = await self.admit(request.override(tool_call=given.tool_call), pace)
                return await self._execute(again, request, execute)
            return await self._execute(call, request, execute)

        onward = with_last_step(handler, lambda execute: pace.handler(lambda request: last_step(execute, request)))
        try:
            output = await pace.of(onward(given.override(tool_call={**given.tool_call, "args": dict(args)})))
        except Exception as error:
            if is_pause(error) and not call.has_started:
                await call.keep()
            raise
        is_refusal = isinstance(output, ToolMessage) and output.status == "error"
        return output if was_reached or is_refusal else await call.judge_output(output)
