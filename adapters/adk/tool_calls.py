"""The three tool hooks."""

import inspect
import json
from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.llm_agent import LlmAgent
from google.adk.tools._confirmation_utils import apply_confirmation_gate
from google.adk.tools._node_tool import NodeTool
from google.adk.tools.agent_tool import AgentTool, _SingleTurnAgentTool, _TaskAgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool

from guardrails.engine.flow import ToolCall, in_thread, with_notice
from guardrails.engine.tools.schemas import ArgumentError
from guardrails.errors import GuardrailsError
from guardrails.events import Decision, Effect

from ..mcp.results import ToolError, ToolResult
from ..translation import as_text, enforces
from . import pauses, questions
from .order import guard_of, is_node
from .pauses import Admission
from .replies import judge_answer
from .runs import Post, agent_name, is_live
from .schemas import meet, nodes_below, schema_of

_NOTES = "_guardrails_call"
_NEVER = BaseTool.check_require_confirmation
_AWAITING = {"error": "This tool call requires confirmation, please approve or reject."}


class CallNotes:
    """What the hooks of one call, and the guards that stand at them, tell each other."""

    def __init__(self, context: Context) -> None:
        self.call_id = context.function_call_id
        self.exchanges: list[questions.Exchange] = []
        self.admitted: dict[str, Admission] = {}
        self.finished: set[str] = set()
        self.substituted = False
        """Whether what comes back is a guard's own answer, and no result."""
        self.delivered = False

    @classmethod
    def of(cls, context: Context) -> "CallNotes":
        notes: CallNotes | None = vars(context).get(_NOTES)
        if notes is None or notes.call_id != context.function_call_id:
            notes = vars(context)[_NOTES] = cls(context)
            notes.exchanges = questions.take_answers(context)  # should this fail, the notes are there to refuse with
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


async def before(post: Post, tool: BaseTool, args: dict[str, Any], context: Context) -> Any:
    """The substitute, or `None` once `args` are what was judged."""
    invocation, notes, is_plain = context._invocation_context, CallNotes.of(context), type(tool) is FunctionTool
    if type(tool) is _TaskAgentTool:
        return None  # ADK delegates without waiting for this hook, so the call was judged with the model's reply
    if (agent_name(invocation), tool.name) not in post.met and type(tool) is not BaseTool:
        await _meet_tools(post, tool, context)
    if not is_plain or is_live(invocation):
        _require_coverage(post, tool, context)
    caller, schema = await post.caller(invocation, context), schema_of(tool)
    call = ToolCall(post.guard.aio, tool.name, dict(args), **caller, call_id=call_id_of(context), schema=schema)
    may_ask = getattr(tool, "_require_confirmation", type(tool).check_require_confirmation is not _NEVER)
    if may_ask and (answer := await _tools_own_question(post, tool, call, context)) is not None:
        return notes.substitute(tool, answer)

    may_be_known = pauses.is_resumed(post, context) and questions.declined(notes.exchanges) is None
    admission = await pauses.recall(post, call) if may_be_known else None
    if admission is None:
        decision = await questions.decide(post, call, context, notes.exchanges)
        if decision.effect is Effect.ASK:
            return notes.substitute(tool, await _ask(post, tool, decision, context))
        if decision.response is not None:
            return notes.substitute(tool, decision.response)
        admission = Admission.of(post, call, decision)
        if decision.answer and is_node(context) and not await tool.check_require_confirmation(decision.args, context):
            context.tool_confirmation = None  # it answered our question, not one that the tool may ask
    if notes.admitted and admission.notice:
        raise GuardrailsError("a second guard changed arguments that the first had judged; load both policies in one")
    if admission.spent and _may_pause_unseen(tool, context):
        await pauses.remember(post, admission)
    if "after_tool" in post.guard.index.hooks and _yields_events(tool):
        post.run(invocation).yielding[context.function_call_id] = admission
    notes.admitted[post.key] = admission
    args.clear()
    args.update(admission.args)
    post.enter_tool(caller, is_agent_tool=not is_plain and _runs_apart(tool))
    return None


async def _ask(post: Post, tool: BaseTool, decision: Decision, context: Context) -> Any:
    shared = questions.asks_only_once(context) and await tool.check_require_confirmation(decision.args, context)
    questions.ask(post, decision, context, for_tool_too=shared is True)
    # For these tools, ADK would show anything but an error to the user as the answer.
    return dict(_AWAITING) if isinstance(tool, AgentTool | NodeTool) else decision.response


async def _meet_tools(post: Post, tool: BaseTool, context: Context) -> None:
    """A call can come before any request to a model: in a workflow, or when it is resumed in a new process."""
    agent = context._invocation_context.agent
    others = await agent.canonical_tools(context) if isinstance(agent, LlmAgent) else []
    meet(post, context._invocation_context, [*others, tool])


def _yields_events(tool: BaseTool) -> bool:
    function = getattr(tool, "func", None)
    return isinstance(tool, NodeTool) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _may_pause_unseen(tool: BaseTool, context: Context) -> bool:
    """Whether the call can pause with no hook to say so."""
    return is_node(context) or isinstance(tool, _SingleTurnAgentTool) or _yields_events(tool)


async def close(post: Post, tool: BaseTool, context: Context) -> None:
    """The call has ended, so that a retry of it is judged and counted afresh."""
    admission = CallNotes.of(context).admitted.get(post.key)
    if admission is not None and admission.spent and _may_pause_unseen(tool, context):
        await pauses.recall(post, admission.call)


def _runs_apart(tool: BaseTool) -> bool:
    """Whether the tool starts a runner of its own."""
    return isinstance(tool, AgentTool) and not isinstance(tool, _SingleTurnAgentTool)


