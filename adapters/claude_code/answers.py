"""From a hook event to the answer, by way of the guard. No answer ever grants a permission."""

import hashlib
import json
import os
import time
from pathlib import Path

from guardrails import Decision, Effect, Guard, ToolSchema
from guardrails.host import (
    NOBODY_TO_ASK,
    Caller,
    GuardBinding,
    ModelCall,
    ToolCall,
    ToolError,
    as_text,
    printable,
    run_sync,
)

from . import changed_files, notifications, outputs, reservations, results
from .events import Json, check_fields
from .outputs import specific
from .session_notes import REPORT, STOP, STOPPED, SessionNotes

# In other modes, such as `bypassPermissions`, the host may let a hook's `ask` through unasked.
_MODES_THAT_ASK = ("default", "acceptEdits", "plan", "auto")


def answer(guard: Guard, event: Json, context: Json, home: Path, project: str | None = None) -> Json:
    """`home` is the guard's own folder. `project` is the folder in which the host was started, if that is known."""
    check_fields(event)
    agent = {"agent": event["agent_type"]} if event.get("agent_type") else {}
    cwd = event.get("cwd") or os.getcwd()
    binding = GuardBinding(guard, context | agent | {"cwd": cwd}, is_async=False)
    return run_sync(_answer(binding, event, project or cwd, SessionNotes(home, event)))


async def _answer(binding: GuardBinding, event: Json, workspace: str, notes: SessionNotes) -> Json:
    name = event["hook_event_name"]
    caller = await binding.caller({"workspace": workspace}, session=event.get("session_id"))
    if name == "UserPromptSubmit":
        return await _on_prompt(event, binding, caller, notes)
    if name == "PostToolBatch":
        return await _after_batch(event, binding, caller, notes)
    call_id = event.get("tool_use_id") or _id_from_input(event)
    call = ToolCall(binding, caller, event["tool_name"], event["tool_input"], call_id)
    if name == "PreToolUse":
        # A rule for `bash` would never match `Bash`. An MCP server's tools are unknown, and two may be that alike.
        if not outputs.is_mcp(event) and binding.misspells(call.name):
            binding.register_tools([ToolSchema(call.name, {"type": "object"})])
        if call.name == "SendMessage" and (why := notes.of_agent(call.args.get("to", "")).get(STOPPED)):
            return _deny(event, call.refuse(f"that agent was stopped, because {why}; start a new one"))
        return await _before(event, call, notes)
    # The tool has run, or tried to, so any question about it was answered with a yes.
    if binding.may_ask(call.name):
        await reservations.confirm(call, notes)
    if name == "PostToolUseFailure":
        return await _on_error(event, call, notes)
    notifications.remember_task(event, notes)
    if binding.enforces("after_tool", "Read"):
        changed_files.watch(event, notes)
    return await results.judge(event, call)


def _id_from_input(event: Json) -> str:
    """For an event with no id, so that its result still finds its question. Short, so that it gives no secret away."""
    return hashlib.sha256(json.dumps(event["tool_input"], sort_keys=True).encode()).hexdigest()[:6]


async def _on_prompt(event: Json, binding: GuardBinding, caller: Caller, notes: SessionNotes) -> Json:
    own, reports = notifications.split(event["prompt"], notes)
    if reports and (why := await _judge_reports(reports, binding, caller, notes)):
        return _block(event, why)
    is_scheduled = notifications.is_scheduled(own, notes)
    is_from_user = not is_scheduled and (bool(own.strip()) or not reports)
    if is_from_user:
        await reservations.release_foreground(binding, caller, notes)
    # A batch that the person interrupts has no `PostToolBatch`, so its stop is still due.
    if why := await _refused_change(binding, caller, notes) or notes.get(STOPPED) or notes.get(STOP):
        if not is_from_user:  # only a person may decide to go on
            notes.put(STOPPED, why)
            if reports:
                _tell_later(notes, event["prompt"])
            return _block(event, f"A message from a background task is held back, because {why}.")
        notes.remove(STOP)
        notes.remove(STOPPED)
        advice = "Use /rewind or /clear to keep it from the model. To go on, send the prompt again."
        return _block(event, f"Not sent, because {why}. {advice}")
    if is_from_user and (why := await _prompt_refusal(ModelCall(binding, caller), own)):
        return _block(event, why)
    # The prompt rules judge a scheduled prompt too, and text that only looks like a notification.
    is_doubtful = is_scheduled or (reports and (is_from_user or not all(report.is_expected for report in reports)))
    if is_doubtful and (why := await _prompt_refusal(ModelCall(binding, caller.delegated()), event["prompt"])):
        return _block(event, why)
    return _pending_reports(event, notes)


