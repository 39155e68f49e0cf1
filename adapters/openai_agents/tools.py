"""A function tool's calls: judged, paused for a question, resumed and run."""

import copy
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from agents import FunctionTool, RunContextWrapper, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from guardrails import Effect, ToolSchema
from guardrails.host import (
    GuardBinding,
    Item,
    ModelCall,
    ToolCall,
    admit_or_pause,
    as_json,
    as_text,
    cached_schema,
    from_text,
    model_converter,
    model_parameters,
    reject,
    undecorated,
)

from . import _compat
from .binding import RUN, Run
from .items import arguments


class _Failure(NamedTuple):
    """An error that the SDK would turn into text which looks like a result."""

    error: Exception


class GuardedTool:
    """`guarded` is the copy of the tool that the agent gets."""

    def __init__(self, binding: GuardBinding, tool: FunctionTool) -> None:
        self._binding, self._original = binding, tool
        self._inner = _compat.with_error_handler(tool, lambda _, error: _Failure(error))
        self._function = function = _compat.ToolFunction.of(self._inner)
        if function is None:
            self.schema = cached_schema(tool.name, tool.params_json_schema)
        else:
            model = function.arguments_model
            self.schema = ToolSchema(tool.name, model_parameters(model), model_converter(model), tool.description)
            function.replace(undecorated(function.function, binding.guard))
        self.guarded = copy.copy(tool)
        self.guarded.on_invoke_tool = self.invoke
        self._hooks: object = None
        self.update()

    @staticmethod
    def of(tool: Any, binding: GuardBinding) -> "GuardedTool | None":
        wrapper = getattr(getattr(tool, "on_invoke_tool", None), "__self__", None)
        if not isinstance(wrapper, GuardedTool) or wrapper._binding.guard is not binding.guard:
            return None
        wrapper.update()
        return wrapper

    def update(self) -> None:
        """Follows reloads. If `needs_approval` is a function, the SDK pauses on malformed JSON, so avoid one."""
        hooks, own = self._binding.hooks, self._original.needs_approval
        is_reloaded, self._hooks = hooks is not self._hooks, hooks
        if is_reloaded and (own is not False or self._binding.may_ask(self.schema.name)):
            self.guarded.needs_approval = self.needs_approval

    async def call(self, run: Run, args: Any, call_id: str | None) -> ToolCall:
        call = ToolCall(self._binding, await run.caller(self._binding), self.schema.name, args, call_id, self.schema)
        if run.is_resumed and _compat.is_agent_tool(self._original):
            await call.restore(_pause_key(call))
        run.under(self._binding).refuses(call)
        return call

    async def needs_approval(self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        run = RUN.get()
        call = run.calls.get((self._binding, call_id))
        if call is None:
            call = await self.call(run, args, call_id)
            if not call.is_decided and not await self._asks_first(call, context):
                await admit_or_pause(call, can_pause=True)
        if call.is_decided:
            run.calls[self._binding, call_id] = call
        else:
            _compat.keep_conversation(run.context, run.conversation)
        return not call.is_decided

    async def _asks_first(self, call: ToolCall, context: RunContextWrapper[Any]) -> bool:
        """The tool's own question comes before the guard's, unless the call would be denied anyway."""
        return (
            self._original.needs_approval is not False
            and await _compat.needs_own_approval(self._original, context, json.dumps(call.args), str(call.call_id))
            and (await call.preview()).effect is not Effect.DENY
        )

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        run = RUN.get()
        call = run.calls.pop((self._binding, context.tool_call_id), None)
        call = call or await self.call(run, arguments(text), context.tool_call_id)
        if not call.is_decided:
            await admit_or_pause(call, can_pause=False)
        result = None if call.response is not None else await self._execute(run, call, context, text)
        if call.response is not None or call.notice is not None:
            _compat.skip_output_schema(context)
            parts = result if type(result) is list else [result]
            if call.response is None and any(map(_is_content, parts)):
                result = [*parts, ToolOutputText(text=str(call.notice))]
            else:
                result = as_text(as_json(call.with_notice(result) if call.response is None else call.response))
        if self._binding.has_rules("after_tool", call.name):  # the run may pause before its next request
            made = Item("call", context.tool_arguments, call.name, call.call_id)
            live = [made, made._replace(role="tool", value=str(result))]
            run.under(self._binding).remember(ModelCall(self._binding, call.caller), live)
        return result

    async def _execute(self, run: Run, call: ToolCall, context: ToolContext[Any], text: str) -> Any:
        if not call.fits_schema:
            pass  # a shadow policy let them through, and the SDK reports the error
        elif self._function is not None:
            self._function.pass_arguments(context, text, call.judged_args)
        elif call.judged_args != call.args:
            text = as_text(as_json(call.judged_args))
        try:
            with self._binding.inside_tool(call.caller):
                result = await self._inner.on_invoke_tool(context, text)
        except Exception as error:
            if (await call.failed(error)).response is None:
                raise
            return None
        if isinstance(result, _Failure):
            if (await call.failed(result.error)).response is not None:
                return None
            if (message := await _compat.error_message(self._original, context, result.error)) is None:
                raise result.error
            return as_text((await call.after_part(message)).result)
        if _compat.is_agent_tool(self._original) and _compat.has_paused_agent(context):
            await call.save(_pause_key(call))  # the SDK invokes the tool again on resuming
            _compat.keep_conversation(run.context, run.conversation)
            return result
        if not self._binding.has_rules("after_tool", call.name):
            return result
        # An MCP tool's value comes as JSON in one block of text.
        is_block = type(result) is dict and result.keys() == {"type", "text"} and result["type"] == "text"
        decision = await call.after(from_text(result["text"]) if is_block else result)
        if not decision.changed:
            return result
        _compat.skip_output_schema(context)
        return as_text(decision.result) if is_block or self._original.output_json_schema else decision.result


async def pass_on_answers(binding: GuardBinding, run: Run, agent: Any, tools: Sequence[Any]) -> None:
    """The SDK acts on an answer without calling the tool, so the guard gets each one first."""
    context, by_name = run.context, {tool.qualified_name: tool for tool in tools if isinstance(tool, FunctionTool)}
    pending, run.pending = [item for item in run.pending if item.agent is agent], []
    answers = [
        context.get_approval_status(item.name or "", item.call_id or "", existing_pending=item) for item in pending
    ]
    for item, is_approved in zip(pending, answers, strict=True):
        tool = GuardedTool.of(by_name.get(item.qualified_name or ""), binding)
        if tool is None:
            continue
        call = await tool.call(run, arguments(item.arguments), item.call_id)
        if is_approved is None and await call.question_id() is None:
            continue  # the tool's own question is still open
        if is_approved is False:
            note = context.get_rejection_message(call.name, item.call_id or "", existing_pending=item)
            if await reject(call, note=note):
                context.reject_tool(item, rejection_message=as_text(call.response))
            continue
        if not call.is_decided:
            await admit_or_pause(call, can_pause=True, is_resumed=True, answer=is_approved)
        run.calls[binding, item.call_id] = call
        if binding.may_ask(call.name):
            _compat.forget_approval(context, item)
        if call.is_decided:  # the SDK then invokes the tool, which gives the result or the refusal
            context.approve_tool(item)


def _pause_key(call: ToolCall) -> tuple[Any, ...]:
    return "openai-agents", call.caller.session, call.name, call.call_id, json.dumps(call.args)


def _is_content(value: Any) -> bool:
    is_block = type(value) is dict and value.get("type") in ("text", "image", "file")
    return is_block or isinstance(value, ToolOutputText | ToolOutputImage | ToolOutputFileContent)
