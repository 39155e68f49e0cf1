"""What the steps of one run share."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from guardrails.engine.flow import maybe_await
from guardrails.engine.hooks import Hooks
from guardrails.events import Decision

from ..callers import Parent
from .callbacks import Callback, CallbackContext, Callbacks
from .errors import StepLimitError
from .events import Event
from .models import Message
from .sessions import Conversation
from .steps import CallStep, Step

if TYPE_CHECKING:
    from .agent import Agent


@dataclass
class Run:
    agent: "Agent"
    guard: Hooks[Coroutine[Any, Any, Decision]]
    post: Parent
    """The guard itself and its approver, which the run's tools hand on."""
    who: Mapping[str, Any]
    """`session` and `context`, as the guard's methods take them."""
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
