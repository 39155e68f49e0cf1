"""`before_model`: what is about to be sent."""

from typing import Any

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from guardrails.errors import GuardrailsError

from .contents import Transcript, text_of
from .replies import substitute
from .runs import Post

_DECLARED = "function_declarations"
_USER_CONTEXT = "{{USER_CONTEXT}}"


def keep_placeholder(invocation: InvocationContext) -> None:
    """ADK would fill the placeholder of `pack:user-context` from state, or raise. This is never stored."""
    instruction = getattr(invocation.agent, "instruction", None)
    if isinstance(instruction, str) and _USER_CONTEXT in instruction:
        invocation.session.state[_USER_CONTEXT.strip("{}")] = _USER_CONTEXT


async def judge_request(post: Post, context: Context, request: LlmRequest) -> LlmResponse | None:
    invocation, config = context._invocation_context, request.config
    transcript = Transcript(request.contents)
    offered = [name for tool in config.tools or () for name in _names(tool)]
    caller = await post.caller(invocation, context)
    system = _system_text(config.system_instruction)
    decision = await post.guard.aio.before_model(transcript.messages, system, offered, request.model, **caller)
    if decision.response is not None:
        return substitute(post, invocation, decision.response)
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
