"""What the host submits as a prompt, though no person wrote it: background tasks' reports and scheduled prompts."""

import html
import re
from typing import Any, NamedTuple

from .events import Json
from .session_notes import SCHEDULED, TASK, SessionNotes

_START = "<task-notification>"
_TASK_ID = re.compile(r"<task-id>([\w-]+)</task-id>")
_ID_FIELDS = ("agentId", "taskId", "backgroundTaskId")
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")


class Notification(NamedTuple):
    tool: str
    args: Json
    call_id: str | None
    text: str
    is_expected: bool
    """Whether the hook saw the task start. Otherwise a person may have typed this."""


def remember_task(event: Json, notes: SessionNotes) -> None:
    """After a tool has run: if it started a task, remember the call, since a notification does not name its tool."""
    session = notes.of_agent(None)
    if event["tool_name"] in _SCHEDULERS and isinstance(prompt := event["tool_input"].get("prompt"), str):
        session.put(SCHEDULED, True, key=prompt.strip())
    output: Any = event["tool_response"]
    for field in _ID_FIELDS if isinstance(output, dict) else ():
        if isinstance(task := output.get(field), str) and session.get(TASK, task) is None:
            session.put(TASK, [event["tool_name"], event["tool_input"], event.get("tool_use_id")], key=task)


def is_scheduled(prompt: str, notes: SessionNotes) -> bool:
    """Whether the model wrote this prompt. The host submits it word for word, with nothing to mark it."""
    return bool(notes.get(SCHEDULED, prompt.strip()))


def split(prompt: str, notes: SessionNotes) -> tuple[str, list[Notification]]:
    """What the user wrote, and the notifications. Nothing after the start of one is taken as the user's."""
    own, *parts = prompt.split(_START)
    return own, [_notification(_START + part, notes) for part in parts]


def _notification(text: str, notes: SessionNotes) -> Notification:
    started = (task := _TASK_ID.search(text)) and notes.of_agent(None).get(TASK, task[1])
    tool, args, call_id = started or ("Agent" if "<result>" in text else "Monitor", {}, None)
    return Notification(tool, args, call_id, html.unescape(text), bool(started))
