"""Between the items of the Responses API and those of the host kit."""

import json
from collections.abc import Sequence
from typing import Any

from openai.types.responses import ResponseOutputMessage, ResponseOutputRefusal, ResponseOutputText

from guardrails.host import Edited, Item, as_text

from ._compat import FAKE_RESPONSES_ID

_REFUSAL_MARK = "guardrails_refused_request"


def arguments(text: str | None) -> Any:
    """As the SDK reads them. Text that is not JSON is passed on, for the guard to refuse."""
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def described(item: Any) -> Item:
    kind = item.get("type") or "message"
    if kind == "function_call":
        return Item("call", item["arguments"], item["name"], item["call_id"])
    if kind == "function_call_output":
        return Item("tool", _text(item["output"], "\n"), call_id=item["call_id"])
    if kind != "message" or "role" not in item:
        return Item("reasoning" if kind == "reasoning" or kind.endswith("_call") else "other")
    if item["role"] == "assistant":
        return Item(
            "assistant", _text(item["content"], ""), is_refusal=_REFUSAL_MARK in (item.get("provider_data") or ())
        )
    return Item("user" if item["role"] == "user" else "system", _text(item["content"], "\n"))


def _text(content: Any, separator: str) -> str:
    if not isinstance(content, list):
        return as_text(content or "")
    return separator.join(part["text"] for part in content if "text" in part)


def with_edits(items: Sequence[Any], before: Sequence[Item], edited: Edited) -> list[Any]:
    return [
        {"role": item.role, "content": item.text}
        if source is None
        else (items[source] if item is before[source] else _with_text(items[source], item))
        for source, item in edited
    ]


def _with_text(original: Any, item: Item) -> Any:
    """Images and files stay."""
    field = {"call": "arguments", "tool": "output"}.get(item.role, "content")
    if not isinstance(original[field], list):
        return {**original, field: item.text}
    block = {"type": "output_text", "annotations": []} if item.role == "assistant" else {"type": "input_text"}
    # With its id, a provider may use its stored copy of the message instead.
    fields = {**original, "id": FAKE_RESPONSES_ID} if item.role == "assistant" and "id" in original else original
    return {**fields, field: [{**block, "text": item.text}, *(part for part in original[field] if "text" not in part)]}


def message(text: str, item_id: str = FAKE_RESPONSES_ID) -> ResponseOutputMessage:
    content = ResponseOutputText(type="output_text", text=text, annotations=[])
    return ResponseOutputMessage(id=item_id, type="message", role="assistant", status="completed", content=[content])


def substitute(response: Any, is_structured: bool, is_refusal: bool = False) -> ResponseOutputMessage:
    """Text cannot stand for a structured answer, so there it is a refusal, which the SDK raises."""
    answer = message(as_text(response))
    if is_structured and isinstance(response, str):
        answer.content = [ResponseOutputRefusal(type="refusal", refusal=response)]
    # The SDK keeps `provider_data` in the history, and does not send it.
    return answer.model_copy(update={"provider_data": {_REFUSAL_MARK: True}}) if is_refusal else answer
