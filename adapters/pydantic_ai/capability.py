"""`GuardCapability`: the guard as a capability of a Pydantic AI agent."""

import copy
from typing import Any

from pydantic import ValidationError
from pydantic_ai import DeferredToolRequests, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset

from guardrails import Guard, GuardrailsError, ToolSchema
from guardrails.host import (
    AgentRun,
    Approver,
    ContextOption,
    ModelCall,
    ToolCall,
    as_json,
    as_text,
    cached_schema,
    current_scope,
)

from . import _compat, self_test
from .binding import PydanticBinding
from .model import GuardedModel, judge_request
from .output_functions import run_output_function
from .parts import described
from .tools import GuardedToolset, pass_on_rejections


class GuardCapability(AbstractCapability[Any]):
    """Guards an agent at all eight hooks, and the agents that its tools run.

    `context` is a map, or a function of the `RunContext`. With no `approver`, an `ask` defers the call.
    """

    _call: ModelCall | None = None

    def __init__(self, guard: Guard, context: ContextOption = None, approver: Approver | None = None) -> None:
        self._binding, self._run = PydanticBinding(guard, context, approver), AgentRun()
        _compat.install(_inherited)
        _compat.CHECK.run_once(lambda trial: self_test.run(trial, GuardCapability))

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # an agent spec cannot hold a guard

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        own = copy.copy(self)
        own._run = AgentRun()
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GuardedToolset(toolset, self._binding, self._run)

    def get_wrapper_model(self, model: Model) -> Model | None:
        if self._binding.hooks.isdisjoint(("after_model", "after_agent", "on_model_error")):
            return None
        if self._call is None:
            raise GuardrailsError("the guard cannot judge a model request that is sent from outside the agent's run")
        return GuardedModel(model, self._run, self._call)

    async def before_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        self._run.judged_calls |= await pass_on_rejections(self._binding, ctx, ctx.messages)
        self._call = ModelCall(self._binding, await self._binding.caller_of(ctx), request_context.model.model_name)
        if self._run.reads_requests(self._call):
            await judge_request(self._run, self._call, request_context)
        return request_context

    async def after_run(self, ctx: RunContext[Any], *, result: Any) -> Any:
        if isinstance(result.output, DeferredToolRequests):  # no request follows the calls of its last turn
            await pass_on_rejections(self._binding, ctx, result.all_messages())
            if self._call is not None:
                last_turn = [
                    described(message, part) for message in result.new_messages()[-2:] for part in message.parts
                ]
                self._run.remember(self._call, last_turn)
        return result

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, error: Any
    ) -> Any:
        """Arguments that do not fit are a logged denial, as in every host."""
        if isinstance(error, ValidationError):

            def convert(_: Any) -> Any:
                raise error

            schema = ToolSchema(call.tool_name, tool_def.parameters_json_schema, convert)
            judged = await self._admit(ctx, schema, call.args_as_dict(), call.tool_call_id)
            await judged.withdraw("its arguments do not fit")  # only a shadow policy lets them through
        raise error

    async def after_tool_validate(self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any) -> Any:
        """The application runs an external tool, so this is the last hook that sees its call."""
        if tool_def.kind != "external":
            return args
        schema = cached_schema(call.tool_name, tool_def.parameters_json_schema)
        judged = await self._admit(ctx, schema, args, call.tool_call_id)
        self._run.judged_calls.discard(call.tool_call_id)
        call.args = as_json(judged.judged_args)  # the application is given this part
        return judged.judged_args

    async def _admit(self, ctx: RunContext[Any], schema: ToolSchema, args: Any, call_id: str) -> ToolCall:
        call = ToolCall(self._binding, await self._binding.caller_of(ctx), schema.name, args, call_id, schema)
        if not self._run.refuses(call):
            await call.admit()
        if call.response is not None:
            raise ToolFailed(as_text(call.response))
        return call

    async def wrap_output_process(self, ctx: RunContext[Any], *, output_context: Any, output: Any, handler: Any) -> Any:
        if not output_context.has_function:
            return await handler(output)
        return await run_output_function(self._binding, ctx, output_context, output, handler)


def _inherited(agent: Any, given: list[Any]) -> list[GuardCapability]:
    """For an agent that starts inside a guarded tool, and has no guard of its own."""
    binding = current_scope().binding
    if not isinstance(binding, PydanticBinding):
        return []
    leaves: list[Any] = []
    for capability in (agent.root_capability, *given):
        if isinstance(capability, AbstractCapability):
            capability.apply(leaves.append)
    if any(isinstance(leaf, GuardCapability) for leaf in leaves):
        return []
    inherited = object.__new__(GuardCapability)
    inherited._binding, inherited._run = binding, AgentRun()
    return [inherited]
