"""LangChain's messages, states and results as short, plain data."""

import dataclasses
from collections.abc import Mapping
from itertools import islice
from typing import Any

import orjson
from langchain_core.messages import BaseMessage, ToolMessage
from pydantic import BaseModel

from guardrails.tracing import CUT, MAX_FIELD_VALUES

MAX_STATE_MESSAGES = 20
"""The latest are kept. Every node is given the whole conversation, so all of them would make a trace quadratic."""
_ROLES = {
    **dict.fromkeys(["user", "human", "HumanMessageChunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "AIMessageChunk"], "assistant"),
    "system": "system",
}
_MAX_DEPTH = 12


def message_of(message: BaseMessage) -> dict[str, Any]:
    """The arguments of its calls are left to the `tool_call` events, where mask paths reach them."""
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    calls = [call["name"] for call in getattr(message, "tool_calls", ())]
    return {"role": role, "text": str(message.text)} | ({"calls": calls} if calls else {})


def state_of(state: Any) -> Any:
    left = MAX_FIELD_VALUES

    def plain(value: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if isinstance(value, BaseMessage):
            return message_of(value)
        if left < 0 or depth > _MAX_DEPTH:
            return CUT
        if isinstance(value, BaseModel):
            value = dict(value)
        elif dataclasses.is_dataclass(type(value)):
            fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
            value = {name: item for name, item in fields if item is not None}
        if isinstance(value, Mapping):
            if value.get("type") == "tool_call":
                return {"name": value.get("name"), "id": value.get("id")}
            if "role" in value and "content" in value:
                return {"role": value["role"], "text": plain(value["content"], depth + 1)}
            return {key: plain(item, depth + 1) for key, item in islice(value.items(), left + 1)}
        if isinstance(value, list | tuple):
            if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
                return {"role": _ROLES[value[0]], "text": plain(value[1], depth + 1)}
            if len(value) > MAX_STATE_MESSAGES and isinstance(value[-1], BaseMessage):
                value = [CUT, *value[-MAX_STATE_MESSAGES:]]
            return [plain(item, depth + 1) for item in value[: left + 1]]
        return value

    return plain(state, 0)


def result_of(output: Any) -> Any:
    """The tool's own value, which LangChain has by now turned into JSON text. An artifact is left out."""
    if not isinstance(output, ToolMessage):
        return state_of(output)
    if isinstance(output.content, str) and output.content.startswith(("{", "[")):
        try:
            return orjson.loads(output.content)
        except ValueError:
            pass
    return output.content


def usage_of(response: Any) -> dict[str, Any]:
    for batch in response.generations:
        for reply in batch:
            if usage := getattr(getattr(reply, "message", None), "usage_metadata", None):
                return {**usage, "cached_tokens": (usage.get("input_token_details") or {}).get("cache_read")}
    usage = (response.llm_output or {}).get("token_usage") or {}
    return {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens"), **usage}
