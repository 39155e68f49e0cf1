"""A Python function as a tool, for the adapters that run tools themselves."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, TypeVar

from guardrails import ToolDefinitionError, ToolSchema
from guardrails.host import CallSignature, call_async, maybe_await, undecorated


class FunctionTool:
    """What a generator yields is gathered into a list, since rules cannot judge a result that is still to come."""

    def __init__(self, function: Callable[..., Any], name: str | None = None, skip: Iterable[str] = ()) -> None:
        self.function = function
        self.schema = ToolSchema.of_function(function, name, skip)
        self.name = self.schema.name
        self.is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        self._signature = CallSignature(function)

    def call(self, args: dict[str, Any], guard: Any) -> Any:
        """`guard` has judged `args`."""
        result = self._signature.call(undecorated(self.function, guard), args)
        return list(result) if isinstance(result, Iterator) else result

    async def acall(self, args: dict[str, Any], guard: Any) -> Any:
        """A sync function runs in a thread."""
        result = await (maybe_await(self.call(args, guard)) if self.is_async else call_async(self.call, args, guard))
        if isinstance(result, AsyncIterator):
            return [item async for item in result]
        return list(result) if isinstance(result, Iterator) else result


_Tool = TypeVar("_Tool", bound=FunctionTool)


def by_name(tools: Iterable[_Tool]) -> dict[str, _Tool]:
    named: dict[str, _Tool] = {}
    for tool in tools:
        if named.setdefault(tool.name, tool) is not tool:  # the same tool may be listed twice
            raise ToolDefinitionError(f"there are two tools named `{tool.name}`")
    return named
