"""Every private name of the SDK that the adapter uses. `self_test.py` checks that they still work."""

import copy
import functools
import inspect
import types
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from agents import Agent, FunctionTool, Handoff, Model, RunContextWrapper, ToolApprovalItem
from agents.tool_context import ToolContext

from guardrails.host import HostCheck

CHECK = HostCheck({"openai-agents": "0.30.0"})
with CHECK.importing():
    from agents._function_tool_arguments import PreparedFunctionArguments
    from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
    from agents.models.fake_id import FAKE_RESPONSES_ID
    from agents.run import AgentRunner
    from agents.run_context import _ApprovalRecord
    from agents.run_internal import run_loop
    from agents.run_internal.turn_resolution import check_for_final_output_from_tools
    from agents.tool import (
        _DEFAULT_FAILURE_HANDLED_ATTR,
        _FailureHandlingFunctionToolInvoker,
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.util._approvals import evaluate_function_tool_approval

__all__ = ["FAKE_RESPONSES_ID", "check_for_final_output_from_tools"]
_CONVERSATION = "guardrails_conversation"


@functools.cache
def install(start_run: Callable[..., AbstractContextManager[Any]], wrap_model: Callable[[Any, Model], Model]) -> None:
    """Wrap three functions of the SDK, once.

    No hook of an agent is told the run's session, and `RunConfig(model=...)` displaces a wrapper on the agent's model.
    """
    with CHECK.importing():
        run, run_streamed, get_model = AgentRunner.run, AgentRunner.run_streamed, vars(run_loop).get("get_model")
        inspect.signature(get_model).bind("agent", "run_config")  # type: ignore[arg-type]

    @functools.wraps(run)
    async def guarded_run(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        with start_run(starting_agent, input, options) as agent:
            return await run(self, agent, input, **options)

    @functools.wraps(run_streamed)
    def guarded_run_streamed(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        with start_run(starting_agent, input, options) as agent:  # the run's task copies the context variables
            return run_streamed(self, agent, input, **options)

    AgentRunner.run, AgentRunner.run_streamed = guarded_run, guarded_run_streamed  # type: ignore[method-assign]
    vars(run_loop)["get_model"] = lambda agent, config: wrap_model(agent, get_model(agent, config))  # type: ignore[misc]


class ModelProxy:
    """Passes for the model that it wraps, since the SDK calls private methods of a model and tests its class."""

    def __init__(self, wrapped: Model) -> None:
        self.wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self.wrapped, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.wrapped.__class__

    def _reports_dispatch(self, *, stream: bool) -> bool:
        return False  # a rule may answer in the model's place


class ToolFunction:
    """The Python function behind a tool that `@function_tool` made."""

    def __init__(self, tool: FunctionTool) -> None:
        self._invoker = cast(Any, tool.on_invoke_tool)
        self._cells = _cells(self._invoker._invoke_tool_impl)
        self.function = self._cells["the_func"].cell_contents
        self._schema = self._cells["schema"].cell_contents
        self.arguments_model = self._schema.params_pydantic_model

    @classmethod
    def of(cls, tool: FunctionTool) -> "ToolFunction | None":
        is_decorated = isinstance(tool.on_invoke_tool, _FailureHandlingFunctionToolInvoker)
        return cls(tool) if is_decorated and hasattr(tool, "__wrapped__") else None

    def replace(self, function: Callable[..., Any]) -> None:
        """Only for a tool that `with_error_handler` copied."""
        old = self._invoker._invoke_tool_impl
        closure = tuple((self._cells | {"the_func": types.CellType(function)}).values())
        self._invoker._invoke_tool_impl = types.FunctionType(old.__code__, old.__globals__, closure=closure)

    def pass_arguments(self, context: ToolContext[Any], text: str, args: dict[str, Any]) -> None:
        """Make the call with the JSON `text` get these very objects, so that nothing is converted after the check."""
        positional, keywords = self._schema.to_call_args(types.SimpleNamespace(**args))
        owner = self._cells["_prepare_arguments"].cell_contents
        context._function_tool_arguments = PreparedFunctionArguments(owner, text, positional, keywords)


def _cells(function: Any) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__, strict=True))


def with_error_handler(tool: FunctionTool, handler: Callable[..., Any]) -> FunctionTool:
    return set_function_tool_failure_error_function(copy.copy(tool), handler)


async def error_message(tool: FunctionTool, context: ToolContext[Any], error: Exception) -> str | None:
    """What the SDK would tell the model of an error, or `None` if it would raise it."""
    return await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)


async def needs_own_approval(tool: FunctionTool, context: RunContextWrapper[Any], text: str, call_id: str) -> bool:
    return (await evaluate_function_tool_approval(tool, context, text, call_id)).outcome != "invoke"


def skip_output_schema(context: ToolContext[Any]) -> None:
    setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)


def is_agent_tool(tool: FunctionTool) -> bool:
    return tool._is_agent_tool


def replace_tool_agent(tool: FunctionTool, change: Callable[[Agent[Any]], Agent[Any]]) -> None:
    """A stored run finds its agents by this reference, and by the one in `replace_handoff_agent`."""
    if tool._agent_instance is not None:
        tool._agent_instance = change(tool._agent_instance)


def replace_handoff_agent(handoff: Handoff[Any, Any], change: Callable[[Any], Agent[Any]]) -> None:
    if handoff._agent_ref is not None and (agent := handoff._agent_ref()) is not None:
        handoff._agent_ref = weakref.ref(change(agent))


def has_paused_agent(context: ToolContext[Any]) -> bool:
    """Whether the agent that this call ran is waiting for an answer."""
    scope = get_agent_tool_state_scope(context)
    result = context.tool_call and peek_agent_tool_run_result(context.tool_call, scope_id=scope)
    return bool(getattr(result, "interruptions", None))


def forget_approval(context: RunContextWrapper[Any], item: ToolApprovalItem) -> None:
    """Undo `approve`, with or without `always_approve`. The SDK does not call `needs_approval` while either stands."""
    names = context._resolve_approval_keys(item)
    for key, record in context._approvals.items():
        if getattr(key, "tool_key", key) in names:
            record.approved = [each for each in record.approved if each != item.call_id]
            record.default_decision = None if record.default_decision else record.default_decision


def keep_conversation(context: RunContextWrapper[Any], conversation: str) -> None:
    """A paused run has no field for other people's data, so this goes among its approvals, under no tool's name."""
    context._approvals[_CONVERSATION] = _ApprovalRecord(sticky_rejection_message=conversation)


def kept_conversation(state: Any) -> str | None:
    record = state._context and state._context._approvals.get(_CONVERSATION)
    return record.sticky_rejection_message if record else None
