"""A guard on the tools themselves, for any code that invokes them."""

import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from guardrails.engine.decorator import Binding
from guardrails.engine.flow import run_now
from guardrails.engine.guard import Guard

from .callers import ContextOption
from .pace import Pace
from .task import Task
from .tool_calls import GUARDED, ToolCalls

_CONFIG_OPTIONS = ("callbacks", "tags", "metadata", "run_name", "run_id")
_SETTINGS = ("handle_tool_error", "handle_validation_error", "callbacks", "tags", "verbose")
"""What may still be set on a guarded copy."""


def guard_tools(
    guard: Guard, tools: Iterable[BaseTool | Callable[..., Any]], context: ContextOption = None
) -> list[BaseTool]:
    """Copies of `tools` with the three tool hooks. The originals stay as they are."""
    calls = ToolCalls(guard, context)
    originals = [calls.unguarded(tool if isinstance(tool, BaseTool) else as_tool(tool)) for tool in tools]
    calls.toolbox.meet(originals)
    return [_guarded(guard, tool, calls) for tool in originals]


def _guarded(guard: Guard, tool: BaseTool, calls: ToolCalls) -> BaseTool:
    async def steps(given: str | dict[str, Any], options: dict[str, Any], pace: Pace) -> Any:
        call_id = options.get("tool_call_id")
        chosen: Any = {name: options[name] for name in _CONFIG_OPTIONS if options.get(name) is not None}
        config: RunnableConfig = ensure_config((options.get("config") or {}) | chosen)
        args = given if isinstance(given, dict) else dict.fromkeys(list(tool.args)[:1], given)
        call = await calls.call({"name": tool.name, "args": args, "id": call_id}, tool, Task(config), pace)
        await call.admit()

        def invoke(stand_in: BaseTool, judged: dict[str, Any]) -> Any:
            vars(stand_in).update({name: getattr(copy, name) for name in _SETTINGS})
            whole = judged | {name: value for name, value in args.items() if name not in call.args}
            request = (
                whole if call_id is None else {"type": "tool_call", "name": tool.name, "args": whole, "id": call_id}
            )
            return (stand_in.ainvoke if pace.waits else stand_in.invoke)(request, config)

        return await call.run(tool, invoke)

    def run(tool_input: str | dict[str, Any], *_: Any, **options: Any) -> Any:
        return run_now(steps(tool_input, options, Pace(guard, False)))

    async def arun(tool_input: str | dict[str, Any], *_: Any, **options: Any) -> Any:
        return await steps(tool_input, options, Pace(guard, True))

    copy = tool.model_copy()
    # The base class's `invoke` always leads to `run`, which that of a subclass need not.
    invokers = {name: MethodType(getattr(BaseTool, name), copy) for name in ("invoke", "ainvoke")}
    vars(copy).update(invokers, run=run, arun=arun, **{GUARDED: lambda: (guard, tool)})
    # Other frameworks take a LangChain tool by calling its function.
    if function := getattr(tool, "func", None):
        vars(copy)["func"] = functools.wraps(function)(
            lambda *given, **named: run(Binding(function).named(given, named))
        )
    if coroutine := getattr(tool, "coroutine", None):

        async def guarded_coroutine(*given: Any, **named: Any) -> Any:
            return await arun(Binding(coroutine).named(given, named))

        vars(copy)["coroutine"] = functools.wraps(coroutine)(guarded_coroutine)
    return copy
