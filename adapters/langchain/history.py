"""Masking the messages that the guard did not judge live, and marking those that it did."""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Command

from guardrails.host import REFUSED_MESSAGE, History, PastCall, PastMessage, as_text

from .messages import role_of, text_of, with_text, without_reasoning

_JUDGED = "guardrails_judged"
"""In a message's metadata: the `History.mark` of each guard that has judged it."""
_EDITED = "guardrails_edited"
"""In the metadata of a user message that was rewritten or refused."""
_ROLES = {"function": "tool", "ToolMessageChunk": "tool"}
_CALL_COPIES = ("tool_calls", "function_call")


async def masked(history: History, messages: Sequence[BaseMessage], live: Collection[int]) -> list[BaseMessage]:
    """Copies of the messages that must change. `live` has the `id()` of those that were judged just now."""
    if history.only_arguments:
        messages = [each for each in messages if _has_calls(each)]
    past = [_past(message) for message in messages]
    for position, message in enumerate(messages):
        notes = message.response_metadata
        is_summary = "lc_source" in message.additional_kwargs
        is_marked = _JUDGED in notes and history.mark(past[position]) in notes[_JUDGED]
        if is_marked or is_summary or _EDITED in notes or id(message) in live:
            past[position] = past[position]._replace(is_judged=True)
    changes = await history.masked(past)
    return [mark(history, _saying(messages[position], new)) for position, new in changes.items()]


def edited(message: BaseMessage, text: str | None) -> BaseMessage:
    """A user's message with new text, or with nothing of it left if `text` is `None`."""
    changed = message.model_copy(update={"content": REFUSED_MESSAGE}) if text is None else with_text(message, text)
    return changed.model_copy(update={"response_metadata": {**message.response_metadata, _EDITED: True}})


def mark(history: History, output: Any) -> Any:
    """Note in place that a message, or the results in a tool's `Command`, need no second judging."""
    if isinstance(output, BaseMessage):
        if not history.only_arguments or _has_calls(output):
            notes = output.response_metadata
            marks = sorted({*notes.get(_JUDGED, ()), history.mark(_past(output))})
            vars(output)["response_metadata"] = {**notes, _JUDGED: marks}
    elif isinstance(output, Command) and isinstance(output.update, dict):
        said = output.update.get("messages")
        mark(history, said[-1] if isinstance(said, list) and said and isinstance(said[-1], ToolMessage) else None)
    elif isinstance(output, list):
        for item in output:
            mark(history, item)
    return output


def _has_calls(message: BaseMessage) -> bool:
    return bool(message.__dict__.get("tool_calls") or message.__dict__.get("invalid_tool_calls"))


def _past(message: BaseMessage) -> PastMessage:
    """The whole history passes here in every run, and `isinstance` is slow for pydantic's classes."""
    fields, role = message.__dict__, role_of(message)
    calls: tuple[PastCall, ...] = ()
    if _has_calls(message):
        made = [*fields["tool_calls"], *fields["invalid_tool_calls"]]
        calls = tuple([PastCall(call["name"] or "unknown", call["args"], call["id"]) for call in made])
    return PastMessage(_ROLES.get(role, role), text_of(message), calls, fields.get("tool_call_id"), fields["name"])


def _saying(message: BaseMessage, new: PastMessage) -> BaseMessage:
    if new.role == "user":
        return edited(message, None if new.text == REFUSED_MESSAGE else new.text)
    changed = with_text(message, new.text).model_copy()
    if not isinstance(changed, AIMessage):
        return changed
    if not new.calls:
        return without_reasoning(changed)
    # Providers' own forms of a call repeat its arguments.
    by_id = {call.id: call.args for call in new.calls}
    if isinstance(changed.content, list):
        changed.content = [_block_with(block, by_id) for block in changed.content]
    changed.additional_kwargs = {
        key: item for key, item in changed.additional_kwargs.items() if key not in _CALL_COPIES
    }
    valid, invalid = new.calls[: len(changed.tool_calls)], new.calls[len(changed.tool_calls) :]
    changed.tool_calls = [{**old, "args": call.args} for old, call in zip(changed.tool_calls, valid, strict=True)]
    changed.invalid_tool_calls = [
        old if old["args"] == call.args else {**old, "args": "{}", "error": None}
        for old, call in zip(changed.invalid_tool_calls, invalid, strict=True)
    ]
    return changed


def _block_with(block: Any, args_by_id: dict[str | None, Any]) -> Any:
    call_id = block.get("call_id") or block.get("id") if isinstance(block, dict) else None
    if call_id is None or call_id not in args_by_id:
        return block
    args = args_by_id[call_id]
    forms = {"input": args, "args": args, "arguments": as_text(args), "partial_json": as_text(args)}
    return block | {key: value for key, value in forms.items() if key in block}
