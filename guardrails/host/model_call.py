"""The five hooks around the model: the user's message, the request, the reply or error, and the answer."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from guardrails.engine.dry_run import DryRun
from guardrails.engine.streaming import AnswerStream
from guardrails.events import Decision, Effect
from guardrails.host.binding import GuardBinding
from guardrails.host.caller import Caller, current_scope
from guardrails.host.messages import Message, as_text

NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
"""For a reply that came from a callback or a cache, and not from the model."""
Usage = Mapping[str, int]


class ModelCall:
    """Each step returns a decision. If it has a `response`, that is the agent's answer; else go on with its values."""

    def __init__(self, binding: GuardBinding, caller: Caller, model: str | None = None) -> None:
        self.binding = binding
        self.caller = caller
        self.model = model
        self.stream: AnswerStream | None = None

    async def before_agent(self, text: str) -> Decision:
        """Judge a new message from the user."""
        return await self.binding.decide("before_agent", self.sender(), text)

    def sender(self) -> Caller:
        """Inside a tool, the message is a subagent's, which a model wrote."""
        return self.caller if current_scope().binding is None else self.caller.delegated()

    async def before_model(self, messages: Sequence[Message], system: str | None, tools: Sequence[str]) -> Decision:
        """Judge a request. `messages` are `{role, text}`; see `origins` for putting rewritten ones back."""
        return await self.binding.decide("before_model", self.caller, messages, system, tools, self.model)

    async def open_stream(self, hold: bool = False) -> AnswerStream:
        """For a reply that is shown as it arrives. Pass `hold` for a structured answer, which a mask may invalidate."""
        session, context, error = self.caller
        self.stream = AnswerStream(self.binding.guard._active, session, context, hold=hold or error is not None)
        if self.stream.reads_store:
            await self.binding._off_loop(self.stream.read_store)
        return self.stream

    async def failed(self, error: BaseException) -> Decision:
        """Judge the model's error. If the decision has no `response`, let the error go on as usual."""
        await self.interrupted()
        return await self.binding.decide("on_model_error", self.caller, error)

    async def interrupted(self) -> None:
        """Judge, and so log, what the user has seen of a streamed reply that broke off. A second call does nothing."""
        if self.stream is not None and (shown := self.stream.interrupt()):
            await self.after_model(shown, [], NO_USAGE, is_answer=True)

    async def after_model(
        self, text: str, tool_calls: Sequence[Mapping[str, Any]], usage: Usage | None, is_answer: bool = False
    ) -> Decision:
        """Judge a reply. With `is_answer`, the `after_agent` rules then judge its text as the final answer."""
        decision = await self.binding.decide("after_model", self.caller, text, tool_calls, usage, self.model)
        if is_answer and decision.response is None and "after_agent" in self.binding.hooks:
            return await self.after_agent(decision.text)
        return decision

    async def after_agent(self, text: str) -> Decision:
        """Judge the final answer."""
        return await self.binding.decide("after_agent", self.caller, text)

    async def after_agent_value(self, value: Any) -> tuple[Any, bool]:
        """Judge an answer that need not be text, as its JSON. Gives what to go on with, and if that is a substitute."""
        if "after_agent" not in self.binding.hooks:
            return value, False
        decision = await self.after_agent(as_text(value))
        if decision.response is not None or not decision.changed:
            return (value, False) if decision.response is None else (decision.response, True)
        return (decision.text if isinstance(value, str) else json.loads(decision.text)), False

    async def beside_calls(self, text: str) -> str:
        """What the user may be shown of the text beside tool calls, which the rules for answers have not judged."""
        if self.stream is not None and not self.stream.is_held:
            return self.stream.as_answer(text)
        return "" if text and self.binding.enforces("after_agent") and not await self.may_show(text) else text

    async def may_show(self, text: str, usage: Usage | None = None) -> bool:
        """For text that the user gets and that is not the answer, such as reasoning: would the rules let it through?

        It is a dry run of the `after_agent` rules, and with `usage` of the `after_model` rules too.
        """
        dry_run, (session, context, error) = DryRun(self.binding.guard._active.runner), self.caller

        def is_allowed() -> bool:
            trials = [dry_run.after_agent(text, session=session, context=context)]
            if usage is not None:
                trials.append(dry_run.after_model(text, [], usage, self.model, session=session, context=context))
            return all(trial.effect is Effect.ALLOW for trial in trials)

        return error is None and bool(await self.binding._off_loop(is_allowed))
