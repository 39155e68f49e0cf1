"""A guard for LangGraph's `ToolNode`."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from guardrails.engine.flow import run_now
from guardrails.engine.guard import Guard

from .callers import ContextOption
from .calls import Call
from .pace import Pace
from .task import Task, is_pause
from .tool_calls import Handler, ToolCalls

_ADMITTED = "__guardrails_admitted"


class GuardedToolNode(ToolNode):
    """A `ToolNode` with the three tool hooks, sync and async. `options` are those of `ToolNode`, less its wrappers.

    A node runs all the calls of a turn as one task, and all of it again after a pause. So every call is decided, and
    every question answered, before any tool runs.
    """

    def __init__(
        self,
        guard: Guard,
        tools: Sequence[BaseTool | Callable[..., Any]],
        context: ContextOption = None,
        **options: Any,
    ) -> None:
        self._calls = ToolCalls(guard, context)
        super().__init__(tools, wrap_tool_call=self._wrap, awrap_tool_call=self._awrap, **options)
        self._guard = guard
        self._calls.toolbox.meet(self.tools_by_name.values())

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        return run_now(self._run_all(super()._func, input, config, runtime, Pace(self._guard, False)))

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        return await self._run_all(super()._afunc, input, config, runtime, Pace(self._guard, True))

    def _wrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        return run_now(self._run(request, handler, Pace(self._guard, False)))

    async def _awrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await self._run(request, handler, Pace(self._guard, True))

    async def _run_all(self, run: Any, input: Any, config: RunnableConfig, runtime: Runtime[Any], pace: Pace) -> Any:
        task = Task(config)
        admitted: list[tuple[Any, Call]] = []
        try:
            for request in self._parse_input(input)[0]:
                call = await self._calls.call(request, self.tools_by_name.get(request["name"]), task, pace)
                await call.admit(in_turn=True)
                admitted.append((request, call))
        except GraphInterrupt:
            for _, call in admitted:
                await call.keep(always=True)
            raise
        waiting: dict[int, list[Call]] = {}
        for request, call in admitted:
            waiting.setdefault(id(request), []).append(call)
        settings = {**config.get("configurable", {}), _ADMITTED: waiting}
        try:
            return await pace.of(run(input, {**config, "configurable": settings}, runtime))
        except Exception as error:
            for _, call in admitted:
                if is_pause(error) and call.admission.response is not None:
                    await call.keep()
            raise

    async def _run(self, request: ToolCallRequest, handler: Handler, pace: Pace) -> Any:
        call = request.runtime.config["configurable"][_ADMITTED][id(request.tool_call)].pop()
        return await self._calls.run(call, request, handler, pace)
