"""Python functions as tools."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from guardrails.engine.decorator import Binding
from guardrails.engine.flow import maybe_await
from guardrails.engine.guard import Guard
from guardrails.engine.tools.schemas import ToolDefinitionError, ToolSchema, schemas_by_name

from ..callers import undecorated
from .callbacks import ToolContext
from .errors import AgentError
from .threads import in_own_thread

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
        self._binding = Binding(function)
        self._takes_context = _INJECTED in inspect.signature(function).parameters

    async def run(self, args: dict[str, Any], tool_context: ToolContext, guard: Guard | None) -> Any:
        """`guard` has judged `args`. What a generator yields is gathered into a list, so that it can be judged."""
        if self._takes_context:
            args = args | {_INJECTED: tool_context}
        function = undecorated(self.function, guard)
        is_async = inspect.iscoroutinefunction(function)
        result = await maybe_await(
            self._call(function, args) if is_async else await in_own_thread(self._call, function, args)
        )
        if isinstance(result, AsyncIterator):
            return [item async for item in result]
        return list(result) if isinstance(result, Iterator) else result

    def _call(self, function: Callable[..., Any], args: dict[str, Any]) -> Any:
        result = self._binding.call(function, args)
        return list(result) if isinstance(result, Iterator) else result


def tools_by_name(tools: Iterable[Callable[..., Any] | Tool]) -> dict[str, Tool]:
    if not isinstance(tools, Iterable):
        raise ToolDefinitionError("`tools` is a list of functions")
    made = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
    schemas_by_name(tool.schema for tool in made)  # refuses two of one name
    return {tool.name: tool for tool in made}


def as_data(result: Any, tool: str) -> Any:
    """A copy of a result that holds only what JSON can."""
    try:
        return to_jsonable_python(result, bytes_mode="base64", fallback=str)
    except (ValueError, TypeError) as error:
        raise AgentError(f"the result of `{tool}` cannot be written as JSON ({type(error).__name__})") from error