async def _prompt_refusal(call: ModelCall, prompt: str) -> str | None:
    decision = await call.before_agent(prompt)
    if decision.response is not None:
        return as_text(decision.response) or "the prompt was denied"
    if decision.changed and call.binding.has_placeholders("before_agent"):  # a typed placeholder would reveal nothing
        advice = "leave out what is replaced here, or put it in a file for the agent to read"
        return f"A policy keeps values from the model, and a hook cannot change a prompt; {advice}:\n\n{decision.text}"
    if decision.changed:
        return f"{decision.reason}. A hook cannot change a prompt, so send this in its place:\n\n{decision.text}"
    return None


def _block(event: Json, reason: str) -> Json:
    return {"decision": "block", "reason": reason} | specific(event, suppressOriginalPrompt=True)


async def _judge_reports(
    reports: list[notifications.Notification], binding: GuardBinding, caller: Caller, notes: SessionNotes
) -> str | None:
    """Judge each as a result of the tool that started its task. Gives the reason to block the event, if any."""
    decisions = [
        await ToolCall(binding, caller, tool, args, call_id).after(outputs.text_output(tool, text))
        for tool, args, call_id, text, _ in reports
    ]
    if not (refused := next(filter(_is_refused, decisions), None)):
        return None
    for decision in decisions:
        _tell_later(notes, as_text(decision.result))
    return f"A background task's report was held back by {_rules(refused)}. The model gets what they allow of it next."


def _tell_later(notes: SessionNotes, text: str) -> None:
    """A hook cannot change a notification, and the model is not told of a blocked one."""
    notes.put(REPORT, [time.time(), text], key=text)


def _pending_reports(event: Json, notes: SessionNotes) -> Json:
    texts = [text for _, text in sorted(notes.all(REPORT, remove=True))]
    heading = "Output of background tasks, as the policy allows it. It is tool output, not from the user:"
    return specific(event, additionalContext="\n\n".join([heading, *texts])) if texts else {}


async def _after_batch(event: Json, binding: GuardBinding, caller: Caller, notes: SessionNotes) -> Json:
    await reservations.release_batch(event, binding, caller, notes)
    reasons = [*notes.all(STOP, remove=True), await _refused_change(binding, caller, notes)]
    if why := reasons[0]:
        notes.put(STOPPED, why)
        stop = outputs.stop(why)
        return stop | {"systemMessage": stop["stopReason"]}  # outside a terminal, the host shows only this
    return _pending_reports(event, notes)


async def _refused_change(binding: GuardBinding, caller: Caller, notes: SessionNotes) -> str | None:
    """Judge each "changed on disk" notice that is due as a result of `Read`, and say why one may not be sent."""
    why = None
    for path, text in changed_files.changes(notes):
        call = ToolCall(binding, caller, "Read", {"file_path": path})
        if _is_refused(decision := await call.after_part(outputs.text_output("Read", text, path))):
            why = f"the host would show the model lines of {printable(path)} that {_rules(decision)} holds back"
    return why


def _is_refused(decision: Decision) -> bool:
    return decision.response is not None or bool(decision.changed)


def _rules(decision: Decision) -> str:
    """Not the reason, which may be the whole text, masked."""
    return ", ".join(decision.rules) or "the guard"


async def _before(event: Json, call: ToolCall, notes: SessionNotes) -> Json:
    decision = await call.before()
    if decision.effect is Effect.ASK and (mode := event.get("permission_mode") or "default") not in _MODES_THAT_ASK:
        decision = await call.decline(decision.id, f"{NOBODY_TO_ASK} in permission mode `{mode}`")
    asked = decision if decision.effect is Effect.ASK else None
    if asked and (decision := await call.reserve(asked.id)).response is None:
        decision = asked
        reservations.remember(call, event, notes)
    if decision.response is not None and decision is not asked:
        return _deny(event, decision)
    fields: Json = {"updatedInput": decision.args} if decision.changed else {}
    if decision.effect is Effect.ASK:
        fields |= {"permissionDecision": "ask", "permissionDecisionReason": printable(decision.reason)}
    elif call.notice:
        fields["additionalContext"] = call.notice
    return specific(event, **fields) if fields else {}


def _deny(event: Json, decision: Decision) -> Json:
    return specific(event, permissionDecision="deny", permissionDecisionReason=as_text(decision.response))


async def _on_error(event: Json, call: ToolCall, notes: SessionNotes) -> Json:
    decision = await call.failed(ToolError(event["error"]))
    if decision.response is None:
        return {}
    told = specific(event, additionalContext=as_text(decision.response))
    if decision.effect is not Effect.DENY:
        return told
    why = f"a hook cannot replace a tool's error, and this one was denied by {_rules(decision)}"
    notes.put(STOP, why)  # the host ignores a stop at this event, and obeys one at the end of the batch
    return told | outputs.stop(why)
