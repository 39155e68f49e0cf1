"""Between LangChain's messages and the `{role, text}` that rules see."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from guardrails.host import REFUSED_MESSAGE, REFUSED_RESULT, REMOVED_RESULT, as_text, origins

_Message = TypeVar("_Message", bound=BaseMessage)
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "HumanMessageChunk": "user"}
_USUAL_ROLES: dict[type, str] = {HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool"}
_CLASSES: dict[str, type[BaseMessage]] = {"assistant": AIMessage, "system": SystemMessage}
REFUSED_REQUEST = "guardrails_refused_request"
"""In the metadata of the reply that stands for a request which `before_model` denied."""
_REASONING = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_QUOTING_KEYS = ("annotations", "citations")


def role_of(message: BaseMessage) -> str:
    if role := _USUAL_ROLES.get(type(message)):
        return role
    kind = message.role if isinstance(message, ChatMessage) else message.type
    return _ROLES.get(kind, kind)


def text_of(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    # A model's blocks are pieces of one text, split at citations. Anyone else's are texts of their own.
    separator = "" if isinstance(message, AIMessage) else "\n"
    return separator.join(text for text in map(_block_text, message.content) if text is not None)


def _block_text(block: Any) -> str | None:
    text = block.get("text") if isinstance(block, dict) else block
    return text if isinstance(text, str) else None


def with_text(message: _Message, text: str) -> _Message:
    """A copy with `text` where its first text was. Images, tool calls and the like stay."""
    if text == text_of(message):
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    blocks = message.content
    first = next((index for index, block in enumerate(blocks) if _block_text(block) is not None), len(blocks))
    old = blocks[first] if first < len(blocks) else None
    new = {key: value for key, value in old.items() if key not in _QUOTING_KEYS} if isinstance(old, dict) else {}
    rest = [block for block in blocks[first:] if _block_text(block) is None]
    content = [*blocks[:first], *([{"type": "text", **new, "text": text}] if text else []), *rest]
    return message.model_copy(update={"content": content or ""})


def without_reasoning(answer: AIMessage) -> AIMessage:
    """Reasoning repeats what a rule took out of the answer. The ids that tie other blocks to it go with it."""
    content: Any = answer.content
    kept = [block for block in content if not (isinstance(block, dict) and block.get("type") in _REASONING)]
    if len(kept) < len(content):
        content = [
            {key: value for key, value in block.items() if key != "id"} if isinstance(block, dict) else block
            for block in kept
        ]
    extras = {key: value for key, value in answer.additional_kwargs.items() if key not in _REASONING}
    return answer.model_copy(update={"content": content or "", "additional_kwargs": extras})


def described(messages: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """The whole history passes here on every model call, so the usual classes take a fast path."""
    roles = _USUAL_ROLES.get
    return [
        {
            "role": roles(type(message)) or role_of(message),
            "text": text if type(text := message.__dict__["content"]) is str else text_of(message),
        }
        for message in messages
    ]


def rewritten(
    messages: Sequence[Any], before: Sequence[Mapping[str, str]], after: Sequence[Mapping[str, str]]
) -> list[Any]:
    """`messages`, which rules saw as `before`, changed to read as `after`."""
    sources = origins(before, after)
    changed = [
        _CLASSES.get(new["role"], HumanMessage)(content=new["text"])
        if source is None
        else with_text(messages[source], new["text"])
        for source, new in zip(sources, after, strict=True)
    ]
    return changed if sources == list(range(len(messages))) else _paired(changed)


def _paired(messages: list[Any]) -> list[Any]:
    """Providers refuse a result with no call and a call with no result, which dropping messages can leave."""
    made = {call["id"] for message in messages if isinstance(message, AIMessage) for call in message.tool_calls}
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    paired = []
    for message in messages:
        if isinstance(message, ToolMessage) and message.tool_call_id not in made:
            continue
        paired.append(message)
        if isinstance(message, AIMessage):
            unanswered = (call["id"] for call in message.tool_calls if call["id"] not in answered)
            paired += [ToolMessage(REMOVED_RESULT, tool_call_id=call_id) for call_id in unanswered]
    return paired


def without_refused(messages: list[Any]) -> list[Any]:
    """What a refused request would have shown the model for the first time must not reach it on a later turn."""
    marks = [at for at, message in enumerate(messages) if REFUSED_REQUEST in message.__dict__["response_metadata"]]
    kept = list(messages) if marks else messages
    for mark in marks:
        for position in reversed(range(mark)):
            role = role_of(kept[position])
            if role == "assistant":
                break
            if role in ("user", "tool"):
                blank = REFUSED_MESSAGE if role == "user" else as_text(REFUSED_RESULT)
                kept[position] = kept[position].model_copy(update={"content": blank})
    return kept


def new_from_user(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The user's messages that the model has not replied to. An AI message at the very end is a prefill."""
    found = []
    for distance, message in enumerate(reversed(messages)):
        if isinstance(message, AIMessage) and (distance or message.tool_calls):
            break
        if role_of(message) == "user":
            found.append(message)
    return found[::-1]


def with_edits(sent: Sequence[Any], history: Sequence[BaseMessage], edits: Sequence[BaseMessage]) -> list[Any]:
    """`sent` with edits made to `history`. Earlier middleware may have quoted a message in one of its own."""
    edited = {message.id: message for message in edits}
    swaps = [(text_of(old), text_of(edited[old.id])) for old in history if old.id in edited]
    known = {message.id for message in history}

    def changed(message: BaseMessage) -> BaseMessage:
        if message.id in known:
            return edited.get(message.id, message)
        text = text_of(message)
        for old, new in swaps:
            text = text.replace(old, new) if old else text
        return with_text(message, text)

    return list(map(changed, sent))
