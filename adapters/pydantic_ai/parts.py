"""Between the parts of Pydantic AI's messages and the items of the host kit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic_ai import messages as ai

from guardrails.host import Edited, Item, as_json

REFUSAL_MARK = "guardrails_refused_request"
Owned = tuple[ai.ModelMessage, Any]
"""A part, after the message that it is in."""


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(getattr(each, "content", each) for each in content if isinstance(each, str | ai.TextContent))


def with_text(content: Any, text: str) -> Any:
    """Images and files stay."""
    if isinstance(content, str) or text == text_of(content):
        return text if isinstance(content, str) else content
    return [text, *(each for each in content if not isinstance(each, str | ai.TextContent))]


def described(message: ai.ModelMessage, part: Any) -> Item:
    kind = part.part_kind
    if kind == "tool-call":
        return Item("call", part.args or "{}", part.tool_name, part.tool_call_id)
    if kind == "tool-return":
        has_files = not isinstance(part.content, str | dict) and part.files
        value = part.model_response_str(wrap_if_error=False) if has_files else part.content
        return Item("tool", value, part.tool_name, part.tool_call_id)
    if kind == "user-prompt":
        return Item("user", text_of(part.content))
    if kind == "text":
        return Item("assistant", part.content, is_refusal=REFUSAL_MARK in (message.metadata or ()))
    # System prompts are given to rules as `system`.
    return Item("reasoning" if message.kind == "response" else "other")


def with_edits(parts: Sequence[Owned], before: Sequence[Item], edited: Edited) -> list[Owned]:
    return [
        _new(item)
        if source is None
        else (parts[source] if item is before[source] else (parts[source][0], _with_value(parts[source][1], item)))
        for source, item in edited
    ]


def _new(item: Item) -> Owned:
    if item.role == "assistant":
        return ai.ModelResponse([]), ai.TextPart(item.text)
    return ai.ModelRequest([]), (ai.SystemPromptPart if item.role == "system" else ai.UserPromptPart)(item.text)


def _with_value(part: Any, item: Item) -> Any:
    if item.role == "call":
        return replace(part, args=as_json(item.value))
    if item.role == "tool":
        return replace(part, content=[item.value, *part.files] if part.files else item.value)
    return replace(part, content=with_text(part.content, item.text)) if item.role == "user" else ai.TextPart(item.text)


def as_messages(parts: Sequence[Owned]) -> list[ai.ModelMessage]:
    groups: Any = (list(group) for _, group in groupby(parts, lambda owned: id(owned[0])))
    return [replace(group[0][0], parts=[part for _, part in group]) for group in groups]
