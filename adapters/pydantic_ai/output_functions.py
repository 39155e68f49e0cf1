"""An output function acts on the model's arguments as a tool does, but no tool hook sees it."""

from typing import Any

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.exceptions import ContentFilterError

from guardrails.host import TOOL_HOOKS, ModelCall, ToolCall, as_context, as_json, as_text

from .binding import PydanticBinding


async def run_output_function(binding: PydanticBinding, ctx: RunContext[Any], about: Any, output: Any, run: Any) -> Any:
    """It is judged as a call to a tool with the function's name, and its result as the answer."""
    name = about.function_name or "output"
    if ctx.partial_output:
        if binding.holds_output or any(binding.enforces(hook, name) for hook in TOOL_HOOKS):
            raise ModelRetry("the output has not been judged yet")  # a stream skips a partial output that fails
        return await run(output)
    # A function with one parameter is given its bare value.
    fields = as_context(output)
    declared = list(about.object_def.json_schema.get("properties", ())) if about.object_def else []
    if fields is None or (len(declared) == 1 and isinstance(output, dict) and list(fields) != declared):
        fields = {declared[0] if len(declared) == 1 else "output": output}
    call = ToolCall(binding, await binding.caller_of(ctx), name, fields, ctx.tool_call_id)
    await call.admit()
    if call.changed_args or call.has_new_args:  # the function would get values that its validators have not seen
        call.refuse("the arguments of an output function cannot be rewritten")
    if call.response is not None:
        raise ModelRetry(as_text(call.response))
    try:
        with binding.inside_tool(call.caller):
            result = await run(output)
    except Exception as error:
        if (await call.failed(error)).response is None:
            raise
        raise ModelRetry(as_text(call.response)) from None
    result = (await call.after(result)).result
    if call.response is not None:
        raise ContentFilterError(as_text(call.response))
    data = as_json(result) if binding.has_rules("after_agent") else result
    answer, is_substitute = await ModelCall(binding, call.caller).after_agent_value(data)
    if is_substitute and not isinstance(result, str):
        raise ContentFilterError(as_text(answer))
    return result if answer is data else answer