def _require_coverage(post: Post, tool: BaseTool, context: Context) -> None:
    if post.sees_events and isinstance(tool, AgentTool) and not tool.include_plugins:
        for node in nodes_below(tool.agent):
            guards = map(guard_of, getattr(node, "canonical_before_tool_callbacks", ()))
            if (isinstance(node, LlmAgent) or hasattr(node, "tool")) and post.guard not in guards:
                raise GuardrailsError(
                    f"`{node.name}` would run unguarded; remove `include_plugins=False`, or give it `callbacks(guard)`"
                )
    streams = is_live(context._invocation_context) and inspect.isasyncgenfunction(getattr(tool, "func", None))
    if streams and enforces(post.guard, "after_tool", tool.name):
        raise GuardrailsError("in live mode, what a streaming tool yields would not pass the `after_tool` rules")


async def _tools_own_question(post: Post, tool: BaseTool, call: ToolCall[Any], context: Context) -> Any:
    """`require_confirmation` is settled first, so that a call counts once, and only when it is about to run."""
    if questions.asks_only_once(context) or (context.tool_confirmation and context.tool_confirmation.confirmed):
        return None
    try:
        args = call.schema.convert(call.args) if call.schema else call.args
    except ArgumentError:
        return None
    if await tool.check_require_confirmation(args, context) is not True:
        return None
    if context.tool_confirmation is None:
        trial = ToolCall(post.guard.explain, call.name, call.args, session=call.session, context=call.context)
        trial.schema = call.schema
        foreseen = (await in_thread(trial.before)).decision
        if foreseen.response is not None and foreseen.effect is not Effect.ASK:
            return None  # nobody is asked about a call that will not run
        context.actions.skip_summarization = True
    return await apply_confirmation_gate(tool, args, context)


async def after(post: Post, tool: BaseTool, args: dict[str, Any], context: Context, result: Any) -> Any:
    """What to send in place of `result`, or `None`."""
    notes = CallNotes.of(context)
    if post.key in notes.finished:
        return None
    notes.finished.add(post.key)
    admission = notes.admitted.get(post.key)
    if admission is not None and admission.spent:
        await (pauses.remember(post, admission) if pauses.is_paused(context) else close(post, tool, context))
    answer = None if notes.substituted else await _judged(post, tool, args, context, result, notes)
    if notes.exchanges and not notes.delivered:
        notes.delivered = True
        await questions.deliver_further_question(tool.name, context)
    return answer


async def _judged(
    post: Post, tool: BaseTool, args: dict[str, Any], context: Context, result: Any, notes: CallNotes
) -> Any:
    if type(tool) is _TaskAgentTool or (tool.is_long_running and not result):
        return None  # the result comes later, as an event
    if (post.key not in notes.admitted or _is_awaiting(result)) and pauses.is_paused(context):
        return None  # the tool has not run, and the call will come round again
    if post.key not in notes.admitted:
        # Something else answered first. That may be a cache, so the call still has to be allowed.
        if (substitute := await before(post, tool, dict(args), context)) is not None:
            return substitute
        if notes.admitted[post.key].notice:
            raise GuardrailsError("another callback answered the call before its arguments could be rewritten")
    call, judged_args, notice, _ = notes.admitted[post.key]
    hooks, value = post.guard.index.hooks, result
    envelope = _envelope(tool, result) if "after_tool" in hooks or "on_tool_error" in hooks else None
    if envelope is not None and result.get("isError") and "on_tool_error" in hooks:
        failure = await call.failed(judged_args, ToolError(as_text(envelope.value)))
        if failure.response is not None:
            return notes.substitute(tool, failure.response)
    if "after_tool" in hooks:
        decision: Decision = await call.after(judged_args, result if envelope is None else envelope.value)
        if decision.response is not None:
            context.actions.set_model_response = None
            return notes.substitute(tool, decision.response)
        if decision.changed:
            value = decision.result if envelope is None else envelope.holding(decision.result)
    actions = context.actions
    if actions.set_model_response is not None or actions.skip_summarization:
        value = await _as_final_answer(post, tool, context, value)
    if notice and not notes.substituted:
        value = with_notice(value, notice)
    return None if value is result else sendable(tool, value)


def _is_awaiting(result: Any) -> bool:
    return isinstance(result, dict) and result == _AWAITING


def _envelope(tool: BaseTool, result: Any) -> ToolResult | None:
    """An MCP result holds its value twice, as text and as structured content."""
    if hasattr(tool, "raw_mcp_tool") and isinstance(result, dict) and "content" in result:
        return ToolResult(result, wrapped=True)
    return None


async def _as_final_answer(post: Post, tool: BaseTool, context: Context, value: Any) -> Any:
    """Some results go to the user with no model in between."""
    actions = context.actions
    is_structured = actions.set_model_response is not None
    if not is_structured and not isinstance(tool, AgentTool):
        return value
    decision = await judge_answer(post, context._invocation_context, as_text(value))
    if decision is not None and decision.response is not None:
        actions.set_model_response = None
        return CallNotes.of(context).substitute(tool, decision.response)
    if decision is not None and decision.changed:
        value = decision.text if isinstance(value, str) else json.loads(decision.text)
    if is_structured:
        actions.set_model_response = value
    return value


async def failed(post: Post, tool: BaseTool, context: Context, error: BaseException) -> Any:
    notes = CallNotes.of(context)
    if post.key not in notes.admitted:
        return None
    await close(post, tool, context)
    if not isinstance(error, Exception) or "on_tool_error" not in post.guard.index.hooks:
        return None
    admission = notes.admitted[post.key]
    decision: Decision = await admission.call.failed(admission.args, error)
    return None if decision.response is None else notes.substitute(tool, decision.response)
