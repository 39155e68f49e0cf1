"""`before_model`, `after_model` and `after_agent`. ADK's after-agent hook runs after the answer has gone out."""

from typing import Any

from google.adk.code_executors.built_in_code_executor import BuiltInCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionUtils
from google.adk.models import LlmRequest, LlmResponse
from google.genai import types

from guardrails import GuardrailsError, ToolSchema
from guardrails.host import NO_USAGE, ModelCall, ToolCall, as_text

from . import streams
from ._compat import (
    Context,
    InvocationContext,
    TaskAgentTool,
    invocation_of,
    rewriting_planner,
    split_thoughts,
    validate_schema,
)
from .binding import AdkBinding, agent_name, schema_of
from .contents import Transcript, parts_of, text_content, text_of, with_text
from .history import mark

REFUSED = "GUARDRAILS_REFUSED"
_CODE = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
_CODE_TOOL = ToolSchema("execute_code", _CODE)
_DECLARED = "function_declarations"
_USER_CONTEXT = "{{USER_CONTEXT}}"


class Substitute(LlmResponse):
    """A guard's own answer, which is not judged as a model's."""


def substitute(binding: AdkBinding, invocation: InvocationContext, value: Any) -> LlmResponse:
    text = as_text(value)
    binding.run(invocation).cleared.add(text)
    fits = fits_output_schema(invocation, text)
    reply = Substitute(content=text_content(text)) if fits else Substitute(error_code=REFUSED, error_message=text)
    mark(binding, invocation, reply)
    return reply


def fits_output_schema(invocation: InvocationContext, text: str) -> bool:
    """ADK raises on an answer that does not."""
    schema = getattr(invocation.agent, "output_schema", None)
    try:
        if schema is not None:
            validate_schema(schema, text)
    except ValueError:
        return False
    return True


def keep_placeholder(invocation: InvocationContext) -> None:
    """ADK would fill the placeholder of `pack:user-context` from state, or raise. This is never stored."""
    instruction = getattr(invocation.agent, "instruction", None)
    if isinstance(instruction, str) and _USER_CONTEXT in instruction:
        invocation.session.state[_USER_CONTEXT.strip("{}")] = _USER_CONTEXT


async def judge_request(binding: AdkBinding, context: Context, request: LlmRequest) -> LlmResponse | None:
    invocation, config = invocation_of(context), request.config
    transcript = Transcript(request.contents)
    offered = [name for tool in config.tools or () for name in _names(tool)]
    call = await binding.model_call(invocation, context)
    call.model = request.model
    decision = await call.before_model(transcript.messages, _system_text(config.system_instruction), offered)
    if decision.response is not None:
        return substitute(binding, invocation, decision.response)
    if "messages" in decision.changed:
        request.contents = transcript.rewritten(decision.messages)
    if "system" in decision.changed:
        config.system_instruction = decision.system or None
    if "tools" in decision.changed:
        names = set(decision.tools)
        config.tools = [kept for tool in config.tools or () if (kept := _limited(tool, names))] or None
        for name in set(offered) - names:
            request.tools_dict.pop(name, None)
    return None


def _system_text(instruction: Any) -> str:
    if instruction is None or isinstance(instruction, str):
        return instruction or ""
    if isinstance(instruction, list):
        return "\n".join(map(_system_text, instruction))
    if isinstance(instruction, types.Content):
        return text_of(instruction)
    if isinstance(instruction, types.Part):
        return instruction.text or ""
    raise GuardrailsError(f"a system instruction of type `{type(instruction).__name__}` cannot be read")


def _names(tool: Any) -> list[str]:
    """A tool that the provider runs is named by its field, such as `google_search`."""
    if not isinstance(tool, types.Tool):
        return [getattr(tool, "__name__", type(tool).__name__)]
    provided = [name for name, value in vars(tool).items() if value is not None and name != _DECLARED]
    return [each.name or "" for each in tool.function_declarations or ()] + provided


def _limited(tool: Any, names: set[str]) -> Any:
    if not isinstance(tool, types.Tool):
        return tool if names.issuperset(_names(tool)) else None
    kept = {name: value for name, value in vars(tool).items() if name in names and value is not None}
    if declarations := [each for each in tool.function_declarations or () if each.name in names]:
        kept[_DECLARED] = declarations
    return types.Tool(**kept) if kept else None


async def judge_error(binding: AdkBinding, context: Context, error: BaseException) -> LlmResponse | None:
    invocation = invocation_of(context)
    call = await binding.model_call(invocation, context)
    call.stream = streams.take(binding, invocation)
    await call.interrupted()
    if not isinstance(error, Exception) or (decision := await call.failed(error)).response is None:
        return None
    return substitute(binding, invocation, decision.response)


async def judge_answer(
    binding: AdkBinding, invocation: InvocationContext, value: Any, author: str = ""
) -> tuple[Any, bool]:
    """What the user gets for an answer that no model hook saw, and whether that is a substitute."""
    run = binding.run(invocation)
    if run.nested or not binding.has_rules("after_agent"):
        return value, False
    judged = await (await binding.model_call(invocation, agent=author)).after_agent_value(value)
    run.cleared.add(as_text(judged[0]))
    return judged


