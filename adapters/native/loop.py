"""One query, from the user's message to the answer."""

from guardrails import Effect
from guardrails.host import as_text, strongest

from .errors import AgentError
from .events import Answer, Text
from .model_step import ModelTurn
from .models import Message, as_response
from .run import AgentRun
from .tool_step import call_tools


class Loop:
    """The guard is the last to see the query and the first to see the answer, and sees it again if it is changed."""

    def __init__(self, run: AgentRun) -> None:
        self._run = run
        self._effect = Effect.ALLOW
        self._last_turn: ModelTurn | None = None

    async def answer(self) -> Answer:
        run, call_step = self._run, self._run.call_step
        try:
            await run.notify("on_call_step_start", call_step)
            call_step.answer = text = await self._answer()
            await run.notify("on_call_step_end", call_step)
            if call_step.answer != text:
                text = await self._judged(call_step.answer)
            if run.messages:
                run.messages.append(Message("assistant", text))
        finally:
            # After a failure, calls that were made are remembered, and a message that led to nothing can be sent again.
            if len(run.messages) > 1:
                run.conversation.messages.extend(run.messages)
        if run.streaming and self._last_turn is not None:
            self._last_turn.emit_rest(text)
        elif run.streaming and text:
            run.emit(Text(text))
        answer = Answer(text, self._effect, call_step.session, call_step.logs)
        run.emit(answer)
        return answer

    async def _answer(self) -> str:
        run, call_step = self._run, self._run.call_step
        if not isinstance(call_step.query, str):
            raise AgentError(f"the query must be text, not `{type(call_step.query).__name__}`")
        decision = await run.model_call().before_agent(call_step.query)
        if decision.response is not None:
            self._effect = decision.effect
            return as_text(decision.response)
        call_step.query = decision.text
        run.messages.append(Message("user", decision.text))
        if (given := await run.callbacks.first_answer("before_agent", run.callback_context())) is not None:
            return await self._judged(given)
        text = await self._judged(await self._work())
        given = await run.callbacks.first_answer("after_agent", run.callback_context(text))
        return text if given is None or given == text else await self._judged(given)

    async def _work(self) -> str:
        run = self._run
        while True:
            turn = ModelTurn(run)
            try:
                response = await turn.take()
            except BaseException:
                await turn.interrupted()
                raise
            if not response.tool_calls:
                self._effect, self._last_turn = turn.effect, turn
                return response.text
            run.count_steps(len(response.tool_calls))
            turn.emit_text_with_calls(response.text)
            run.messages.append(Message("assistant", response.text, tuple(response.tool_calls)))
            await call_tools(run, response.tool_calls, turn.offered)

    async def _judged(self, answer: object) -> str:
        decision = await self._run.model_call().after_agent(as_response(answer).text)
        self._effect = strongest(self._effect, decision.effect)
        return as_text(decision.text)
