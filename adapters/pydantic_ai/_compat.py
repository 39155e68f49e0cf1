"""Every private name of Pydantic AI that the adapter uses. `self_test.py` checks that they still work."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_ai import Agent, RunContext
from pydantic_ai.toolsets import ToolsetTool

from guardrails.host import HostCheck

CHECK = HostCheck({"pydantic-ai-slim": "2.85.0"})
with CHECK.importing():
    from pydantic_ai._function_schema import FunctionSchema

__all__ = ["FunctionSchema"]


@functools.cache
def install(inherited: Callable[[Any, list[Any]], list[Any]]) -> None:
    """Wrap `Agent.iter`, where every run starts, once. An agent run in a tool gets no capability of its parent's."""
    start: Any = Agent.iter

    @functools.wraps(start)
    def guarded_iter(self: Any, *given: Any, **options: Any) -> Any:
        own = list(options.get("capabilities") or ())
        if more := inherited(self, own):
            options["capabilities"] = [*own, *more]
        return start(self, *given, **options)

    Agent.iter = guarded_iter  # type: ignore[method-assign]


def can_pause(ctx: RunContext[Any]) -> bool:
    """Whether anything takes a deferred call. If nothing does, `ApprovalRequired` ends the run with an error."""
    submitter: Any = ctx._output_submitter
    has_handler = ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx)
    return has_handler or (submitter is not None and submitter.deps().output_schema.allows_deferred_tools)


def answered_by(ctx: RunContext[Any]) -> str | None:
    return ctx._answered_by


def function_schema(tool: Any) -> FunctionSchema | None:
    """For a tool that is a Python function."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return schema if isinstance(schema, FunctionSchema) else None


def with_function(tool: Any, schema: FunctionSchema, function: Callable[..., Any]) -> ToolsetTool[Any]:
    """A copy of the tool that calls another function."""
    changes = (
        {"source_tool": with_function(tool.source_tool, schema, function)}
        if hasattr(tool, "source_tool")
        else {"call_func": replace(schema, function=function).call}
    )
    changed: ToolsetTool[Any] = replace(tool, **changes)
    return changed
