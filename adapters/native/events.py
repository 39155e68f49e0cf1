"""What the caller of a run is told. Nothing here holds a result or text that the guard refused."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from guardrails import Effect


@dataclass(frozen=True)
class Text:
    """The model's words beside its calls and, in a stream, each piece of the answer."""

    text: str


@dataclass(frozen=True)
class ToolCalled:
    """The model asks for a call, which is still to be judged."""

    tool: str
    args: Any
    call_id: str


@dataclass(frozen=True)
class ToolReturned:
    tool: str
    result: Any
    """What the model is shown: the result as JSON data, or the guard's substitute."""
    call_id: str
    effect: Effect
    """The strongest effect on the call and its result."""


@dataclass(frozen=True)
class Answer:
    """The last event of a run."""

    text: str
    effect: Effect
    """`deny` if `text` is a refusal, `rewrite` if a rule changed or gave it."""
    session: str
    """Pass it as `session=` to go on with the conversation."""
    logs: list[Any]
    """What step callbacks wrote."""


Event: TypeAlias = Text | ToolCalled | ToolReturned | Answer


@dataclass(frozen=True)
class RunResult(Answer):
    events: list[Event]

    def __str__(self) -> str:
        return self.text
