"""Reports of background tasks, such as sub-agents and `Monitor`. The host submits them as if they were prompts."""

import html
import re
from typing import Any, NamedTuple

from .events import Json
from .session_notes import TASK, SessionNotes

_START = "<task-notification>"
_TASK_ID = re.compile(r"<task-id>([\w-]+)</task-id>")
_ID_FIELDS = ("agentId", "taskId", "backgroundTaskId")


class Notification(NamedTuple):
    tool: str
    args: Json
    call_id: str | None
    text: str
    is_expected: bool
    """Whether the hook saw the task start. Otherwise a person may have typed this."""


def remember_task(event: Json, notes: SessionNotes) -> None:
    """After a tool has run: if it started a task, remember the call, since a notification does not name its tool."""
    output: Any = event["tool_response"]
    for field in _ID_FIELDS if isinstance(output, dict) else ():
        if isinstance(task := output.get(field), str) and notes.get(TASK, task) is None:
            notes.put(TASK, [event["tool_name"], event["tool_input"], event.get("tool_use_id")], key=task)


def split(prompt: str, notes: SessionNotes) -> tuple[str, list[Notification]]:
    """What the user wrote, and the notifications. Nothing after the start of one is taken as the user's."""
    own, *parts = prompt.split(_START)
    return own, [_notification(_START + part, notes) for part in parts]


def _notification(text: str, notes: SessionNotes) -> Notification:
    started = (task := _TASK_ID.search(text)) and notes.get(TASK, task[1])
    tool, args, call_id = started or ("Agent" if "<result>" in text else "Monitor", {}, None)
    return Notification(tool, args, call_id, html.unescape(text), bool(started))
