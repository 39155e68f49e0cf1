"""The messages of Chat Completions, Responses and Anthropic's Messages. Each may be an SDK's object or a map."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from guardrails import GuardrailsError, ToolSchema
from guardrails.host import NO_USAGE, PastCall, PastMessage, as_text, parse_arguments

Json = dict[str, Any]
Slot = int | None
"""Where a `PastMessage` is in an item: the index of a block that is a tool's result, or `None` for the rest."""

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_REASONING = ("reasoning", "thinking", "redacted_thinking")
_QUOTING = ("annotations", "citations", "logprobs", "parsed", "parsed_output", "audio", "refusal")
"""Fields that repeat a text, and so cannot stay when it changes."""


def field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def as_map(item: Any) -> Json:
    return dict(item) if isinstance(item, Mapping) else item.to_dict(mode="json", warnings=False)


def text_of(content: Any, separator: str = "\n") -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return separator.join(field(block, "text") or "" for block in content if field(block, "type") in _TEXT_BLOCKS)


def with_text(content: Any, text: str, kind: str = "text") -> Any:
    """`text` takes the place of the first text block, and the other text blocks go. Images and calls stay."""
    if content is None or isinstance(content, str):
        return text
    blocks = list(content)
    first = next((at for at, block in enumerate(blocks) if field(block, "type") in _TEXT_BLOCKS), None)
    kept = [block for block in blocks if field(block, "type") not in _TEXT_BLOCKS]
    new: Json = {"type": kind} if first is None else _unquoted(as_map(blocks[first]))
    if new["type"] == "output_text":
        new["annotations"] = []
    if text or not kept:
        kept.insert(len(kept) if first is None else first, new | {"text": text})
    return kept


def _unquoted(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in _QUOTING}


def _role(item: Any) -> str:
    role = str(field(item, "role") or "")
    return {"developer": "system", "function": "tool"}.get(role, role)


class Format:
    """An item is one entry of the request's list of messages."""

    messages_key = "messages"
    system_key: str | None = None
    """The request's field for the system prompt, if it has one."""
    reply_class: tuple[str, str]
    usage_keys = tuple(NO_USAGE)
    """The API's names for the input, output and total tokens."""

    def read(self, item: Any) -> Iterator[tuple[Slot, PastMessage]]:
        raise NotImplementedError

    def write(self, item: Json, slot: Slot, old: PastMessage, new: PastMessage) -> Json:
        raise NotImplementedError

    def reply_items(self, reply: Any) -> list[Any]:
        """The reply as the application would add it to the conversation."""
        raise NotImplementedError

    def reply_fields(self, reply: Json, items: list[Any]) -> Json:
        """The fields of `reply`, with `items` as its content."""
        raise NotImplementedError

    def substitute_fields(self, text: str) -> Json:
        raise NotImplementedError

    def definition(self, schema: ToolSchema) -> Json:
        raise NotImplementedError

    def result(self, call: Any, text: str, is_error: bool) -> Json:
        raise NotImplementedError

    def call(self, call: Any) -> PastCall | None:
        """`None` if this is not a call that the application must run."""
        raise NotImplementedError

    def calls(self, reply: Any) -> list[Any]:
        raise NotImplementedError

    def result_items(self, results: list[Json]) -> list[Json]:
        return results

    def streamed_text(self, event: Any) -> str | None:
        raise NotImplementedError

    def final_reply(self, stream: Any) -> Any:
        raise NotImplementedError

    def usage(self, reply: Any) -> dict[str, int]:
        counts = zip(NO_USAGE, (field(field(reply, "usage"), key) for key in self.usage_keys), strict=True)
        return {name: count for name, count in counts if count is not None}

    def build(self, fields: Json) -> Any:
        module, name = self.reply_class
        return getattr(import_module(module), name).construct(**fields)

    def without_reasoning(self, items: list[Any]) -> list[Any]:
        """Reasoning may repeat what a rule took out of the answer."""
        raise NotImplementedError


