"""What the hook must remember from one event of a session to the next.

Notes are plain files, one each, so that events can write them in parallel and when the engine or its store has failed.
"""

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .events import Json

STOP = "stop"
"""Why the turn must stop at the end of this batch of tool calls."""
STOPPED = "stopped"
"""Why the last turn was stopped. The text that caused it is still in the conversation."""
ASKED = "asked"
"""A call that was put to the person, and is counted although it has not run."""
UNJUDGED = "unjudged"
"""A call that has run, but whose result the guard failed to judge."""
REPORT = "report"
"""What the model is still to be told in place of a background task's notification."""
TASK = "task"
"""The tool call that started a background task."""
SCHEDULED = "scheduled"
"""A prompt that the model has scheduled."""
FILE = "file"
"""A file that the host watches for changes."""
READ = "read"
"""A file that `Read` has shown. The host does not watch it until the model writes to it."""

_FOLDER = "claude-code-sessions-v1"
_KEEP_SECONDS = 30 * 24 * 60 * 60


class SessionNotes:
    """A sub-agent has its own conversation, and so its own notes."""

    def __init__(self, home: Path, event: Json) -> None:
        self._home, self._event = home, event
        self._folder = home / _FOLDER / _digest([event.get("session_id"), event.get("agent_id")])

    def of_agent(self, agent_id: Any) -> "SessionNotes":
        return SessionNotes(self._home, self._event | {"agent_id": agent_id})

    def put(self, kind: str, value: Any, key: str = "") -> None:
        if not self._folder.exists():
            self._folder.parent.mkdir(mode=0o700, exist_ok=True)
            self._remove_old_sessions()
            self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(value), encoding="utf-8")
        draft.replace(self._path(kind, key))

    def get(self, kind: str, key: str = "") -> Any:
        return _read(self._path(kind, key))

    def remove(self, kind: str, key: str = "") -> None:
        self._path(kind, key).unlink(missing_ok=True)

    def all(self, kind: str, remove: bool = False) -> list[Any]:
        """Every note of one kind."""
        paths = sorted(self._folder.glob(f"{kind}-*"))
        values = [value for path in paths if (value := _read(path)) is not None]
        for path in paths if remove else ():
            path.unlink(missing_ok=True)
        return values

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / f"{kind}-{_digest(key)}"

    def _remove_old_sessions(self) -> None:
        for folder in self._folder.parent.iterdir():
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    shutil.rmtree(folder)


def note_failure(home: Path, event: Json) -> None:
    """The guard could not judge `event`. Leave what the end of the batch needs to know."""
    notes, name = SessionNotes(home, event), event["hook_event_name"]
    if name == "PostToolUseFailure":
        notes.put(STOP, "the guard could not judge a tool's error")
    if name in ("PostToolUse", "PostToolUseFailure"):
        notes.of_agent(None).put(UNJUDGED, True, key=str(event.get("tool_use_id")))


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
