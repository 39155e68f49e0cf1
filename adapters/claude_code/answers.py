"""From a hook event to the answer, by way of the guard. No answer ever grants a permission."""

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any

from guardrails.engine.flow import NOBODY_TO_ASK, ToolCall, rewrite_notice
from guardrails.engine.guard import Guard
from guardrails.engine.tools.schemas import ToolSchema
from guardrails.events import Decision, Effect
from guardrails.policy.lint.tool_names import misspelt_tools
from guardrails.policy.rules import Rule
from guardrails.terminal import printable

from ..mcp.results import ToolError, ToolResult, text_block
from ..translation import as_text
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
    context = {"workspace": project or cwd} | context | agent | {"cwd": cwd}
    name, session = event["hook_event_name"], event.get("session_id")
    if name == "UserPromptSubmit":
        return _on_prompt(event, guard.before_agent(event["prompt"], session=session, context=context))
    call_id = event.get("tool_use_id") or _id_from_input(event)
    call = ToolCall(guard, event["tool_name"], event["tool_input"], session=session, context=context, call_id=call_id)
    if name == "PreToolUse":
        _catch_misspelling(guard, event)
        return _before(event, call)
    # The tool has run, or tried to, so any question about it was answered with a yes.
    if _may_ask(guard, call.name) and (question := guard.question_id(call.name, session=session, call_id=call_id)):
        call.answer(question, True, by=APPROVER, has_run=True)
    return _after(event, call) if name == "PostToolUse" else _on_error(event, call)


def _id_from_input(event: Json) -> str:
    """For an event with no id, so that its result still finds its question. Short, so that it gives no secret away."""
    return hashlib.sha256(json.dumps(event["tool_input"], sort_keys=True).encode()).hexdigest()[:6]


def _catch_misspelling(guard: Guard, event: Json) -> None:
    """A rule for `bash` would never meet `Bash`. An MCP server's tools are unknown, and two may well be that alike."""
    name, policies = event["tool_name"], guard.index.policies
    triggers = () if outputs.is_mcp(event) else (*policies.rules, *policies.sources)
    if any(any(misspelt_tools(trigger, {name: {}})) for trigger in triggers):  # cheaper than meeting every tool
        guard.meet_tools([ToolSchema(name, {"type": "object"})])


def _may_ask(guard: Guard, tool: str) -> bool:
    rules = (rule for rule in guard.index.triggers("before_tool", tool) if isinstance(rule, Rule))
    return guard.index.policies.default() is Effect.ASK or any(rule.effect is Effect.ASK for rule in rules)


def _on_prompt(event: Json, decision: Decision) -> Json:
    if decision.response is not None:
        reason = as_text(decision.response)
    elif decision.changed:
        reason = f"{decision.reason}. A hook cannot change a prompt, so send this in its place:\n\n{decision.text}"
    else:
        return {}
    return {"decision": "block", "reason": reason} | specific(event, suppressOriginalPrompt=True)


def _before(event: Json, call: ToolCall[Decision]) -> Json:
    decision = call.before()
    if decision.effect is Effect.ASK and (mode := event.get("permission_mode") or "default") not in _MODES_THAT_ASK:
        decision = call.answer(decision.id, False, why_not=f"{NOBODY_TO_ASK} in permission mode `{mode}`")
    if decision.response is not None and decision.effect is not Effect.ASK:
        return specific(event, permissionDecision="deny", permissionDecisionReason=as_text(decision.response))
    fields: Json = {"updatedInput": decision.args} if decision.changed else {}
    if decision.effect is Effect.ASK:
        fields |= {"permissionDecision": "ask", "permissionDecisionReason": printable(decision.reason)}
    elif notice := rewrite_notice(decision):
        fields["additionalContext"] = notice
    return specific(event, **fields) if fields else {}


def _after(event: Json, call: ToolCall[Decision]) -> Json:
    value, enclose = _opened(event)
    decision = call.after(call.args, value)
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
        return ToolResult({"content": [text_block(output)]}).value, as_text
    whole = output if isinstance(output, dict) else {"content": output}
    blocks = whole.get("content")
    if not (isinstance(blocks, list) and all(isinstance(block, dict) and "type" in block for block in blocks)):
        return output, lambda value: [text_block(value)]
    result = ToolResult(whole)
    return result.value, lambda value: result.holding(value)["content"]


def _on_error(event: Json, call: ToolCall[Decision]) -> Json:
    decision = call.failed(call.args, ToolError(event["error"]))
    if decision.response is None:
        return {}
    told = specific(event, additionalContext=as_text(decision.response))
    if decision.effect is not Effect.DENY:
        return told
    rules = ", ".join(decision.rules) or "the guard"  # the reason may be the whole error, masked
    return told | outputs.stop(f"a hook cannot replace a tool's error, and this one was denied by {rules}")
