"""Replacing a tool's output. The host checks a built-in tool's replacement against that tool's schema, and on a
mismatch shows the model the original. So a replacement always has a shape that the tool itself could have given."""

import json
from contextlib import suppress
from typing import Any

from .events import Json

# Fields that take one of a few fixed words.
_TAGS = frozenset({"type", "mode", "status", "cell_type", "edit_mode", "operation", "service_tier"})
_MAX_TAG_LENGTH = 32
# The host would point the model to these copies of the untouched output.
_COPIES = ("persistedOutputPath", "persistedOutputSize", "rawOutputPath")
_SAFE_TO_EMPTY = ("Edit", "Glob", "Grep", "NotebookEdit", "WebFetch", "WebSearch", "Write")


def specific(event: Json, **fields: Any) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def is_mcp(event: Json) -> bool:
    """The output of an MCP tool has no schema to fit."""
    return str(event.get("tool_name")).startswith("mcp__")


def rewritten(event: Json, output: Any, keep: tuple[str, ...] = ()) -> Json | None:
    """The answer that gives the model `output`, or `None` if the host might not take that shape.

    Pointers to saved copies of the output are dropped, except for the fields in `keep`.
    """
    if is_mcp(event):
        return specific(event, updatedToolOutput=output, updatedMCPToolOutput=output)
    if not _has_shape(event["tool_response"], output):
        return None
    if isinstance(output, dict):
        output = {key: value for key, value in output.items() if key not in _COPIES or key in keep}
    return specific(event, updatedToolOutput=output)


def replaced(event: Json, text: str) -> Json:
    """The answer that gives the model `text`, and nothing of the output."""
    tool, output = event.get("tool_name"), event.get("tool_response")
    if is_mcp(event):
        content = [{"type": "text", "text": text}]
        return specific(event, updatedToolOutput=content, updatedMCPToolOutput=content)
    if isinstance(output, str):
        return specific(event, updatedToolOutput=text)
    if tool in ("Bash", "Read"):  # an emptied image or PDF would not be a valid one
        return specific(event, updatedToolOutput=text_output(tool, text))
    answer = specific(event, updatedToolOutput=_emptied(output), additionalContext=text)
    if tool in _SAFE_TO_EMPTY and output is not None:
        return answer
    return answer | stop(f"the guard withheld the output of {tool}, but cannot be sure that it was replaced")


def text_output(tool: str, text: str, path: str = "") -> Any:
    """`text` in the shape of the tool's own output."""
    if tool == "Bash":
        return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
    if tool == "Read":
        lines = text.count("\n") + 1
        file = {"filePath": path, "content": text, "numLines": lines, "startLine": 1, "totalLines": lines}
        return {"type": "text", "file": file}
    return {"status": "completed", "content": [{"type": "text", "text": text}]} if tool == "Agent" else text


def stop(why: str) -> Json:
    """End the turn before the model is called again."""
    return {"continue": False, "stopReason": f"Stopped: {why}. Use /rewind or /clear to keep it from the model."}


def after_failure(event: Json, reason: str) -> Json | None:
    """The answer when the guard itself has failed, for the events at which exit code 2 would hold nothing back."""
    if event["hook_event_name"] == "PostToolUse":
        with suppress(RecursionError):
            return replaced(event, json.dumps({"status": "withheld", "reason": reason})) | {"systemMessage": reason}
    if event["hook_event_name"].startswith("PostTool"):
        return stop("the guard could not judge what a tool returned") | {"systemMessage": reason}
    return None


def _is_tag(key: str, value: Any) -> bool:
    return key in _TAGS and isinstance(value, str) and len(value) <= _MAX_TAG_LENGTH


def _emptied(value: Any) -> Any:
    """Numbers stay: in the built-in tools they are counts and sizes, and may have bounds."""
    if isinstance(value, dict):
        return {
            key: item if _is_tag(key, item) else _emptied(item) for key, item in value.items() if key not in _COPIES
        }
    return type(value)() if isinstance(value, str | list) else value


def _has_shape(model: Any, value: Any) -> bool:
    if type(value) is not type(model):
        return False
    if isinstance(model, dict):
        return model.keys() == value.keys() and all(
            value[key] == item if _is_tag(key, item) else _has_shape(item, value[key]) for key, item in model.items()
        )
    if isinstance(model, list):
        if len(value) == len(model):
            return all(map(_has_shape, model, value))
        return bool(model) and all(_has_shape(model[0], item) for item in value)
    return True
