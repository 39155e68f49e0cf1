"""What the steps of one run share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from guardrails.host import Caller, GuardBinding, ModelCall, maybe_await

from .callbacks import Callback, CallbackContext, Callbacks
from .errors import StepLimitError
from .events import Event
from .models import Message, Model
from .sessions import Conversation
from .steps import CallStep, Step
from .tools import Tool


class AgentSettings(Protocol):
    name: str
    model: Model
    tools: dict[str, Tool]
    max_steps: int


@dataclass
class AgentRun:
    agent: AgentSettings
    binding: GuardBinding
    caller: Caller
    callbacks: Callbacks
    step_callbacks: Mapping[str, list[Callback]]
    call_step: CallStep
    conversation: Conversation
    emit: Callable[[Event], None]
    streaming: bool
    earlier: list[Message]
    """The conversation as it was at the start: runs that overlap do not see each other's messages."""
    messages: list[Message] = field(default_factory=list)
    """What this run adds to it."""
    steps: int = 0

    def model_call(self) -> ModelCall:
        return ModelCall(self.binding, self.caller, self.agent.model.name)

    def count_steps(self, count: int) -> None:
        self.steps += count
        if self.steps > self.agent.max_steps:
            raise StepLimitError(f"no answer within {self.agent.max_steps} steps; raise `max_steps` if more are needed")

    def callback_context(self, answer: str | None = None) -> CallbackContext:
        step, state = self.call_step, self.conversation.state
        return CallbackContext(self.agent.name, step.session, step.context, state, step.query, answer)

    async def notify(self, name: str, step: CallStep | Step) -> None:
        for callback in self.step_callbacks[name]:
            await maybe_await(callback(self.agent, step))
