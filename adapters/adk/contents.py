"""Reading and changing the text of ADK's contents, with every other part left as it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.genai import types

from guardrails.host import Message, as_text, from_text, origins

_REMOVED = {"status": "withheld", "reason": "a policy removed this result"}


def text_content(text: Any, role: str = "model") -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=as_text(text))])


def parts_of(content: types.Content | None) -> list[types.Part]:
    return (content.parts or []) if content else []


def _is_text(part: types.Part) -> bool:
    return part.text is not None and not part.thought


def text_of(content: types.Content | None) -> str:
    """A model's parts are pieces of one text; a user's are separate."""
    separator = "" if content and content.role == "model" else "\n"
    return separator.join([part.text or "" for part in parts_of(content) if _is_text(part)])


def with_text(content: types.Content | None, text: str) -> types.Content:
    """`text` takes the place of the first text part, and the other text parts go."""
    parts = parts_of(content)
    first = next((index for index, part in enumerate(parts) if _is_text(part)), None)
    kept = [part for part in parts if not _is_text(part)]
    if text or not kept:
        kept.insert(
            first or 0, types.Part(text=text) if first is None else parts[first].model_copy(update={"text": text})
        )
    return types.Content(role=content.role if content else "model", parts=kept)


def with_response(part: types.Part, value: Any) -> types.Part:
    assert part.function_response is not None
    response = value if isinstance(value, dict) else {"result": value}
    return part.model_copy(
        update={"function_response": part.function_response.model_copy(update={"response": response})}
    )


class _Position(NamedTuple):
    content: int
    response: int | None
    """The part, for a tool's response. Otherwise the message is the content's text."""


class Transcript:
    """A request's contents as `{role, text}` messages: one for each tool's response, and one for the rest of each."""

    def __init__(self, contents: Sequence[types.Content]) -> None:
        self._contents = contents
        self._places: list[_Position] = []
        self.messages: list[Message] = []
        for position, content in enumerate(contents):
            parts = parts_of(content)
            responses = 0
            for index, part in enumerate(parts):
                if part.function_response:
                    responses += 1
                    self._add(_Position(position, index), "tool", response_text(part.function_response.response))
            if responses < len(parts):
                self._add(
                    _Position(position, None), "assistant" if content.role == "model" else "user", text_of(content)
                )

    def _add(self, place: _Position, role: str, text: str) -> None:
        self._places.append(place)
        self.messages.append({"role": role, "text": text})

    def rewritten(self, messages: Sequence[Message]) -> list[types.Content]:
        """New contents that say `messages`. A call and its response are never removed: providers need the pair."""
        texts: dict[_Position, str | None] = dict.fromkeys(self._places)
        added: dict[int, list[types.Content]] = {}
        position = -1
        for message, origin in zip(messages, origins(self.messages, messages), strict=True):
            if origin is None:
                role = "model" if message["role"] == "assistant" else "user"
                added.setdefault(position, []).append(text_content(message["text"], role))
                continue
            place = self._places[origin]
            position = place.content
            if message["text"] == self.messages[origin]["text"]:
                del texts[place]
            else:
                texts[place] = message["text"]
        edits: dict[int, dict[int | None, str | None]] = {}
        for place, text in texts.items():
            edits.setdefault(place.content, {})[place.response] = text
        contents = added.get(-1, [])
        for position, content in enumerate(self._contents):
            edited = _edited(content, edits[position]) if position in edits else content
            contents += [edited] if edited.parts else []
            contents += added.get(position, [])
        return contents


def response_text(response: dict[str, Any] | None) -> str:
    """ADK puts a value that is not a map under `result`."""
    return as_text(response["result"] if response and list(response) == ["result"] else response or {})


def _edited(content: types.Content, edits: dict[int | None, str | None]) -> types.Content:
    parts = list(parts_of(content))
    for index, text in edits.items():
        if index is not None:
            parts[index] = with_response(parts[index], _REMOVED if text is None else from_text(text))
    if None in edits and edits[None] is None:
        parts = [part for part in parts if part.function_call or part.function_response]
    edited = types.Content(role=content.role, parts=parts)
    return edited if (text := edits.get(None)) is None else with_text(edited, text)
