"""An agent as a guarded run sees it. The application's own object is left as it is."""

import copy
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.llm_agent import LlmAgent
from google.adk.tools.function_tool import FunctionTool
from google.adk.utils._callback_pipeline import _run_callbacks

from guardrails.engine.guard import Guard

from ..callers import undecorated
from .order import RearCallback, guard_of, review_supplied

_REAR = RearCallback()
_SHARED = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_MAX_CACHED_CLASSES = 256


def view_agent(invocation: InvocationContext, guard: Guard) -> None:
    """Give the invocation a view, if its agent has other callbacks or a tool under this guard's `@guard.tool`.

    A view shares the agent's fields, where a copy would lose what a `before_agent` callback sets on the agent.
    """
    agent = invocation.agent
    if not isinstance(agent, LlmAgent):
        return
    chains = (*agent.canonical_before_model_callbacks, *agent.canonical_before_tool_callbacks)
    if all(map(guard_of, chains)) and all(_bare(tool, guard) is tool for tool in agent.tools):
        return
    view = object.__new__(_view_class(getattr(type(agent), "_viewed_class", type(agent))))
    for name in _SHARED:
        object.__setattr__(view, name, getattr(agent, name))
    object.__setattr__(view, "_guards", (*getattr(agent, "_guards", ()), guard))
    invocation.agent = view


@lru_cache(maxsize=_MAX_CACHED_CLASSES)
def _view_class(base: Any) -> Any:
    def before_model(view: Any) -> list[Any]:
        return [*map(_reviewed, base.canonical_before_model_callbacks.fget(view)), _REAR]

    def before_tool(view: Any) -> list[Any]:
        return [*base.canonical_before_tool_callbacks.fget(view), _REAR]

    made = type(base)(base.__name__, (base,), {"__module__": base.__module__, "__slots__": ("_guards",)})
    # Afterwards, so that pydantic does not take them for fields.
    made._viewed_class = base
    made.canonical_before_model_callbacks = property(before_model)
    made.canonical_before_tool_callbacks = property(before_tool)
    made.tools = property(_tools)
    return made


def _reviewed(callback: Callable[..., Any]) -> Callable[..., Any]:
    async def reviewed(callback_context: Any, llm_request: Any) -> Any:
        reply = await _run_callbacks([callback], bool, callback_context=callback_context, llm_request=llm_request)
        return reply and await review_supplied(callback_context, reply)

    return callback if guard_of(callback) else reviewed


def _tools(view: Any) -> list[Any]:
    tools: list[Any] = vars(view)["tools"]
    for guard in getattr(view, "_guards", ()):
        if any(_bare(tool, guard) is not tool for tool in tools):
            tools = [_bare(tool, guard) for tool in tools]
    return tools


def _bare(tool: Any, guard: Guard) -> Any:
    """The tool without this guard's decorator, which would judge and count each call again."""
    if not isinstance(tool, FunctionTool):
        return undecorated(tool, guard)
    if (function := undecorated(tool.func, guard)) is not tool.func:
        tool = copy.copy(tool)
        tool.func = function
    return tool