class ChatCompletions(Format):
    reply_class = "openai.types.chat", "ChatCompletion"
    usage_keys = ("prompt_tokens", "completion_tokens", "total_tokens")

    def read(self, item: Any) -> Iterator[tuple[Slot, PastMessage]]:
        text = text_of(field(item, "content")) or field(item, "refusal") or ""
        calls = tuple(filter(None, map(self.call, field(item, "tool_calls") or ())))
        yield None, PastMessage(_role(item), text, calls, field(item, "tool_call_id"), field(item, "name"))

    def write(self, item: Json, slot: Slot, old: PastMessage, new: PastMessage) -> Json:
        if new.text != old.text:
            item = _unquoted(item) | {"content": with_text(item.get("content"), new.text)}
        if new.calls != old.calls:
            item["tool_calls"] = list(map(self._call_with, item["tool_calls"], new.calls))
        return item

    def _call_with(self, given: Any, new: PastCall) -> Json:
        call = as_map(given)
        if "custom" in call:
            return call | {"custom": {"name": new.name, "input": new.args.get("input", "")}}
        return call | {"function": {"name": new.name, "arguments": as_text(new.args)}}

    def call(self, call: Any) -> PastCall | None:
        if custom := field(call, "custom"):
            return PastCall(field(custom, "name"), {"input": field(custom, "input")}, field(call, "id"))
        if function := field(call, "function"):
            return PastCall(field(function, "name"), parse_arguments(field(function, "arguments")), field(call, "id"))
        return None

    def calls(self, reply: Any) -> list[Any]:
        return list(reply.choices[0].message.tool_calls or ())

    def reply_items(self, reply: Any) -> list[Any]:
        if len(field(reply, "choices") or ()) != 1:
            raise GuardrailsError("a guarded reply must have exactly one choice; leave `n` out")
        return [reply.choices[0].message]

    def reply_fields(self, reply: Json, items: list[Any]) -> Json:
        return reply | {"choices": [_unquoted(reply["choices"][0]) | {"message": items[0]}]}

    def without_reasoning(self, items: list[Any]) -> list[Any]:
        return [{key: value for key, value in as_map(items[0]).items() if not key.startswith("reasoning")}]

    def substitute_fields(self, text: str) -> Json:
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        return {"object": "chat.completion", "created": 0, "choices": [choice]}

    def definition(self, schema: ToolSchema) -> Json:
        function = {"name": schema.name, "description": schema.description, "parameters": schema.parameters}
        return {"type": "function", "function": function}

    def result(self, call: Any, text: str, is_error: bool) -> Json:
        return {"role": "tool", "tool_call_id": field(call, "id"), "content": text}

    def streamed_text(self, event: Any) -> str | None:
        return event.delta if event.type in ("content.delta", "refusal.delta") else None

    def final_reply(self, stream: Any) -> Any:
        return stream.current_completion_snapshot  # `get_final_completion` raises for a reply that was cut short


class Responses(Format):
    messages_key = "input"
    system_key = "instructions"
    reply_class = "openai.types.responses", "Response"

    def read(self, item: Any) -> Iterator[tuple[Slot, PastMessage]]:
        if call := self.call(item):
            yield None, PastMessage("assistant", "", (call,))
        elif field(item, "type") in ("function_call_output", "custom_tool_call_output"):
            yield None, PastMessage("tool", text_of(field(item, "output")), call_id=field(item, "call_id"))
        elif role := _role(item):
            yield None, PastMessage(role, text_of(field(item, "content"), "" if role == "assistant" else "\n"))

    def write(self, item: Json, slot: Slot, old: PastMessage, new: PastMessage) -> Json:
        if not new.calls:
            key, kind = "output" if new.role == "tool" else "content", "output" if new.role == "assistant" else "input"
            return item | {key: with_text(item.get(key), new.text, f"{kind}_text")}
        args = new.calls[0].args
        item.pop("parsed_arguments", None)
        return item | ({"arguments": as_text(args)} if "arguments" in item else {"input": args.get("input", "")})

    def call(self, call: Any) -> PastCall | None:
        kind = field(call, "type")
        if kind not in ("function_call", "custom_tool_call"):
            return None
        args = parse_arguments(field(call, "arguments")) if kind == "function_call" else {"input": field(call, "input")}
        return PastCall(field(call, "name"), args, field(call, "call_id"))

    def calls(self, reply: Any) -> list[Any]:
        return list(filter(self.call, reply.output))

    def reply_items(self, reply: Any) -> list[Any]:
        return list(reply.output)

    def reply_fields(self, reply: Json, items: list[Any]) -> Json:
        return reply | {"output": items}

    def without_reasoning(self, items: list[Any]) -> list[Any]:
        kept = [as_map(item) for item in items if field(item, "type") not in _REASONING]
        if len(kept) == len(items):
            return items
        # The API refuses an item that comes back under its id without the reasoning that led to it.
        return [{key: value for key, value in item.items() if key != "id"} for item in kept]

    def substitute_fields(self, text: str) -> Json:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "role": "assistant", "status": "completed", "content": content}
        return {"object": "response", "status": "completed", "output": [message]}

    def definition(self, schema: ToolSchema) -> Json:
        return {"type": "function", "strict": False, **ChatCompletions().definition(schema)["function"]}

    def result(self, call: Any, text: str, is_error: bool) -> Json:
        return {"type": f"{field(call, 'type')}_output", "call_id": field(call, "call_id"), "output": text}

    def streamed_text(self, event: Any) -> str | None:
        return event.delta if event.type == "response.output_text.delta" else None

    def final_reply(self, stream: Any) -> Any:
        return stream.get_final_response()


