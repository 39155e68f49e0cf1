"""Tool calls: judged, paused for a question, resumed and run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDenied, ToolFailed
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturn, ToolReturnPart
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from guardrails.host import AgentRun, Item, ToolCall, admit_or_pause, as_json, as_text, reject, undecorated

from . import _compat
from .binding import PydanticBinding, tool_arguments
from .parts import text_of, with_text


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    """It is inside every capability's hooks, so it sees the arguments that run, and every error."""

    binding: PydanticBinding
    run: AgentRun

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        self.binding.register(tools)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = await self.binding.tool_call(ctx, name, ctx.tool_call_id, tool, tool_args)
        if not self.run.refuses(call) and not await _restored(call, ctx):
            answer = {"approved": True} | ({"by": by} if (by := _compat.answered_by(ctx)) else {})
            can_pause = self.binding.asks and _compat.can_pause(ctx)
            if ask := await admit_or_pause(call, can_pause, ctx.tool_call_approved, answer):
                raise ApprovalRequired({"question": ask.id, "reason": ask.reason, "args": as_json(ask.args)})
        if call.response is not None:
            return call.response
        function = _compat.function_schema(tool)
        if function and (bare := undecorated(function.function, self.binding.guard)) is not function.function:
            tool = _compat.with_function(tool, function, bare)
        args = tool_arguments(call, ctx, tool, tool_args)
        return await self._execute(call, lambda: self.wrapped.call_tool(name, args, ctx, tool))

    async def _execute(self, call: ToolCall, execute: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self.binding.inside_tool(call.caller):
                result = await execute()
        except ApprovalRequired:  # the tool's own question: it is called again after a yes
            await call.save(_pause_key(call))
            raise
        except CallDeferred:
            self.run.judged_calls.discard(call.call_id)
            raise
        except SkipToolExecution as skip:
            result = skip.result
        except Exception as error:
            if (await call.failed(error)).response is not None:
                return call.response
            if isinstance(error, ModelRetry | ToolFailed):  # the model is shown its text
                if (decision := await call.after_part(error.message)).result != error.message:
                    kind = ModelRetry if isinstance(error, ModelRetry) else ToolFailed
                    raise kind(as_text(decision.result)) from None
            else:  # another capability may turn it into a result
                self.run.judged_calls.discard(call.call_id)
            raise
        value = result.return_value if isinstance(result, ToolReturn) else result
        if self.binding.has_rules("after_tool", call.name):
            value = (await call.after(value)).result
        if not isinstance(result, ToolReturn) or call.response is not None:
            return call.with_notice(value)
        content = result.content
        if content is not None:
            decision = await call.after_part(text_of(content))
            content = with_text(content, as_text(decision.result)) if decision.response is None else None
            self.run.add_judged(Item("user", text_of(content or "")))
        return replace(result, return_value=call.with_notice(value), content=content)


async def _restored(call: ToolCall, ctx: RunContext[Any]) -> bool:
    if ctx.tool_call_approved:
        await call.restore(_pause_key(call))
    return call.is_decided


def _pause_key(call: ToolCall) -> tuple[Any, ...]:
    return "pydantic-ai", call.caller.session, call.name, call.call_id, as_text(as_json(call.args))


async def pass_on_rejections(
    binding: PydanticBinding, ctx: RunContext[Any], messages: Sequence[ModelMessage]
) -> set[str]:
    """Pydantic AI enforces a no without calling any tool hook. It is logged here, and given the guard's refusal."""
    denied: dict[str, ToolReturnPart] = {}
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            break
        for part in message.parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied" and isinstance(part.content, str):
                denied[part.tool_call_id] = part
    else:
        return set()
    tools = (denied and ctx.tool_manager and ctx.tool_manager.tools) or {}
    for made in message.tool_calls if denied else ():
        if made.tool_call_id in denied and (tool := tools.get(made.tool_name)):
            try:
                args = tool.args_validator.validate_json(made.args_as_json_str(), context=ctx.validation_context)
            except ValidationError:
                continue
            call = await binding.tool_call(ctx, made.tool_name, made.tool_call_id, tool, args)
            result = denied[made.tool_call_id]
            note = None if result.content == ToolDenied().message else str(result.content)
            if await reject(call, result.answered_by, note):
                result.content = call.response
    return set(denied)
