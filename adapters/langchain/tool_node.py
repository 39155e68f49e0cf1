"""A guard for LangGraph's `ToolNode`."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest

from guardrails import Guard
from guardrails.host import ContextOption, run_sync

from ._compat import BatchToolNode, Task, check_langchain, is_pause
from .binding import LangChainBinding
from .guarded_call import GuardedCall
from .middleware import GuardMiddleware

_DECIDED = "__guardrails_decided"


class GuardedToolNode(BatchToolNode):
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
        self._binding = LangChainBinding(guard, context)
        check_langchain(GuardMiddleware)
        super().__init__(tools, wrap_tool_call=lambda *given: run_sync(_run(*given)), awrap_tool_call=_run, **options)
        self._binding.register(self.tools_by_name.values())

    def run_batch(self, is_async: bool, requests: list[Any], config: RunnableConfig, run: Any) -> Any:
        binding = self._binding.in_mode(is_async)
        return binding.as_callback(self._run_all)(binding, requests, config, run)

    async def _run_all(self, binding: LangChainBinding, requests: list[Any], config: RunnableConfig, run: Any) -> Any:
        task, calls, by_request = Task(config), list[GuardedCall](), dict[int, list[GuardedCall]]()
        try:
            for request in requests:
                known = binding.known(tool) if (tool := self.tools_by_name.get(request["name"])) else None
                calls.append(await GuardedCall.decide(binding, request, known, task, in_turn=True))
                by_request.setdefault(id(request), []).append(calls[-1])
            for call in calls:
                await call.approval.finish()
        except GraphInterrupt:
            for call in calls:
                await call.approval.postpone()
            raise
        settings = {**config.get("configurable", {}), _DECIDED: by_request}
        try:
            return await binding.wait(run({**config, "configurable": settings}))
        except Exception as error:
            for call in calls:
                if is_pause(error) and call.steps.response is not None:
                    await call.save()
            raise


async def _run(request: ToolCallRequest, handler: Any) -> Any:
    call = request.runtime.config["configurable"][_DECIDED][id(request.tool_call)].pop()
    return await call.run_request(request, handler)
