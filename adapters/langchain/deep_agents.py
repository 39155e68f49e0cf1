"""deepagents compiles its subagents without the main agent's middleware, so its `task` tool is built again with it."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

from langgraph.prebuilt.tool_node import ToolCallRequest

_MODULE = "deepagents.middleware.subagents"


def unjudged_state(tool: Any) -> tuple[str, ...]:
    """`task` hands all the agent's files back. Masking would damage them, and they are judged when they are read."""
    return ("files",) if _is_task(tool) else ()


def _is_task(tool: Any) -> bool:
    return getattr(getattr(tool, "func", None), "__module__", None) == _MODULE


def with_guarded_subagents(request: ToolCallRequest, middleware: Any) -> ToolCallRequest:
    """Any other request is returned as it is. So is one that cannot be rebuilt: unguarded subagents are stopped."""
    if request.tool is None or not _is_task(request.tool):
        return request
    function = vars(request.tool)["func"]
    if function not in middleware.task_tools:
        middleware.task_tools[function] = _rebuilt(function, middleware)
    return request.override(tool=request.tool.model_copy(update=middleware.task_tools[function]))


def _rebuilt(task: Any, middleware: Any) -> dict[str, Any]:
    from deepagents.middleware.subagents import SubAgentMiddleware

    held = _closed_over(task, {})
    try:
        given = list(held["subagents_by_name"].values())
        options: dict[str, Any] = {name: held[name] for name in ("private_state_keys", "state_schema")}
    except KeyError:
        return {}
    guarded = [_guarded(subagent, middleware) for subagent in given]
    if all(new is old for new, old in zip(guarded, given, strict=True)):
        return {}
    options["backend"] = None  # the subagents' own middleware holds the one that they use
    tool: Any = SubAgentMiddleware(subagents=guarded, **options).tools[0]
    return {"func": tool.func, "coroutine": tool.coroutine}


def _closed_over(function: Callable[..., Any], found: dict[str, Any]) -> dict[str, Any]:
    """The variables of the function that built the tool. Nothing else leads from the tool to its subagents."""
    for name, value in inspect.getclosurevars(function).nonlocals.items():
        if name not in found:
            found[name] = value
            if inspect.isfunction(value):
                _closed_over(value, found)
    return found


def _guarded(subagent: Any, middleware: Any) -> Any:
    own = subagent.get("middleware", [])
    if "runnable" in subagent or any(getattr(each, "guard", None) is middleware.guard for each in own):
        return subagent
    if any(each.name == middleware.name for each in own):  # another guard's, and names must differ
        middleware = copy(middleware)
        middleware._name = f"{middleware.name} of the main agent"
    return {**subagent, "middleware": [*own, middleware]}
