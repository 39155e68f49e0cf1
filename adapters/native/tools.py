"""Python functions as tools."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from guardrails import ToolDefinitionError, ToolSchema
from guardrails.host import CallSignature, call_async, undecorated

from .callbacks import ToolContext
from .errors import AgentError

_INJECTED = "tool_context"


class Tool:
    """A function, sync or async. Wrap one yourself only to give it another name or description."""

    def __init__(self, function: Callable[..., Any], name: str | None = None, description: str | None = None) -> None:
        if not callable(function) or not (name or hasattr(function, "__name__")):
            raise ToolDefinitionError(
                f"a tool is a function, or `Tool(callable, name=…)`, not `{type(function).__name__}`"
            )
        self.function = function
        self.schema = ToolSchema.of_function(function, name, skip=[_INJECTED])
        self.schema.description = description or self.schema.description
        self.name = self.schema.name
        self.description = self.schema.description
        self._signature = CallSignature(function)
        self._takes_context = _INJECTED in inspect.signature(function).parameters

    async def run(self, args: dict[str, Any], tool_context: ToolContext, guard: Any) -> Any:
        """`guard` has judged `args`. What a generator yields is gathered into a list, so that it can be judged."""
        if self._takes_context:
            args = args | {_INJECTED: tool_context}
        function = undecorated(self.function, guard)
        is_async = inspect.iscoroutinefunction(function)
        result = await (self._call(function, args) if is_async else call_async(self._call, function, args))
        if isinstance(result, AsyncIterator):
            return [item async for item in result]
        return list(result) if isinstance(result, Iterator) else result

    def _call(self, function: Callable[..., Any], args: dict[str, Any]) -> Any:
        result = self._signature.call(function, args)
        return list(result) if isinstance(result, Iterator) else result


def tools_by_name(tools: Iterable[Callable[..., Any] | Tool]) -> dict[str, Tool]:
    if not isinstance(tools, Iterable):
        raise ToolDefinitionError("`tools` is a list of functions")
    by_name: dict[str, Tool] = {}
    for tool in (each if isinstance(each, Tool) else Tool(each) for each in tools):
        if by_name.setdefault(tool.name, tool) is not tool:
            raise ToolDefinitionError(f"there are two tools named `{tool.name}`")
    return by_name


def as_data(result: Any, tool: str) -> Any:
    """A copy of a result that holds only what JSON can."""
    try:
        return to_jsonable_python(result, bytes_mode="base64", fallback=str)
    except (ValueError, TypeError) as error:
        raise AgentError(f"the result of `{tool}` cannot be written as JSON ({type(error).__name__})") from error
