"""The flight recorder in the native loop."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from guardrails.host import session_for
from guardrails.tracing import FlightRecorder, ModelSpan, StepSpan, ToolSpan

from ..native import (
    Agent,
    Answer,
    CallStep,
    Event,
    Model,
    ModelRequest,
    ModelResponse,
    Tool,
    ToolStep,
)
from ..native.callbacks import Callback, as_list
from ..native.models import OnText, as_response
from ..native.steps import Step
from . import checked


class RecordedAgent(Agent):
    """An `Agent` whose runs go to `recorder`. Every other argument is `Agent`'s."""

    def __init__(
        self,
        model: Model,
        tools: Iterable[Callback | Tool] = (),
        instruction: str = "",
        *,
        recorder: FlightRecorder,
        **options: Any,
    ) -> None:
        self.recorder = checked(recorder)
        options["on_tool_error_callback"] = [self._tool_failed, *as_list(options.get("on_tool_error_callback"))]
        super().__init__(model, tools, instruction, **options)
        self.model = _RecordedModel(model, recorder)

    async def _answer(
        self,
        query: str,
        session: str | None,
        given: Mapping[str, Any] | None,
        emit: Callable[[Event], None],
        streaming: bool,
    ) -> Answer:
        """No step callback tells of a run that fails, so its end is recorded from here."""
        running = self.recorder.running
        outer = running.get()
        try:
            answer = await super()._answer(query, session, given, emit, streaming)
        except BaseException as error:
            with self.recorder.shielded():
                if (run := running.get()) is not outer and run is not None:
                    run.fail(error)
            raise
        else:
            with self.recorder.shielded():
                if (run := running.get()) is not outer and isinstance(run, StepSpan):
                    run.end({"role": "assistant", "text": answer.text})
            return answer
        finally:
            running.set(outer)

    def _step_callbacks(self) -> dict[str, list[Callback]]:
        lists = super()._step_callbacks()
        lists["on_call_step_start"].insert(0, self._run_started)
        lists["on_step_start"].insert(0, self._step_started)
        lists["on_step_end"].insert(0, self._step_ended)
        return lists

    def _run_started(self, _: Agent, step: CallStep) -> None:
        with self.recorder.shielded():
            session = session_for(step.session, step.context)
            run = self.recorder.open(StepSpan, self.recorder.current(), self.name, session=session)
            self.recorder.running.set(run)
            run.start("agent", {"role": "user", "text": step.query}, session)

    def _step_started(self, _: Agent, step: Step) -> None:
        with self.recorder.shielded():
            if (run := self.recorder.running.get()) is None:
                return
            if isinstance(step, ToolStep):  # in a task of its own
                self.recorder.running.set(self.recorder.open_tool(run, step.tool, step.args, step.call_id))
            else:
                run.settle()

    def _step_ended(self, _: Agent, step: Step) -> None:
        with self.recorder.shielded():
            span = self.recorder.running.get()
            if isinstance(step, ToolStep) and isinstance(span, ToolSpan):
                span.end(step.result)
            elif span is not None and not isinstance(step, ToolStep):
                span.settle()

    def _tool_failed(self, tool: Tool, args: Any, tool_context: Any, error: Exception) -> None:
        with self.recorder.shielded():
            if isinstance(span := self.recorder.running.get(), ToolSpan):
                span.fail(error)


class _RecordedModel:
    """Step callbacks come before the guard changes a request, and never see the pieces of a reply."""

    def __init__(self, model: Model, recorder: FlightRecorder) -> None:
        self.name = model.name
        self._model = model
        self._recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def generate(self, request: ModelRequest, on_text: OnText | None = None) -> ModelResponse:
        span = None
        with self._recorder.shielded():
            span = self._recorder.open(ModelSpan, self._recorder.current(), self.name)
            span.start(_messages(request), request.system)
        if span is None:
            return await self._model.generate(request, on_text)

        def counted(text: str) -> None:
            if text:
                span.chunk()
            if on_text is not None:
                on_text(text)

        try:
            reply = await self._model.generate(request, counted if on_text else None)
        except BaseException as error:
            with self._recorder.shielded():
                span.fail(error)
            raise
        with self._recorder.shielded():
            response = as_response(reply)
            span.end(response.text, response.usage, [call._asdict() for call in response.tool_calls])
        return reply


def _messages(request: ModelRequest) -> list[dict[str, Any]]:
    return [
        {"role": each.role, "text": each.text}
        | ({"calls": [c.name for c in each.tool_calls]} if each.tool_calls else {})
        for each in request.messages
    ]
