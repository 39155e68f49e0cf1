"""Taking a tool's own value out of an MCP result, and putting a changed one back. It needs no SDK."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from guardrails.host.messages import as_text, as_text_like, from_text

Block = dict[str, Any]

CONTENT_KEY = "mcp_content"
"""In `result`: what the content says beside the structured value, if it is more than a copy of it."""
MAX_SOUGHT_VALUES = 1000
"""If a rewrite takes more out of the structured value, the other content is left out without a search."""
_LINK_FIELDS = ("uri", "name", "title", "description")
_BINARY = ("image", "audio")


class ToolError(Exception):
    """An error that a host reports as text, for `on_tool_error`."""


class McpResult:
    """`value` holds every text that the result could show a model."""

    def __init__(self, result: dict[str, Any], wrapped: bool = False) -> None:
        self._result = result
        content = result.get("content") or []
        self._blocks: list[Any] = content if isinstance(content, list) else [content]
        self._structured: Any = result.get("structuredContent")
        self._wrapped = wrapped and isinstance(self._structured, dict) and list(self._structured) == ["result"]
        self._own: Any = result["structuredContent"]["result"] if self._wrapped else self._structured
        """The tool's own structured value."""
        self._said: dict[int, Any] = {}
        """What rules see of each content block, by its position."""
        self.value: Any = self._own
        if self._structured is not None and _is_usual_copy(self._blocks, self._own):
            return
        self._said = {at: _said(block) for at, block in enumerate(self._blocks) if not _is_binary(block)}
        if self._structured is None:
            values = list(self._said.values())
            self.value = values if len(values) > 1 else next(iter(values), None)
            return
        for at in self._copies():
            del self._said[at]
        # The value goes under `result` if it is not a map, or if `CONTENT_KEY` would overwrite one of its fields.
        self._nested = not isinstance(self._own, dict) or CONTENT_KEY in self._own
        holder: Any = {"result": self._own} if self._nested else self._own
        self.value = holder | {CONTENT_KEY: list(self._said.values())} if self._said else self._own

    def _copies(self) -> list[int]:
        """The text blocks that only repeat the structured value, whole or one item each."""
        texts = {at: value for at, value in self._said.items() if _kind(self._blocks[at]) == "text"}
        own = self._own
        if isinstance(own, list) and len(own) == len(texts) and all(map(_repeats, texts.values(), own)):
            return list(texts)
        return [at for at, value in texts.items() if _repeats(value, own) or _repeats(value, self._structured)]

    def holding(self, value: Any) -> dict[str, Any]:
        """The result with `value` in place of `self.value`. Only binary content and the protocol's fields stay."""
        value = json.loads(json.dumps(value, default=str))
        meta = self._result.get("_meta")
        result: dict[str, Any] = {key: self._result[key] for key in ("resultType", "isError") if key in self._result}
        if isinstance(meta, dict):
            result["_meta"] = {key: item for key, item in meta.items() if key.startswith("io.modelcontextprotocol/")}
        if self._structured is None:
            said = self._matched([value] if len(self._said) == 1 else value)
            return result | {"content": self._content(said, [] if said else [self._text_block(value)])}
        said = {}
        if self._said and isinstance(value, dict) and CONTENT_KEY in value:
            said = self._matched(value.pop(CONTENT_KEY))
            value = value["result"] if self._nested and list(value) == ["result"] else value
            # A rule that removes a field knows nothing of the prose that quotes it.
            gone = set(_scalars(self._own)) - set(_scalars(value))
            said = {at: item for at, item in said.items() if not _quotes(item, gone)}
        if self._wrapped or isinstance(value, dict) or not isinstance(self._structured, dict):
            result["structuredContent"] = {"result": value} if self._wrapped else value
        return result | {"content": self._content(said, [self._text_block(value)])}

    def _text_block(self, value: Any) -> Block:
        return text_block(as_text_like(value, [text for text in map(_text_of, self._blocks) if isinstance(text, str)]))

    def _matched(self, values: Any) -> dict[int, Any]:
        fits = isinstance(values, list) and len(values) == len(self._said)
        return dict(zip(self._said, values, strict=True)) if fits else {}

    def _content(self, said: dict[int, Any], first: list[Block]) -> list[Block]:
        kept = [(at, block) for at, block in enumerate(self._blocks) if at in said or _is_binary(block)]
        return first + [_saying(block, said[at]) if at in said else block for at, block in kept]


def text_block(value: Any) -> Block:
    return {"type": "text", "text": as_text(value)}


def substitute_result(value: Any, is_error: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"content": [text_block(value)], "isError": is_error}
    # A client may hold structured content to the tool's output schema, even in an error.
    return (
        result | {"structuredContent": json.loads(as_text(value))}
        if isinstance(value, dict) and not is_error
        else result
    )


def _is_usual_copy(blocks: list[Any], value: Any) -> bool:
    """Whether the content is just the JSON text that the SDKs write for `value`. This is quicker than parsing it."""
    try:
        [block] = blocks
        copy = block["text"].encode()
        return bool(block["type"] == "text" and (copy == to_json(value, indent=2) or copy == to_json(value)))
    except (ValueError, TypeError, KeyError, AttributeError):
        return False


def _kind(block: Any) -> Any:
    """`None` for a malformed block, which rules then see whole."""
    kind = block.get("type") if isinstance(block, dict) else None
    return None if kind == "resource" and not isinstance(block.get("resource"), dict) else kind


def _text_of(block: Any) -> Any:
    kind = _kind(block)
    return block["resource"].get("text") if kind == "resource" else block.get("text") if kind == "text" else None


def _is_binary(block: Any) -> bool:
    return _kind(block) in _BINARY or (_kind(block) == "resource" and _text_of(block) is None)


def _said(block: Any) -> Any:
    if _kind(block) == "resource_link":
        return {key: block[key] for key in _LINK_FIELDS if key in block}
    text = _text_of(block)
    if not isinstance(text, str):
        return block
    return from_text(text) if _kind(block) == "text" else text


def _saying(block: Any, value: Any) -> Block:
    if _kind(block) == "resource":
        return {"type": "resource", "resource": block["resource"] | {"text": as_text(value)}}
    if _kind(block) == "resource_link" and isinstance(value, dict) and {"uri", "name"} <= value.keys():
        return {"type": "resource_link"} | {key: as_text(value[key]) for key in _LINK_FIELDS if key in value}
    text = _text_of(block)
    return text_block(as_text_like(value, [text] if isinstance(text, str) else []))


def _repeats(said: Any, value: Any) -> bool:
    if isinstance(value, str):
        return bool(said == value or said == from_text(value))
    return bool(said == value or (isinstance(said, str) and said in (json.dumps(value), str(value))))


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value not in (None, ""):
        yield str(value)


def _quotes(said: Any, values: set[str]) -> bool:
    text = "\n".join(_scalars(said))
    return len(values) > MAX_SOUGHT_VALUES or any(value in text for value in values)
