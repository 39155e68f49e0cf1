"""What passes between the loop and a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from guardrails import ToolSchema

from .errors import AgentError

OnText: TypeAlias = Callable[[str], None]


class FunctionCall(NamedTuple):
    name: str
    args: Any
    """A dict, or the model's own text if that was not a JSON object."""
    id: str = ""
    """The loop gives one to a call that has none."""
    provider_fields: Mapping[str, Any] | None = None
    """What the provider wants back with the call, such as a thought signature. Rules do not see it."""


class Message(NamedTuple):
    role: str
    """`user`, `assistant` or `tool`."""
    text: str
    tool_calls: tuple[FunctionCall, ...] = ()
    call_id: str | None = None
    """The call that a `tool` message answers."""


@dataclass
class ModelRequest:
    system: str
    messages: list[Message]
    tools: list[ToolSchema]


@dataclass
class ModelResponse:
    """With no `tool_calls`, `text` is the answer."""

    text: str = ""
    tool_calls: list[FunctionCall] = field(default_factory=list)
    usage: Mapping[str, int] | None = None
    """`input_tokens`, `output_tokens` and `total_tokens`, if they are known."""


class Model(Protocol):
    name: str

    async def generate(self, request: ModelRequest, on_text: OnText | None = None) -> ModelResponse:
        """Give the whole reply. With `on_text`, also pass it each piece of the text as it comes, in the event loop."""


Reply: TypeAlias = ModelResponse | FunctionCall | str | list[ModelResponse | FunctionCall | str]


def call(name: str, /, **args: Any) -> FunctionCall:
    """A reply that calls a tool."""
    return FunctionCall(name, args)


def say(text: str) -> ModelResponse:
    """A reply in words."""
    return ModelResponse(text)


def as_response(reply: object) -> ModelResponse:
    """A new response with the text and calls of a `Reply`."""
    response = ModelResponse()
    for part in reply if isinstance(reply, list) else [reply]:
        if isinstance(part, FunctionCall):
            response.tool_calls.append(part)
        elif isinstance(part, str):
            response.text += part
        elif isinstance(part, ModelResponse) and isinstance(part.text, str):
            response.text += part.text
            response.tool_calls += part.tool_calls
            response.usage = part.usage
        else:
            raise AgentError(f"a reply is text, `say(…)`, `call(…)` or a list of these, not `{type(part).__name__}`")
    return response
