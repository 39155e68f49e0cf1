"""Reading a hook event."""

import json
from contextlib import suppress
from typing import Any, BinaryIO, TypeAlias

from guardrails import GuardrailsError

Json: TypeAlias = dict[str, Any]

MAX_EVENT_BYTES = 64 * 1024 * 1024
HOOKS = {
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "on_tool_error",
    "UserPromptSubmit": "before_agent",
}
EVENTS = (*HOOKS, "PostToolBatch")
"""`PostToolBatch` has no rules of its own. It is the last chance to stop a turn before the model is called."""
_MAX_START_BYTES = 64 * 1024
_PROBLEM = "guardrails_problem"
_OPTIONAL = ("session_id", "cwd", "tool_use_id", "permission_mode", "transcript_path")
_CALL = {"tool_name": str, "tool_input": dict}
_FIELDS: dict[str, dict[str, Any]] = {
    "PreToolUse": _CALL,
    "PostToolUse": _CALL | {"tool_response": object},
    "PostToolUseFailure": _CALL | {"error": str},
    "UserPromptSubmit": {"prompt": str},
    "PostToolBatch": {},
}
# These have nothing to judge, and to block one would do harm: a blocked `Stop` keeps the agent running.
_OTHERS = (
    *("ConfigChange", "CwdChanged", "DirectoryAdded", "Elicitation", "ElicitationResult", "FileChanged"),
    *("InstructionsLoaded", "Interrupt", "MessageDisplay", "Notification", "PermissionDenied", "PermissionRequest"),
    *("PostCompact", "PostModelSwitch", "PreCompact", "PreModelSwitch", "SessionEnd", "SessionStart"),
    *("Setup", "Stop", "StopFailure", "SubagentStart", "SubagentStop", "TaskCompleted", "TaskCreated", "TeammateIdle"),
)


class EventError(GuardrailsError):
    """The input is not a hook event."""


def read_event(stream: BinaryIO) -> Json | None:
    """The event, or `None` for one of the host's that no rule can apply to. `check_fields` does the rest."""
    data = stream.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        return _unreadable(data, f"the event is larger than {MAX_EVENT_BYTES >> 20} MiB")
    try:
        event = json.loads(data)
    except RecursionError:
        return _unreadable(data, "the event is nested too deeply")
    except MemoryError:
        return _unreadable(data, "the event does not fit in memory")
    except ValueError as error:
        raise EventError(f"stdin does not hold one JSON event ({error})") from None
    name = event.get("hook_event_name") if isinstance(event, dict) else None
    if name in _OTHERS:
        return None
    if not isinstance(name, str) or name not in EVENTS:
        raise EventError(f"the event's `hook_event_name` must be one of {', '.join(EVENTS)}")
    return dict(event)


def _unreadable(data: bytes, why: str) -> Json:
    """The short fields, which the host writes before `tool_input`. They are needed to withhold a tool's result."""
    with suppress(ValueError, RecursionError):
        start = json.loads(data[: data.index(b'"tool_input"', 0, _MAX_START_BYTES)] + b'"tool_input": null}')
        if start.get("hook_event_name") in EVENTS:
            return {**start, _PROBLEM: why}
    raise EventError(why)


def check_fields(event: Json) -> None:
    if _PROBLEM in event:
        raise EventError(event[_PROBLEM])
    for field, kind in _FIELDS[event["hook_event_name"]].items():
        if field not in event or not isinstance(event[field], kind):
            raise EventError(f"the event's `{field}` is missing, or of the wrong type")
    for field in _OPTIONAL:
        if not isinstance(event.get(field), str | None):
            raise EventError(f"the event's `{field}` is not a string")
