"""Who is calling, and the arguments of Pydantic AI's tools as rules see them."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool

from guardrails import Guard, ToolSchema
from guardrails.host import (
    Approver,
    Caller,
    ContextOption,
    GuardBinding,
    ToolCall,
    as_context,
    cached_schema,
    dependency_context,
)

from ._compat import function_schema


class PydanticBinding(GuardBinding):
    def __init__(self, guard: Guard, context: ContextOption, approver: Approver | None) -> None:
        super().__init__(guard, context, approver)
        self._declared: dict[str, Any] = {}
        self._schemas: dict[str, ToolSchema] = {}

    async def caller_of(self, ctx: RunContext[Any]) -> Caller:
        context = dependency_context(self, ctx.deps, ctx.user_id, ctx.agent.name if ctx.agent else None)
        return await self.caller(context, ctx, conversation=ctx.conversation_id or ctx.run_id)

    def register(self, tools: Mapping[str, ToolsetTool[Any]]) -> None:
        """Tools are listed anew at every step, and are checked against the rules when one is new."""
        declared = {name: tool.tool_def.parameters_json_schema for name, tool in tools.items()}
        if any(self._declared.get(name) != parameters for name, parameters in declared.items()):
            self._declared |= declared
            schemas = {name: ToolSchema(name, _parameters(tool)) for name, tool in tools.items()}
            self._schemas |= schemas
            self.register_tools(schemas.values())

    async def tool_call(
        self, ctx: RunContext[Any], name: str, call_id: str | None, tool: ToolsetTool[Any], validated: dict[str, Any]
    ) -> ToolCall:
        """`validated` are the arguments that Pydantic AI would run the tool with."""
        function, args = function_schema(tool), validated
        if function is None or not (function.parameter_fields or function.single_arg_name):
            schema = cached_schema(name, tool.tool_def.parameters_json_schema)  # Pydantic AI converts nothing here
        else:
            if function.single_arg_name is not None:  # the model is shown the fields of this one parameter
                args = as_context(validated[function.single_arg_name]) or {}

            def convert(given: dict[str, Any]) -> dict[str, Any]:
                if given is args:
                    return given
                valid = function.validator.validate_python(given, context=ctx.validation_context, by_name=True)
                return valid if function.single_arg_name is None else as_context(valid[function.single_arg_name]) or {}

            is_known = self._declared.get(name) == tool.tool_def.parameters_json_schema
            declared = self._schemas[name] if is_known else ToolSchema(name, _parameters(tool))
            schema = ToolSchema(name, declared.parameters, convert)
            schema.null_defaults = declared.null_defaults  # costly to work out for each call
        return ToolCall(self, await self.caller_of(ctx), name, args, call_id, schema)


def tool_arguments(call: ToolCall, ctx: RunContext[Any], tool: ToolsetTool[Any], validated: dict[str, Any]) -> Any:
    """The judged arguments, in the form in which the tool takes them."""
    function = function_schema(tool)
    if function is None or function.single_arg_name is None:
        return call.judged_args
    if call.notice is None:
        return validated
    return function.validator.validate_python(call.judged_args, context=ctx.validation_context, by_name=True)


def _parameters(tool: ToolsetTool[Any]) -> dict[str, Any]:
    """Under the function's own names, where the model is shown aliases."""
    parameters, function = tool.tool_def.parameters_json_schema, function_schema(tool)
    if function is None or not (names := function.parameter_names):
        return parameters
    properties = {names.get(key, key): value for key, value in parameters.get("properties", {}).items()}
    return parameters | {
        "properties": properties,
        "required": [names.get(key, key) for key in parameters.get("required", ())],
    }
