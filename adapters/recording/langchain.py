"""The flight recorder as a LangChain callback handler. It needs no guard.

Agent actions repeat the tool calls, and are left to the base class. `ignore_agent` would switch off tool callbacks too.
"""

# ruff: noqa: E402

import sys
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import UUID

from guardrails.host import require

require("langchain_core", extra="langchain")

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables.config import var_child_runnable_config

from guardrails.tracing import FlightRecorder, Gate, ModelSpan, RetrieverSpan, Span, StepSpan, ToolSpan

from . import checked
from .langchain_values import message_of, result_of, state_of, usage_of

_Span = TypeVar("_Span", bound=Span)
_PLUMBING = "langsmith:hidden"


class FlightHandler(BaseCallbackHandler):
    """`agent.invoke(…, {"callbacks": [FlightHandler(recorder)]})`. One handler can serve any number of runs at once."""

    run_inline = True  # in the order in which things happen, which is also that of the guard's decisions

    def __init__(self, recorder: FlightRecorder) -> None:
        self.recorder = checked(recorder)
        recorder.locators |= {_running_span}
        self._spans: dict[UUID | None, Span] = {}
        self._hidden: set[UUID] = set()
        """Runs that have no events of their own. In `_spans` they stand for their parent."""

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        with self.recorder.shielded():
            parent = self._spans.get(run.get("parent_run_id"))
            if parent is not None and _PLUMBING in (run.get("tags") or ()):
                self._spans[run_id] = parent
                self._hidden.add(run_id)
                return
            name, metadata = _name(serialized, run), run.get("metadata") or {}
            facts = {"step": metadata.get("langgraph_step")} if metadata.get("langgraph_node") == name else {}
            session = None if parent else metadata.get("thread_id")
            self._open(StepSpan, name, run_id, run).start("langgraph_node", state_of(inputs), session, **facts)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        with self.recorder.shielded():
            if isinstance(span := self._take(run_id), StepSpan):
                span.end(state_of(outputs))

    def on_chat_model_start(
        self, serialized: Any, messages: Sequence[Sequence[BaseMessage]], *, run_id: UUID, **run: Any
    ) -> None:
        with self.recorder.shielded():
            self._start_model(serialized, [message_of(each) for batch in messages for each in batch], run_id, run)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **run: Any) -> None:
        with self.recorder.shielded():
            self._start_model(serialized, [{"role": "user", "text": prompt} for prompt in prompts], run_id, run)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        is_empty = not token and not getattr(getattr(chunk, "message", None), "tool_call_chunks", None)
        if isinstance(span := self._spans.get(run_id), ModelSpan) and not is_empty:
            span.chunk()

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        self.on_llm_new_token(event.get("event") == "content-block-delta", run_id=run_id)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        with self.recorder.shielded():
            if isinstance(span := self._take(run_id), ModelSpan):
                replies = [reply for batch in response.generations for reply in batch]
                calls = [call for reply in replies for call in getattr(getattr(reply, "message", 0), "tool_calls", ())]
                span.end("\n".join(reply.text for reply in replies), usage_of(response), calls)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **run: Any) -> None:
        with self.recorder.shielded():
            name = (serialized or {}).get("name") or _name(serialized, run)
            args = input_str if run.get("inputs") is None else run["inputs"]
            span = self.recorder.open_tool(self._parent(run), name, args, run.get("tool_call_id"), _span_id(run_id))
            self._keep(span, run_id, run)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        with self.recorder.shielded():
            if isinstance(span := self._take(run_id), ToolSpan):
                if isinstance(output, ToolMessage) and output.status == "error":
                    span.fail(str(output.text))
                else:
                    span.end(result_of(output))

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **run: Any) -> None:
        with self.recorder.shielded():
            self._open(RetrieverSpan, _name(serialized, run), run_id, run).start(query)

    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **_: Any) -> None:
        with self.recorder.shielded():
            if isinstance(span := self._take(run_id), RetrieverSpan):
                span.end([{"text": each.page_content, "metadata": each.metadata} for each in documents])

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self.recorder.shielded():
            if (span := self._take(run_id)) is None:
                return
            # LangGraph raises these to pause a run or hand it on. Without LangGraph there are none.
            if isinstance(error, getattr(sys.modules.get("langgraph.errors"), "GraphBubbleUp", ())):
                span.pause()
            else:
                span.fail(error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def _start_model(self, serialized: Any, messages: list[dict[str, Any]], run_id: UUID, run: dict[str, Any]) -> None:
        metadata, settings = run.get("metadata") or {}, run.get("invocation_params") or {}
        name = metadata.get("ls_model_name") or settings.get("model") or settings.get("model_name")
        span = self._open(ModelSpan, name or _name(serialized, run), run_id, run)
        span.start(messages, provider=metadata.get("ls_provider"))

    def _parent(self, run: dict[str, Any]) -> Span | None:
        return self._spans.get(run.get("parent_run_id")) or self.recorder.current()

    def _open(self, kind: type[_Span], name: object, run_id: UUID, run: dict[str, Any]) -> _Span:
        session = (run.get("metadata") or {}).get("thread_id")
        span = self.recorder.open(kind, self._parent(run), name, _span_id(run_id), session)
        self._keep(span, run_id, run)
        return span

    def _keep(self, span: Span, run_id: UUID, run: dict[str, Any]) -> None:
        self._spans[run_id] = span
        if span.parent is None and run.get("parent_run_id") is not None:
            # The handler is on one part of a run, so its events would be sent before a guard had judged them.
            span.gates += (Gate(),)

    def _take(self, run_id: UUID) -> Span | None:
        span = self._spans.pop(run_id, None)
        if run_id in self._hidden:
            self._hidden.discard(run_id)
            return None
        return span


def _running_span(recorder: FlightRecorder) -> Span | None:
    manager = (var_child_runnable_config.get() or {}).get("callbacks")
    for handler in getattr(manager, "handlers", ()):
        if isinstance(handler, FlightHandler) and handler.recorder is recorder:
            return handler._spans.get(getattr(manager, "parent_run_id", None))
    return None


def _name(serialized: Any, run: dict[str, Any]) -> Any:
    return run.get("name") or (serialized or {}).get("name") or "chain"


def _span_id(run_id: UUID) -> str:
    return "s_" + urlsafe_b64encode(run_id.bytes).decode().rstrip("=")
