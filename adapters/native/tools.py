"""Python functions as tools."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from guardrails import ToolDefinitionError

from ..function_tool import FunctionTool, by_name
from .callbacks import ToolContext
from .errors import AgentError

_INJECTED = "tool_context"


class Tool(FunctionTool):
    """A function, sync or async. Wrap one yourself only to give it another name or description."""

    def __init__(self, function: Callable[..., Any], name: str | None = None, description: str | None = None) -> None:
        if not callable(function) or not (name or hasattr(function, "__name__")):
            raise ToolDefinitionError(
                f"a tool is a function, or `Tool(callable, name=…)`, not `{type(function).__name__}`"
            )
        super().__init__(function, name, skip=[_INJECTED])
        self.description = self.schema.description = description or self.schema.description
        self._takes_context = _INJECTED in inspect.signature(function).parameters

    async def run(self, args: dict[str, Any], tool_context: ToolContext, guard: Any) -> Any:
        return await self.acall(args | {_INJECTED: tool_context} if self._takes_context else args, guard)


def tools_by_name(tools: Iterable[Callable[..., Any] | Tool]) -> dict[str, Tool]:
    if not isinstance(tools, Iterable):
        raise ToolDefinitionError("`tools` is a list of functions")
    return by_name(each if isinstance(each, Tool) else Tool(each) for each in tools)


def as_data(result: Any, tool: str) -> Any:
    """A copy of a result that holds only what JSON can."""
    try:
        return to_jsonable_python(result, bytes_mode="base64", fallback=str)
    except (ValueError, TypeError) as error:
        raise AgentError(f"the result of `{tool}` cannot be written as JSON ({type(error).__name__})") from error
