"""The flight recorder as a plugin for Google's Agent Development Kit. It needs no guard, and changes nothing."""

# ruff: noqa: E402

from typing import Any

from guardrails.host import require

require("google.adk", extra="adk")

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from guardrails.host import session_id
from guardrails.tracing import FlightRecorder, ModelSpan, Span, StepSpan, ToolSpan

from ..adk._compat import Context, invocation_of, private_notes
from ..adk.contents import Transcript, parts_of, text_of
from ..adk.model_hooks import usage_of
from . import checked


class _Run:
    def __init__(self, span: StepSpan) -> None:
        self.span = span
        self.agents: dict[tuple[str | None, str], StepSpan] = {}
        """By branch and name."""
        self.models: dict[tuple[str | None, str], ModelSpan] = {}
        self.answer = ""


class FlightPlugin(BasePlugin):
    """`App(…, plugins=[FlightPlugin(recorder)])`. List it before plugins that answer in place of a model or tool."""

    def __init__(self, recorder: FlightRecorder, name: str = "flight-recorder") -> None:
        super().__init__(name)
        self.recorder = checked(recorder)
        self._key = f"guardrails-flight-{id(self)}"

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> None:
        with self.recorder.shielded():
            self._run(invocation_context, user_message)

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        with self.recorder.shielded():
            self._run(invocation_context)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        with self.recorder.shielded():
            if event.is_final_response() and (text := text_of(event.content)):
                self._run(invocation_context).answer = text

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        with self.recorder.shielded():
            run = self._run(invocation_context)
            for agent in run.agents.values():  # ADK does not tell of the end of one that handed over, or paused
                agent.end({})
            run.span.end({"role": "assistant", "text": run.answer})

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: BaseException) -> None:
        with self.recorder.shielded():
            self._run(invocation_context).span.fail(error)

    async def before_agent_callback(self, *, agent: Any, callback_context: Context) -> None:
        with self.recorder.shielded():
            run = self._run(invocation_of(callback_context))
            above = getattr(agent.parent_agent, "name", None)
            parents = [span for (_, name), span in run.agents.items() if name == above and span.is_open]
            span = self.recorder.open(StepSpan, parents[-1] if parents else run.span, agent.name)
            run.agents[_place(callback_context)] = span
            span.start("agent", {})

    async def after_agent_callback(self, *, agent: Any, callback_context: Context) -> None:
        with self.recorder.shielded():
            if span := self._run(invocation_of(callback_context)).agents.pop(_place(callback_context), None):
                span.end({})

    async def on_agent_error_callback(self, *, agent: Any, callback_context: Context, error: BaseException) -> None:
        with self.recorder.shielded():
            if span := self._run(invocation_of(callback_context)).agents.pop(_place(callback_context), None):
                span.fail(error)

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> None:
        with self.recorder.shielded():
            span = self.recorder.open(ModelSpan, self._parent(callback_context), llm_request.model or "model")
            self._run(invocation_of(callback_context)).models[_place(callback_context)] = span
            system = llm_request.config.system_instruction
            system = text_of(system) if isinstance(system, types.Content) else system
            span.start(Transcript(llm_request.contents).messages, system)

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> None:
        with self.recorder.shielded():
            if (span := self._model(callback_context)) is None:
                return
            if llm_response.partial:
                span.chunk()
                return
            if llm_response.error_code and not llm_response.content:
                span.fail(f"{llm_response.error_code}: {llm_response.error_message}")
            else:
                calls = [part.function_call for part in parts_of(llm_response.content) if part.function_call]
                named = [{"name": call.name, "args": call.args} for call in calls]
                span.end(text_of(llm_response.content), _usage(llm_response.usage_metadata), named)
            span.settle()  # a guard puts itself ahead of other plugins

    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: BaseException
    ) -> None:
        with self.recorder.shielded():
            if span := self._model(callback_context):
                span.fail(error)
                span.settle()

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context) -> None:
        with self.recorder.shielded():
            call_id = tool_context.function_call_id
            span = self.recorder.open_tool(self._parent(tool_context), tool.name, tool_args, call_id)
            vars(tool_context)[self._key] = span
            self.recorder.running.set(span)  # ADK gives each call a task of its own

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> None:
        with self.recorder.shielded():
            if isinstance(span := vars(tool_context).get(self._key), ToolSpan):
                span.end(result)
                span.settle()

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, error: BaseException
    ) -> None:
        with self.recorder.shielded():
            if isinstance(span := vars(tool_context).get(self._key), ToolSpan):
                span.fail(error)
                span.settle()

    def _run(self, invocation: InvocationContext, message: types.Content | None = None) -> _Run:
        """Opens the run at the first callback that arrives, since an earlier plugin may suppress any of them."""
        key = f"{self._key}-{invocation.invocation_id}"
        if key not in private_notes(invocation):
            session = session_id(invocation.app_name, invocation.user_id, invocation.session.id)
            span = self.recorder.open(StepSpan, self.recorder.current(), invocation.app_name, session=session)
            private_notes(invocation)[key] = _Run(span)
            span.start("run", {"role": "user", "text": text_of(message or invocation.user_content)}, session)
        run: _Run = private_notes(invocation)[key]
        return run

    def _parent(self, context: Context) -> Span:
        run = self._run(invocation_of(context))
        return run.agents.get(_place(context), run.span)

    def _model(self, context: Context) -> ModelSpan | None:
        return self._run(invocation_of(context)).models.get(_place(context))


def _place(context: Context) -> tuple[str | None, str]:
    return invocation_of(context).branch, context.agent_name


def _usage(counts: types.GenerateContentResponseUsageMetadata | None) -> dict[str, Any]:
    return {**usage_of(counts), "cached_tokens": counts and counts.cached_content_token_count}
