"""The three tool hooks."""

import inspect
from typing import Any

from google.adk.agents.llm_agent import LlmAgent
from google.adk.tools import AgentTool, BaseTool, FunctionTool

from guardrails import Effect, GuardrailsError
from guardrails.host import ArgumentError, McpResult, ToolCall, ToolError, as_text

from . import _compat, confirmations
from ._compat import Context, NodeTool, SingleTurnAgentTool, TaskAgentTool, invocation_of, is_node
from .binding import IN_AGENT_TOOL, AdkBinding, agent_name, is_live, nodes_below, schema_of
from .hook_order import guard_of
from .model_hooks import judge_answer

_NOTES = "_guardrails_call"
_AWAITING = {"error": "This tool call requires confirmation, please approve or reject."}


class CallNotes:
    """What the hooks of one call, and the guards at those hooks, share."""

    def __init__(self, context: Context) -> None:
        self.call_id = context.function_call_id
        self.exchanges: list[confirmations.Exchange] = []
        self.admitted: dict[str, ToolCall] = {}
        self.finished: set[str] = set()
        self.substituted = False
        """Whether what comes back is a guard's own answer, and no result."""
        self.delivered = False

    @classmethod
    def of(cls, context: Context) -> "CallNotes":
        notes: CallNotes | None = vars(context).get(_NOTES)
        if notes is None or notes.call_id != context.function_call_id:
            notes = vars(context)[_NOTES] = cls(context)
            # This may raise, and the refusal then needs the notes, so they are stored first.
            notes.exchanges = confirmations.take_answers(context)
        return notes

    def substitute(self, tool: BaseTool, value: Any) -> Any:
        self.substituted = True
        return sendable(tool, value)


def sendable(tool: BaseTool, value: Any) -> Any:
    """ADK takes `None` for no opinion, and sends nothing at all for a long-running tool's empty answer."""
    return {"result": value} if value is None or (tool.is_long_running and not value) else value


def call_id_of(context: Context) -> str | None:
    """A node gets a new call id each time it is resumed."""
    return f"{context.invocation_id}/{context.node_path}" if is_node(context) else context.function_call_id


async def before(binding: AdkBinding, tool: BaseTool, args: dict[str, Any], context: Context) -> Any:
    """The substitute, or `None` once `args` are what was judged."""
    invocation, notes, is_plain = invocation_of(context), CallNotes.of(context), type(tool) is FunctionTool
    if type(tool) is TaskAgentTool:
        return None  # ADK delegates without waiting for this hook, so the call was judged with the model's reply
    if (agent_name(invocation), tool.name) not in binding.registered and type(tool) is not BaseTool:
        # A call can come before any request to a model: in a workflow, or when it is resumed in a new process.
        others = await invocation.agent.canonical_tools(context) if isinstance(invocation.agent, LlmAgent) else []
        binding.register(invocation, [*others, tool])
    if not is_plain or is_live(invocation):
        _require_coverage(binding, tool, context)
    caller = await binding.caller_of(invocation, context)
    call = ToolCall(binding, caller, tool.name, dict(args), call_id_of(context), schema_of(tool))
    if (
        _compat.may_require_confirmation(tool)
        and (answer := await _tools_own_question(tool, call, context)) is not None
    ):
        return notes.substitute(tool, answer)
    if _is_resumed(binding, context) and confirmations.declined(notes.exchanges) is None:
        await call.restore(_note_key(call))
    if not call.is_decided:
        decision = await confirmations.decide(binding, call, context, notes.exchanges)
        if decision.effect is Effect.ASK:
            shared = confirmations.asks_only_once(context) and await tool.check_require_confirmation(
                decision.args, context
            )
            confirmations.ask(binding, decision, context, for_tool_too=shared is True)
            if isinstance(tool, AgentTool | NodeTool):  # ADK would show anything but an error to the user as the answer
                return notes.substitute(tool, dict(_AWAITING))
        if decision.response is not None:
            for other in notes.admitted.values() if decision.effect is not Effect.ASK else ():
                await other.withdraw("another guard refused it")
            return notes.substitute(tool, decision.response)
        if decision.answer and is_node(context) and not await tool.check_require_confirmation(decision.args, context):
            context.tool_confirmation = None  # it answered our question, not one that the tool may ask
    if notes.admitted and (call.changed_args or call.has_new_args):
        await call.withdraw("it was refused")
        raise GuardrailsError("a second guard changed arguments that the first had judged; load both policies in one")
    if call.is_spent and _may_pause_unseen(tool, context):
        await call.save(_note_key(call))
    if binding.has_rules("after_tool") and _yields_events(tool):
        binding.run(invocation).yielding[context.function_call_id] = call
    notes.admitted[binding.key] = call
    args.clear()
    args.update(call.judged_args)
    binding.enter_tool(call.caller)  # ADK gives each call its own task
    IN_AGENT_TOOL.set(not is_plain and isinstance(tool, AgentTool) and not isinstance(tool, SingleTurnAgentTool))
    return None


def _note_key(call: ToolCall) -> list[Any]:
    return ["adk", call.binding.policy_names, call.caller.session, call.call_id, call.name, call.args]


def _is_resumed(binding: AdkBinding, context: Context) -> bool:
    """Whether this run began with an answer, and not with a message."""
    run = binding.run(invocation_of(context))
    if run.resumed is None:
        sent = (each for each in reversed(context.session.events) if each.author == "user" and each.content)
        latest = next((each for each in sent if not each.node_info.path), None)
        run.resumed = latest is not None and bool(latest.get_function_responses())
    return run.resumed


