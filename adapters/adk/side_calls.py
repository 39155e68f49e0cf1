"""What ADK runs with no tool hook, judged as tool calls all the same: code executors and delegation to task agents.

Their results, like those that a client sends for a long-running tool, arrive only as events.
"""

from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.code_executors.built_in_code_executor import BuiltInCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionUtils
from google.adk.events import Event
from google.adk.flows.llm_flows.extensions._code_execution import _split_thoughts
from google.adk.flows.llm_flows.extensions._planning import response_rewriting_planner
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.agent_tool import _TaskAgentTool
from google.genai import types

from guardrails.engine.flow import ToolCall
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.errors import GuardrailsError
from guardrails.events import Decision, Effect

from ..translation import as_text, enforces
from .contents import parts_of, with_response
from .replies import substitute
from .runs import Post, agent_name
from .schemas import schema_of

CODE_TOOL = ToolSchema(
    "execute_code", {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
)


def _executor(invocation: InvocationContext) -> Any:
    executor = getattr(invocation.agent, "code_executor", None)
    return None if executor is None or isinstance(executor, BuiltInCodeExecutor) else executor


def _task_tools(invocation: InvocationContext) -> dict[str, _TaskAgentTool]:
    agent: Any = invocation.agent
    return {tool.name: tool for tool in agent.tools if type(tool) is _TaskAgentTool}


def may_follow(invocation: InvocationContext) -> bool:
    """Whether this agent's replies can start any."""
    agent: Any = invocation.agent
    return _TaskAgentTool in map(type, agent.tools) or _executor(invocation) is not None


async def judge_calls(post: Post, context: Context, reply: LlmResponse) -> LlmResponse:
    """A refusal ends the turn with its reason, as there is no way to hand it to the model."""
    invocation = context._invocation_context
    if reply.content is None:
        return reply
    content, tools = reply.content.model_copy(deep=True), _task_tools(invocation)
    for request in (part.function_call for part in parts_of(content)):
        if request and request.name in tools:
            tool = tools[request.name]
            decision = await _admit(post, context, tool.name, request.args or {}, schema_of(tool))
            if decision.response is not None:
                return _ending(post, invocation, decision)
            request.args = decision.args
    if (executor := _executor(invocation)) is not None:
        signed_only = response_rewriting_planner(invocation) is not None
        rest, thoughts = _split_thoughts(content.model_copy(deep=True), signed_only=signed_only)
        if code := CodeExecutionUtils.extract_code_and_truncate_content(rest, executor.code_block_delimiters):
            decision = await _admit(post, context, CODE_TOOL.name, {"code": code}, CODE_TOOL)
            if decision.response is not None:
                return _ending(post, invocation, decision)
            post.run(invocation).code[agent_name(invocation)] = decision.args
            judged = CodeExecutionUtils.build_executable_code_part(decision.args["code"])
            content.parts = [*thoughts, *parts_of(rest)[:-1], judged]
    return reply.model_copy(update={"content": content})


async def _admit(post: Post, context: Context, name: str, args: Any, schema: ToolSchema | None) -> Decision:
    if not post.sees_events and enforces(post.guard, "after_tool", name):
        raise GuardrailsError(f"callbacks cannot see the result of `{name}`, which rules apply to; use `GuardPlugin`")
    caller = await post.caller(context._invocation_context, context)
    return await ToolCall(post.guard.aio, name, args, **caller, schema=schema).admit(post.approver)


def _ending(post: Post, invocation: InvocationContext, decision: Decision) -> LlmResponse:
    return substitute(post, invocation, decision.reason if decision.effect is Effect.DENY else decision.response)


async def judge_responses(post: Post, invocation: InvocationContext, content: types.Content | None) -> dict[str, Any]:
    """By call id: the new value of each result in `content` that the rules change."""
    changes = {}
    for response in (part.function_response for part in parts_of(content)):
        if response and response.id and (request := _request(invocation, response.id)):
            call, author = request
            caller = await post.caller(invocation, agent=author)
            decision: Decision = await post.guard.aio.after_tool(
                call.name or "", call.args, response.response, **caller, call_id=call.id
            )
            if decision.response is not None or decision.changed:
                changes[response.id] = decision.result
    return changes


def _request(invocation: InvocationContext, call_id: str) -> tuple[types.FunctionCall, str] | None:
    """The call and its author, unless it is ADK's own request for a confirmation, a credential or an input."""
    for event in reversed(invocation.session.events):
        for call in event.get_function_calls():
            if call.id == call_id:
                return None if (call.name or "").startswith("adk_request_") else (call, event.author)
    return None


def with_responses(content: types.Content, changes: dict[str, Any]) -> types.Content:
    parts = [
        with_response(part, changes[response.id])
        if (response := part.function_response) and response.id is not None and response.id in changes
        else part
        for part in parts_of(content)
    ]
    return types.Content(role=content.role, parts=parts)


async def judge_results(post: Post, invocation: InvocationContext, event: Event) -> None:
    if event.content is None:
        return
    if event.author == "user":
        if changes := await judge_responses(post, invocation, event.content):
            event.content = with_responses(event.content, changes)
        return
    for result in (part.code_execution_result for part in parts_of(event.content)):
        if result and (args := post.run(invocation).code.pop(event.author, None)):
            caller = await post.caller(invocation, agent=event.author)
            decision: Decision = await post.guard.aio.after_tool(CODE_TOOL.name, args, result.output or "", **caller)
            result.output = as_text(decision.result)


def withhold_results(event: Event, refusal: Any) -> None:
    """For an event whose results could not be judged."""
    for part in parts_of(event.content):
        if part.code_execution_result:
            part.code_execution_result.output = as_text(refusal)
        elif part.function_response:
            part.function_response.response = refusal
