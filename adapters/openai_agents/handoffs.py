"""A handoff is a tool call to the model, but the SDK calls no tool hook for it."""

import copy
from collections.abc import Callable
from typing import Any

from agents import Handoff, RunContextWrapper

from guardrails.host import GuardBinding, ToolCall, as_json, as_text, cached_schema, maybe_await

from .binding import RUN
from .items import arguments


class _RefusedError(Exception):
    """Carries the refusal to the handoff's failure function, whose text the model gets."""


class GuardedHandoff:
    def __init__(self, binding: GuardBinding, original: Handoff[Any, Any], guard_target: Callable[[Any], Any]) -> None:
        self._binding, self._original, self._guard_target = binding, original, guard_target
        self.schema = cached_schema(original.tool_name, original.input_json_schema)
        self.guarded = copy.copy(original)
        self.guarded.on_invoke_handoff, self.guarded.failure_error_function = self, self._failed

    async def __call__(self, context: RunContextWrapper[Any], text: str) -> Any:
        run, binding = RUN.get(), self._binding
        call = ToolCall(binding, await run.caller(binding), self.schema.name, arguments(text), schema=self.schema)
        if not run.under(binding).refuses(call):
            await call.admit()  # the SDK cannot pause at a handoff
        if call.response is not None:
            raise _RefusedError(as_text(call.response))
        text = as_text(as_json(call.judged_args)) if call.notice or call.has_new_args else text
        return self._guard_target(await self._original.on_invoke_handoff(context, text))

    async def _failed(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        if isinstance(error, _RefusedError):
            return str(error)
        if self._original.failure_error_function is None:
            raise error
        return await maybe_await(self._original.failure_error_function(context, error))