async def judge_reply(binding: AdkBinding, context: Context, reply: LlmResponse, supplied: bool = False) -> LlmResponse:
    """`reply` itself, or what is to take its place. One that a callback `supplied` has cost no tokens."""
    if reply.partial:
        return await streams.masked_part(binding, context, reply) if binding.holds_output else reply
    if not parts_of(reply.content):
        return reply
    invocation = invocation_of(context)
    call = await binding.model_call(invocation, context)
    call.stream = streams.take(binding, invocation)
    judged = await _judge_whole(binding, invocation, call, reply, supplied)
    streams.end(binding, invocation, call.stream, text_of(judged.content))
    return judged


async def _judge_whole(
    binding: AdkBinding, invocation: InvocationContext, call: ModelCall, reply: LlmResponse, supplied: bool
) -> LlmResponse:
    parts = parts_of(reply.content)
    calls = [{"name": each.name, "args": each.args or {}} for part in parts if (each := part.function_call)]
    run, original = binding.run(invocation), text_of(reply.content)
    call.model, usage = call.model or reply.model_version, NO_USAGE if supplied else usage_of(reply.usage_metadata)
    decision = await call.after_model(original, calls, usage, is_answer=not (calls or run.nested))
    if decision.response is not None:
        return substitute(binding, invocation, decision.response)
    text = decision.text
    if decision.hook == "after_agent":
        run.cleared.add(text)
    # The client also gets the text beside a tool call, and thoughts. They are withheld if the rules would stop them.
    if calls and not run.nested:
        text = await call.beside_calls(text)
    thoughts = [part.text or "" for part in parts if part.thought]
    if thoughts and binding.holds_output and not await call.may_show("".join(thoughts), usage):
        # A provider needs the signed thoughts behind a tool call back as they were.
        parts = [part for part in parts if not part.thought or (calls and part.thought_signature)]
        reply = reply.model_copy(update={"content": types.Content(role="model", parts=parts)})
    if text == original:
        return reply
    if not calls and not fits_output_schema(invocation, text):
        return substitute(binding, invocation, "a policy changed the answer, and it no longer fits the output schema")
    quoting = {"logprobs_result": None, "grounding_metadata": None}  # these repeat the model's words
    return reply.model_copy(update={"content": with_text(reply.content, text), **quoting})


def usage_of(counts: types.GenerateContentResponseUsageMetadata | None) -> dict[str, int]:
    if counts is None:
        return {}
    output = counts.candidates_token_count
    usage = {
        "input_tokens": counts.prompt_token_count,
        "output_tokens": None if output is None else output + (counts.thoughts_token_count or 0),
        "total_tokens": counts.total_token_count,
    }
    return {name: count for name, count in usage.items() if count is not None}


def _executor(invocation: InvocationContext) -> Any:
    executor = getattr(invocation.agent, "code_executor", None)
    return None if executor is None or isinstance(executor, BuiltInCodeExecutor) else executor


def may_start_calls(invocation: InvocationContext) -> bool:
    """Whether this agent's replies can run code or delegate a task."""
    return TaskAgentTool in map(type, getattr(invocation.agent, "tools", ())) or _executor(invocation) is not None


async def judge_calls(binding: AdkBinding, context: Context, reply: LlmResponse) -> LlmResponse:
    """Code executors and delegation to task agents have no tool hook, so their calls are judged in the reply.

    A refusal ends the turn with its reason, as there is no way to hand it to the model.
    """
    invocation = invocation_of(context)
    if reply.content is None or reply.partial or isinstance(reply, Substitute) or not may_start_calls(invocation):
        return reply

    async def admit(name: str, args: Any, schema: ToolSchema | None) -> tuple[ToolCall, LlmResponse | None]:
        if not binding.sees_events and binding.enforces("after_tool", name):
            raise GuardrailsError(f"callbacks cannot see the result of `{name}`, which has rules; use `GuardPlugin`")
        call = ToolCall(binding, await binding.caller_of(invocation, context), name, args, schema=schema)
        decision = await call.admit()
        ending = decision.reason if call.is_refusal else call.response
        return call, None if ending is None else substitute(binding, invocation, ending)

    content = reply.content.model_copy(deep=True)
    tools = {tool.name: tool for tool in getattr(invocation.agent, "tools", ()) if type(tool) is TaskAgentTool}
    for request in (part.function_call for part in parts_of(content)):
        if request and request.name and request.name in tools:
            call, ending = await admit(request.name, request.args or {}, schema_of(tools[request.name]))
            if ending:
                return ending
            request.args = call.judged_args
    if (executor := _executor(invocation)) is not None:
        signed_only = rewriting_planner(invocation) is not None
        rest, thoughts = split_thoughts(content.model_copy(deep=True), signed_only=signed_only)
        if code := CodeExecutionUtils.extract_code_and_truncate_content(rest, executor.code_block_delimiters):
            call, ending = await admit(_CODE_TOOL.name, {"code": code}, _CODE_TOOL)
            if ending:
                return ending
            binding.run(invocation).code[agent_name(invocation)] = call
            judged = CodeExecutionUtils.build_executable_code_part(call.judged_args["code"])
            content.parts = [*thoughts, *parts_of(rest)[:-1], judged]
    return reply.model_copy(update={"content": content})
