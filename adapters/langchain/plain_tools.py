"""A guard on the tools themselves, for any code that invokes them."""

import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from guardrails import Guard
from guardrails.host import CallSignature, ContextOption, run_sync

from ._compat import Task, check_langchain
from .binding import GUARDED, LangChainBinding
from .guarded_call import GuardedCall
from .middleware import GuardMiddleware

_CONFIG_OPTIONS = ("callbacks", "tags", "metadata", "run_name", "run_id")
_SETTINGS = ("handle_tool_error", "handle_validation_error", "callbacks", "tags", "verbose")
"""What may still be set on a guarded copy."""


def guard_tools(
    guard: Guard, tools: Iterable[BaseTool | Callable[..., Any]], context: ContextOption = None
) -> list[BaseTool]:
    """Copies of `tools` with the three tool hooks. The originals stay as they are."""
    binding = LangChainBinding(guard, context)
    check_langchain(GuardMiddleware)
    originals = [binding.unguarded(tool if isinstance(tool, BaseTool) else as_tool(tool)) for tool in tools]
    binding.register(originals)
    return [_guarded(binding, tool) for tool in originals]


def _guarded(binding: LangChainBinding, tool: BaseTool) -> BaseTool:
    async def steps(given: str | dict[str, Any], options: dict[str, Any], is_async: bool) -> Any:
        call_id = options.get("tool_call_id")
        chosen: Any = {name: options[name] for name in _CONFIG_OPTIONS if options.get(name) is not None}
        config: RunnableConfig = ensure_config((options.get("config") or {}) | chosen)
        args = given if isinstance(given, dict) else dict.fromkeys(list(tool.args)[:1], given)
        request = {"type": "tool_call", "name": tool.name, "args": args, "id": call_id}
        call = await GuardedCall.decide(binding.in_mode(is_async), request, binding.known(tool), Task(config))

        def invoke(judged: BaseTool) -> Any:
            vars(judged).update({name: getattr(copy, name) for name in _SETTINGS})
            whole = call.steps.judged_args | {name: args[name] for name in args.keys() - call.steps.args.keys()}
            given = whole if call_id is None else request | {"args": whole}
            return (judged.ainvoke if is_async else judged.invoke)(given, config)

        return await call.run(tool, invoke)

    def run(tool_input: str | dict[str, Any], *_: Any, **options: Any) -> Any:
        return run_sync(steps(tool_input, options, False))

    async def arun(tool_input: str | dict[str, Any], *_: Any, **options: Any) -> Any:
        return await steps(tool_input, options, True)

    copy = tool.model_copy()
    # The base class's `invoke` always leads to `run`, which that of a subclass need not.
    invokers = {name: MethodType(getattr(BaseTool, name), copy) for name in ("invoke", "ainvoke")}
    vars(copy).update(invokers, run=run, arun=arun, **{GUARDED: lambda: (binding.guard, tool)})
    # Other frameworks take a LangChain tool by calling its function.
    if function := getattr(tool, "func", None):
        vars(copy)["func"] = functools.wraps(function)(
            lambda *given, **named: run(CallSignature(function).named(given, named))
        )
    if coroutine := getattr(tool, "coroutine", None):

        async def guarded_coroutine(*given: Any, **named: Any) -> Any:
            return await arun(CallSignature(coroutine).named(given, named))

        vars(copy)["coroutine"] = functools.wraps(coroutine)(guarded_coroutine)
    return copy
