"""The tool calls of one reply."""

import asyncio
from collections.abc import Collection
from copy import deepcopy
from typing import Any

from guardrails import Decision, Effect, ToolSchema
from guardrails.host import HOOKS, ToolCall, as_text, strongest, unknown_tool_schema

from .callbacks import ToolContext
from .events import ToolCalled, ToolReturned
from .models import FunctionCall, Message
from .run import AgentRun
from .steps import ToolStep
from .tools import Tool, as_data

_UNFINISHED = as_text(HOOKS["on_tool_error"].refusal("the call failed or was interrupted; it may have had an effect"))


async def call_tools(run: AgentRun, calls: list[FunctionCall], offered: Collection[str]) -> None:
    """Run them together. If one raises, the others finish first, and the conversation keeps a result for each."""
    first = len(run.messages)
    run.messages += [Message("tool", _UNFINISHED, call_id=call.id) for call in calls]

    async def take(position: int, call: FunctionCall) -> None:
        turn = _ToolTurn(run, call, run.agent.tools.get(call.name) if call.name in offered else None)
        result = await turn.take()
        run.messages[position] = Message("tool", as_text(result), call_id=call.id)
        run.emit(ToolReturned(call.name, result, call.id, turn.effect))

    for call in calls:
        run.emit(ToolCalled(call.name, deepcopy(call.args), call.id))
    for outcome in await asyncio.gather(*(take(*each) for each in enumerate(calls, first)), return_exceptions=True):
        if outcome is not None:
            raise outcome


class _ToolTurn:
    """The guard is the last to see the arguments and the first to see the result, and again if that is changed."""

    def __init__(self, run: AgentRun, call: FunctionCall, tool: Tool | None) -> None:
        self._run = run
        self._call = call
        self._tool = tool
        self._context = ToolContext(**vars(run.callback_context()), function_call_id=call.id)
        self._step = ToolStep(
            run.call_step, call.name, deepcopy(call.args) if isinstance(call.args, dict) else {}, call.id
        )
        self._admitted: ToolCall | None = None
        self._is_substitute = False
        self.effect = Effect.ALLOW

    async def take(self) -> Any:
        """What the model is shown."""
        run, step, name = self._run, self._step, self._call.name
        await run.notify("on_step_start", step)
        step.result = await self._result()
        shown = as_data(step.result, name)
        if not self._is_substitute:
            replacement = await self._callback("after_tool", step.result)
            step.result = step.result if replacement is None else replacement
        await run.notify("on_step_end", step)
        may_have_changed = run.callbacks.has("after_tool") or run.step_callbacks["on_step_end"]
        if may_have_changed and not self._is_substitute and as_text(as_data(step.result, name)) != as_text(shown):
            shown = as_data(self._passed(await self._guarded(step.args).after_part(step.result)), name)
        return self._admitted.with_notice(shown) if self._admitted else shown

    async def _result(self) -> Any:
        run, step, tool = self._run, self._step, self._tool
        if tool is None or not isinstance(self._call.args, dict):
            # The guard refuses these as it does any arguments that do not fit, so that they are logged and counted.
            schema = tool.schema if tool else unknown_tool_schema(self._call.name)
            return self._substitute(await self._guarded(self._call.args, schema).before())
        if (given := await self._callback("before_tool")) is not None:
            return await self._judged(given)
        guarded = self._guarded(step.args, tool.schema)
        before = await guarded.admit()
        if before.response is not None or not guarded.fits_schema:
            return self._substitute(before)
        self.effect, self._admitted, step.args = before.effect, guarded, before.args
        try:
            with run.binding.inside_tool(run.caller):
                result = await tool.run(before.args, self._context, run.binding.guard)
        except Exception as error:
            recovery = await guarded.failed(error)
            if recovery.response is not None:
                return self._substitute(recovery)
            if (result := await self._callback("on_tool_error", error)) is None:
                raise
        return await self._judged(result)

    async def _judged(self, result: Any) -> Any:
        return self._passed(await self._guarded(self._step.args).after(result))

    def _passed(self, decision: Decision) -> Any:
        if decision.response is not None:
            return self._substitute(decision)
        self.effect = strongest(self.effect, decision.effect)
        return decision.result

    def _substitute(self, decision: Decision) -> Any:
        self.effect, self._is_substitute = strongest(self.effect, decision.effect), True
        # In shadow mode the guard leaves arguments that do not fit to the host, and this host refuses them.
        return decision.shadow.response if decision.response is None and decision.shadow else decision.response

    def _guarded(self, args: Any, schema: ToolSchema | None = None) -> ToolCall:
        return ToolCall(self._run.binding, self._run.caller, self._call.name, args, self._call.id, schema)

    async def _callback(self, hook: str, *more: Any) -> Any:
        return await self._run.callbacks.first_answer(hook, self._tool, self._step.args, self._context, *more)