class Messages(Format):
    system_key = "system"
    reply_class = "anthropic.types", "Message"

    def read(self, item: Any) -> Iterator[tuple[Slot, PastMessage]]:
        role, content = _role(item), field(item, "content")
        blocks = [] if isinstance(content, str) else list(content)
        results = [(at, block) for at, block in enumerate(blocks) if field(block, "type") == "tool_result"]
        for at, block in results:
            yield at, PastMessage("tool", text_of(field(block, "content")), call_id=field(block, "tool_use_id"))
        if not results or len(results) < len(blocks):
            calls = tuple(filter(None, map(self.call, blocks)))
            yield None, PastMessage(role, text_of(content, "" if role == "assistant" else "\n"), calls)

    def write(self, item: Json, slot: Slot, old: PastMessage, new: PastMessage) -> Json:
        content, args = item["content"], (call.args for call in new.calls)
        if slot is not None:
            content, block = list(content), as_map(content[slot])
            content[slot] = block | {"content": with_text(block.get("content"), new.text)}
        elif new.text != old.text:
            content = with_text(content, new.text)
        if new.calls != old.calls:
            content = [as_map(block) | {"input": next(args)} if self.call(block) else block for block in content]
        return item | {"content": content}

    def call(self, call: Any) -> PastCall | None:
        is_call = field(call, "type") == "tool_use"
        return PastCall(field(call, "name"), field(call, "input"), field(call, "id")) if is_call else None

    def calls(self, reply: Any) -> list[Any]:
        return list(filter(self.call, reply.content))

    def reply_items(self, reply: Any) -> list[Any]:
        return [{"role": "assistant", "content": reply.content}]

    def reply_fields(self, reply: Json, items: list[Any]) -> Json:
        return reply | {"content": list(map(as_map, items[0]["content"]))}

    def without_reasoning(self, items: list[Any]) -> list[Any]:
        return [{"content": [block for block in items[0]["content"] if field(block, "type") not in _REASONING]}]

    def substitute_fields(self, text: str) -> Json:
        content = [{"type": "text", "text": text}]
        fields = {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}
        return fields | {"usage": {"input_tokens": 0, "output_tokens": 0}}

    def usage(self, reply: Any) -> dict[str, int]:
        """Anthropic leaves cached tokens out of `input_tokens`, and the other APIs count them."""
        usage = super().usage(reply)
        cached = (field(field(reply, "usage"), f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        return usage and usage | {"input_tokens": usage.get("input_tokens", 0) + sum(cached)}

    def definition(self, schema: ToolSchema) -> Json:
        return {"name": schema.name, "description": schema.description, "input_schema": schema.parameters}

    def result(self, call: Any, text: str, is_error: bool) -> Json:
        return {"type": "tool_result", "tool_use_id": field(call, "id"), "content": text, "is_error": is_error}

    def result_items(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", "content": results}] if results else []

    def streamed_text(self, event: Any) -> str | None:
        return event.text if event.type == "text" else None

    def final_reply(self, stream: Any) -> Any:
        return stream.get_final_message()


_FORMATS = {
    ("openai", "chat"): ChatCompletions,
    ("openai", "responses"): Responses,
    ("anthropic", "messages"): Messages,
}


def format_of(api: Any) -> Format:
    parts = type(api).__module__.split(".")
    for (package, resource), found in _FORMATS.items():
        if parts[0] == package and resource in parts and hasattr(api, "create"):
            return found()
    raise GuardrailsError(
        f"`api` must be `client.chat.completions`, `client.responses` or `client.messages`, not `{type(api).__name__}`"
    )
