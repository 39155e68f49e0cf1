"""One request to the model, and its reply."""

import os
from copy import deepcopy
from typing import Any

from guardrails import Decision, Effect
from guardrails.host import HOOKS, NO_USAGE, History, PastCall, PastMessage, as_text, origins, strongest

from .events import Text
from .models import FunctionCall, Message, ModelRequest, ModelResponse, as_response
from .run import AgentRun
from .steps import ModelStep


class ModelTurn:
    """The guard is the last to see the request and the first to see the reply, and sees it again if that is changed."""

    def __init__(self, run: AgentRun) -> None:
        self._run = run
        self._model = run.agent.model
        self._call = run.model_call()
        self.interrupted = self._call.interrupted
        self._held = run.binding.holds_output
        self._was_answered = False
        """Whether the model, or a callback for its error, replied. Only then is `after_model_callback` called."""
        self.offered = set(run.agent.tools)
        self.effect = Effect.ALLOW

    async def take(self) -> ModelResponse:
        run = self._run
        run.count_steps(1)
        tools = [tool.schema for tool in run.agent.tools.values()]
        step = ModelStep(run.call_step, ModelRequest(run.call_step.instruction, [*run.earlier, *run.messages], tools))
        await run.notify("on_step_start", step)
        step.response = response = await self._respond(step.request)
        judged = deepcopy((response.text, response.tool_calls))
        if self._was_answered:
            replacement = await run.callbacks.first_answer("after_model", run.callback_context(), response)
            step.response = response if replacement is None else as_response(replacement)
        await run.notify("on_step_end", step)
        response = as_response(step.response)
        if (response.text, response.tool_calls) != judged:
            response = await self._judged(response, NO_USAGE)
        response.tool_calls = _with_ids(response.tool_calls)
        return response

    def emit_text_with_calls(self, text: str) -> None:
        """`after_agent` rules judge only answers, so where there are any, this text is shown only if it is masked."""
        if (stream := self._call.stream) is not None and not stream.is_held:
            self.emit_rest(stream.as_answer(text))
        elif not (self._held and self._run.binding.has_rules("after_agent")):
            self._emit(text)

    def emit_rest(self, text: str) -> None:
        """Text that was streamed untouched is not followed by a callback's change to it."""
        if (stream := self._call.stream) is None:
            self._emit(text)
        elif self._held or not stream.shown:
            self._emit(stream.rest(text))

    async def _respond(self, request: ModelRequest) -> ModelResponse:
        run = self._run
        if (given := await run.callbacks.first_answer("before_model", run.callback_context(), request)) is not None:
            return await self._judged(as_response(given), NO_USAGE)
        await self._mask_supplied(request)
        shown = [{"role": message.role, "text": message.text} for message in request.messages]
        names = [tool.name for tool in request.tools]
        decision = await self._call.before_model(shown, request.system, names)
        if decision.response is not None:
            if decision.effect is Effect.DENY:
                self._forget_unseen(decision.reason)
            return self._substitute(decision)
        request = ModelRequest(
            decision.system,
            _rewritten(request.messages, decision) if "messages" in decision.changed else list(request.messages),
            [tool for tool in request.tools if tool.name in decision.tools],
        )
        self.offered = {tool.name for tool in request.tools}
        is_live = run.streaming and not (stream := await self._call.open_stream()).is_held
        try:
            on_text = (lambda text: self._emit(stream.feed(text))) if is_live else None
            response = await self._model.generate(request, on_text)
        except Exception as error:
            decision = await self._call.failed(error)
            if decision.response is not None:
                return self._substitute(decision)
            given = await run.callbacks.first_answer("on_model_error", run.callback_context(), request, error)
            if given is None:
                raise
            response = as_response(given)
            response.usage = NO_USAGE
        response = await self._judged(as_response(response), response.usage)
        self._was_answered = self.effect is not Effect.DENY
        return response

    async def _mask_supplied(self, request: ModelRequest) -> None:
        """A callback may have put messages into the request that the guard has not seen."""
        run = self._run
        if not (run.callbacks.has("before_model") or run.step_callbacks["on_step_start"]):
            return
        own, history = {*map(id, run.earlier), *map(id, run.messages)}, History(self._call)
        if not history.has_rules or own.issuperset(map(id, request.messages)):
            return
        request.messages = messages = list(request.messages)
        past = [
            PastMessage(role, text, tuple(PastCall(*call[:3]) for call in calls), call_id, is_judged=id(each) in own)
            for each in messages
            for role, text, calls, call_id in [each]
        ]
        for position, new in (await history.masked(past)).items():
            pairs = zip(messages[position].tool_calls, new.calls, strict=True)
            calls = tuple(call._replace(args=masked.args) for call, masked in pairs)
            messages[position] = messages[position]._replace(text=new.text, tool_calls=calls)

    async def _judged(self, response: ModelResponse, usage: Any) -> ModelResponse:
        calls = [{"name": call.name, "args": call.args} for call in response.tool_calls]
        decision = await self._call.after_model(response.text, calls, usage)
        if decision.response is not None:
            return self._substitute(decision)
        self.effect = strongest(self.effect, decision.effect)
        return ModelResponse(decision.text, response.tool_calls, response.usage)

    def _substitute(self, decision: Decision) -> ModelResponse:
        self.effect = strongest(self.effect, decision.effect)
        return ModelResponse(as_text(decision.response))

    def _emit(self, text: str) -> None:
        if text:
            self._run.emit(Text(text))

    def _forget_unseen(self, reason: str) -> None:
        """What a refused request would have shown the model for the first time must not reach it on a later turn."""
        messages = self._run.messages
        if len(messages) == 1:
            messages.clear()
        for position in reversed(range(len(messages))):
            if messages[position].role != "tool":
                break
            messages[position] = messages[position]._replace(text=as_text(HOOKS["after_tool"].refusal(reason)))


def _rewritten(messages: list[Message], decision: Decision) -> list[Message]:
    """The messages as a rule left them. A call goes with its result, since a provider refuses one without the other."""
    sources = origins(decision.event["messages"], decision.messages)
    made = [
        Message(new["role"], new["text"]) if source is None else messages[source]._replace(text=new["text"])
        for new, source in zip(decision.messages, sources, strict=True)
    ]
    whole = {call.id for message in made for call in message.tool_calls} & {message.call_id for message in made}
    kept = []
    for message in made:
        calls = tuple(call for call in message.tool_calls if call.id in whole)
        lost_its_call = message.role == "tool" and message.call_id not in whole
        is_now_empty = message.tool_calls and not calls and not message.text
        if not (lost_its_call or is_now_empty):
            kept.append(message._replace(tool_calls=calls))
    return kept


def _with_ids(calls: list[FunctionCall]) -> list[FunctionCall]:
    by_id: dict[str, FunctionCall] = {}
    for call in calls:
        call_id = call.id if call.id and call.id not in by_id else f"call_{os.urandom(12).hex()}"
        by_id[call_id] = call._replace(id=call_id)
    return list(by_id.values())