def _is_paused(context: Context) -> bool:
    actions, call_id = context.actions, context.function_call_id
    return call_id in actions.requested_tool_confirmations or call_id in actions.requested_auth_configs


def _yields_events(tool: BaseTool) -> bool:
    function = getattr(tool, "func", None)
    return isinstance(tool, NodeTool) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _may_pause_unseen(tool: BaseTool, context: Context) -> bool:
    """Whether ADK can pause the call without calling any of our hooks."""
    return is_node(context) or isinstance(tool, SingleTurnAgentTool) or _yields_events(tool)


async def _close(call: ToolCall, tool: BaseTool, context: Context) -> None:
    """The call has ended, so that a retry of it is judged and counted afresh."""
    if call.is_spent and _may_pause_unseen(tool, context):
        await call.discard(_note_key(call))


def _require_coverage(binding: AdkBinding, tool: BaseTool, context: Context) -> None:
    if binding.sees_events and isinstance(tool, AgentTool) and not tool.include_plugins:
        for node in nodes_below(tool.agent):
            guards = map(guard_of, getattr(node, "canonical_before_tool_callbacks", ()))
            if (isinstance(node, LlmAgent) or hasattr(node, "tool")) and binding.guard not in guards:
                raise GuardrailsError(
                    f"`{node.name}` would run unguarded; remove `include_plugins=False`, or give it `callbacks(guard)`"
                )
    streams = is_live(invocation_of(context)) and inspect.isasyncgenfunction(getattr(tool, "func", None))
    if streams and binding.enforces("after_tool", tool.name):
        raise GuardrailsError("in live mode, what a streaming tool yields would not pass the `after_tool` rules")


async def _tools_own_question(tool: BaseTool, call: ToolCall, context: Context) -> Any:
    """`require_confirmation` is settled first, so that a call counts once, and only when it is about to run."""
    if confirmations.asks_only_once(context) or (context.tool_confirmation and context.tool_confirmation.confirmed):
        return None
    try:
        args = call.schema.convert(call.args) if call.schema else call.args
    except ArgumentError:
        return None
    if await tool.check_require_confirmation(args, context) is not True:
        return None
    if context.tool_confirmation is None:
        foreseen = await call.preview()
        if foreseen.response is not None and foreseen.effect is not Effect.ASK:
            return None  # nobody is asked about a call that will not run
        context.actions.skip_summarization = True
    return await _compat.apply_confirmation_gate(tool, args, context)


async def after(binding: AdkBinding, tool: BaseTool, args: dict[str, Any], context: Context, result: Any) -> Any:
    """What to send in place of `result`, or `None`."""
    notes = CallNotes.of(context)
    if binding.key in notes.finished:
        return None
    notes.finished.add(binding.key)
    if (call := notes.admitted.get(binding.key)) and call.is_spent:
        await (call.save(_note_key(call)) if _is_paused(context) else _close(call, tool, context))
    answer = None if notes.substituted else await _judged(binding, tool, args, context, result, notes)
    if notes.exchanges and not notes.delivered:
        notes.delivered = True
        await confirmations.deliver_further_question(tool.name, context)
    return answer


async def _judged(
    binding: AdkBinding, tool: BaseTool, args: dict[str, Any], context: Context, result: Any, notes: CallNotes
) -> Any:
    if type(tool) is TaskAgentTool or (tool.is_long_running and not result):
        return None  # the result comes later, as an event
    is_awaiting = isinstance(result, dict) and result == _AWAITING
    if (binding.key not in notes.admitted or is_awaiting) and _is_paused(context):
        return None  # the tool has not run, and the call will come round again
    if binding.key not in notes.admitted:
        # Something else answered first. That may be a cache, so the call still has to be allowed.
        if (substitute := await before(binding, tool, dict(args), context)) is not None:
            return substitute
        if notes.admitted[binding.key].notice:
            raise GuardrailsError("another callback answered the call before its arguments could be rewritten")
    call, value, actions = notes.admitted[binding.key], result, context.actions
    # An MCP result holds its value twice, as text and as structured content.
    is_mcp = hasattr(tool, "raw_mcp_tool") and isinstance(result, dict) and "content" in result
    has_rules = binding.has_rules("after_tool")
    envelope = McpResult(result, wrapped=True) if is_mcp and (has_rules or binding.has_rules("on_tool_error")) else None
    if envelope and result.get("isError"):
        await call.failed(ToolError(as_text(envelope.value)))
    if (
        has_rules
        and call.response is None
        and (decision := await call.after(envelope.value if envelope else result)).changed
    ):
        value = envelope.holding(decision.result) if envelope and call.response is None else decision.result
    is_structured, is_substitute = actions.set_model_response is not None, call.response is not None
    if is_substitute:
        value = call.response
    elif is_structured or (actions.skip_summarization and isinstance(tool, AgentTool)):
        # This result goes to the user with no model in between.
        value, is_substitute = await judge_answer(binding, invocation_of(context), value)
    actions.set_model_response = value if is_structured and not is_substitute else None
    if is_substitute:
        return notes.substitute(tool, value)
    value = call.with_notice(value)
    return None if value is result else sendable(tool, value)


async def failed(binding: AdkBinding, tool: BaseTool, _: Any, context: Context, error: BaseException) -> Any:
    notes = CallNotes.of(context)
    if (call := notes.admitted.get(binding.key)) is None:
        return None
    await _close(call, tool, context)
    if not isinstance(error, Exception) or (await call.failed(error)).response is None:
        return None
    return notes.substitute(tool, call.response)
