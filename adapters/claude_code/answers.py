"""From a hook event to the answer, by way of the guard. No answer ever grants a permission."""

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any

from guardrails import Decision, Effect, Guard, ToolSchema
from guardrails.host import (
    NOBODY_TO_ASK,
    GuardBinding,
    McpResult,
    ModelCall,
    ToolCall,
    ToolError,
    as_text,
    printable,
    run_sync,
    text_block,
)

from . import outputs
from .events import Json, check_fields
from .outputs import specific

APPROVER = "claude code prompt"
# In the others, such as `auto` and `bypassPermissions`, the host may let a hook's `ask` through unasked.
_MODES_THAT_ASK = ("default", "acceptEdits", "plan")


def answer(guard: Guard, event: Json, context: Json, project: str | None = None) -> Json:
    """`project` is the folder in which the host was started, if that is known."""
    check_fields(event)
    agent = {"agent": event["agent_type"]} if event.get("agent_type") else {}
    cwd = event.get("cwd") or os.getcwd()
    return run_sync(_answer(GuardBinding(guard, context | agent | {"cwd": cwd}, is_async=False), event, project or cwd))


async def _answer(binding: GuardBinding, event: Json, workspace: str) -> Json:
    name, caller = (
        event["hook_event_name"],
        await binding.caller({"workspace": workspace}, session=event.get("session_id")),
    )
    if name == "UserPromptSubmit":
        return _on_prompt(event, await ModelCall(binding, caller).before_agent(event["prompt"]))
    call_id = event.get("tool_use_id") or _id_from_input(event)
    call = ToolCall(binding, caller, event["tool_name"], event["tool_input"], call_id)
    if name == "PreToolUse":
        # A rule for `bash` would never match `Bash`. An MCP server's tools are unknown, and two may be that alike.
        if not outputs.is_mcp(event) and binding.misspells(call.name):
            binding.register_tools([ToolSchema(call.name, {"type": "object"})])
        return await _before(event, call)
    # The tool has run, or tried to, so any question about it was answered with a yes.
    if binding.may_ask(call.name) and (question := await call.question_id()):
        await call.answer(question, True, by=APPROVER, has_run=True)
        call.judged_args = call.args
    return await (_after(event, call) if name == "PostToolUse" else _on_error(event, call))


def _id_from_input(event: Json) -> str:
    """For an event with no id, so that its result still finds its question. Short, so that it gives no secret away."""
    return hashlib.sha256(json.dumps(event["tool_input"], sort_keys=True).encode()).hexdigest()[:6]


def _on_prompt(event: Json, decision: Decision) -> Json:
    if decision.response is not None:
        reason = as_text(decision.response)
    elif decision.changed:
        reason = f"{decision.reason}. A hook cannot change a prompt, so send this in its place:\n\n{decision.text}"
    else:
        return {}
    return {"decision": "block", "reason": reason} | specific(event, suppressOriginalPrompt=True)


async def _before(event: Json, call: ToolCall) -> Json:
    decision = await call.before()
    if decision.effect is Effect.ASK and (mode := event.get("permission_mode") or "default") not in _MODES_THAT_ASK:
        decision = await call.decline(decision.id, f"{NOBODY_TO_ASK} in permission mode `{mode}`")
    if decision.response is not None and decision.effect is not Effect.ASK:
        return specific(event, permissionDecision="deny", permissionDecisionReason=as_text(decision.response))
    fields: Json = {"updatedInput": decision.args} if decision.changed else {}
    if decision.effect is Effect.ASK:
        fields |= {"permissionDecision": "ask", "permissionDecisionReason": printable(decision.reason)}
    elif call.notice:
        fields["additionalContext"] = call.notice
    return specific(event, **fields) if fields else {}


async def _after(event: Json, call: ToolCall) -> Json:
    value, enclose = _opened(event)
    decision = await call.after(value)
    if decision.response is None and not decision.changed:
        return {}
    in_place = outputs.rewritten(event, enclose(decision.result)) if decision.response is None else None
    return in_place or outputs.replaced(event, as_text(decision.result))


def _opened(event: Json) -> tuple[Any, Callable[[Any], Any]]:
    """The tool's own value, and how to make an output of a changed one."""
    output = event["tool_response"]
    if not outputs.is_mcp(event):
        return output, lambda value: value
    if isinstance(output, str):
        return McpResult({"content": [text_block(output)]}).value, as_text
    whole = output if isinstance(output, dict) else {"content": output}
    blocks = whole.get("content")
    if not (isinstance(blocks, list) and all(isinstance(block, dict) and "type" in block for block in blocks)):
        return output, lambda value: [text_block(value)]
    result = McpResult(whole)
    return result.value, lambda value: result.holding(value)["content"]


async def _on_error(event: Json, call: ToolCall) -> Json:
    decision = await call.failed(ToolError(event["error"]))
    if decision.response is None:
        return {}
    told = specific(event, additionalContext=as_text(decision.response))
    if decision.effect is not Effect.DENY:
        return told
    rules = ", ".join(decision.rules) or "the guard"  # the reason may be the whole error, masked
    return told | outputs.stop(f"a hook cannot replace a tool's error, and this one was denied by {rules}")
