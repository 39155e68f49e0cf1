"""The spans that adapters report to the recorder. Their methods map host activity to AeroGraph events."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from guardrails.audit.record import Record, timestamp
from guardrails.tracing.trace import Gate, PendingEvent, Trace

_USAGE = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "total_tokens": "totalTokens",
    "cached_tokens": "cachedTokens",
}


def new_span_id() -> str:
    return f"s_{secrets.token_urlsafe(16)}"


class Span:
    """An operation with a start and an end. Its end event is a child of its start event."""

    actor_kind = "system"

    def __init__(self, trace: Trace, parent: "Span | None", name: object, id: str | None = None) -> None:
        self.trace = trace
        self.parent = parent
        self.id = id or new_span_id()
        self.name = trace.name(name)
        self.started = time.perf_counter()
        self.is_open = True
        self.gates: tuple[Gate, ...] = parent.gates if parent else ()
        self.tools: dict[tuple[Any, Any], ToolSpan] = {}
        """The tool calls made directly in this span, by name and call id."""
        self.unjudged: list[CallSpan] = []
        self.children: dict[Span, None] = {}
        """The child spans that are still open."""
        self.on_end: Callable[[], None] | None = None
        if parent is not None:
            parent.children[self] = None

    def settle(self) -> None:
        """Mark the outputs of this span's finished calls as checked: any guard has seen them by now."""
        for call in list(self.unjudged):
            if not call.is_open:
                call.settle()

    def fail(self, error: BaseException | str) -> None:
        described = {} if isinstance(error, str) else {"type": type(error).__name__}
        self.end_with("error", {"error": {**described, "message": str(error)}}, status="error")

    def pause(self) -> None:
        """End the span with an interrupt, which is not an error."""
        self.end_with("note", {}, {"kind": "interrupt", "name": self.name})

    def start_with(self, kind: str, masked: Record, facts: Record, **more: Any) -> None:
        envelope = self.envelope(kind, self.id, self.parent.id if self.parent else None) | more
        self.trace.add(PendingEvent(envelope, masked, facts, self.parent.gates if self.parent else ()))

    def end_with(self, kind: str, content: Record, facts: Record | None = None, **more: Any) -> None:
        if not self.is_open:
            return
        try:
            id = self.id + ("_error" if kind == "error" else "_end")
            envelope = self.envelope(kind, id, self.id) | {"durationMs": round(self.milliseconds())} | more
            self.trace.add(
                PendingEvent(envelope, self.trace.masked(content), facts or {}, self.gates, kind == "tool_result")
            )
        finally:
            self.close()

    def close(self) -> None:
        self.is_open = False
        Span.settle(self)
        if self.parent is None:
            self.settle()
        else:
            self.parent.children.pop(self, None)
        if self.on_end is not None:
            self.on_end()

    def milliseconds(self) -> float:
        return (time.perf_counter() - self.started) * 1000

    def envelope(self, kind: str, id: str, parent: str | None) -> Record:
        return {
            "spanId": id,
            "parentSpanId": parent,
            "occurredAt": timestamp(time.time()),
            "kind": kind,
            "status": "ok",
            "title": self.name,
            "actor": {"kind": self.actor_kind, "id": self.name},
        }


class StepSpan(Span):
    """A run, an agent, a chain or a node."""

    def start(self, kind: str, state: Any, session: Any = None, **facts: Any) -> None:
        self._facts = {"kind": kind, "name": self.name, **facts}
        tags = {} if session is None else {"tags": {"session": str(self.trace.masked({"session": session})["session"])}}
        self.start_with("note", self.trace.masked({"state_before": state}), self._facts, **tags)

    def end(self, update: Any) -> None:
        self.end_with("note", {"state_update": update}, self._facts)


class RetrieverSpan(Span):
    """A retrieval. It emits a single event, when it ends."""

    actor_kind = "tool"

    def start(self, query: Any) -> None:
        self._query = query

    def end(self, documents: Sequence[Mapping[str, Any]]) -> None:
        """A document is `{text, metadata}`."""
        self.end_with("retriever", {"query": self._query, "documents": documents})

    def envelope(self, kind: str, id: str, parent: str | None) -> Record:
        return super().envelope(kind, self.id, self.parent.id if self.parent else None)


class CallSpan(Span):
    """A model or tool call. If a guard withholds its output, the events inside it lose their content too."""

    def __init__(self, trace: Trace, parent: Span | None, name: object, id: str | None = None) -> None:
        super().__init__(trace, parent, name, id)
        self.gate = Gate()
        self.gates += (self.gate,)
        if parent is not None:
            parent.unjudged.append(self)

    def settle(self) -> None:
        super().settle()
        was_judged, self.gate.is_judged = self.gate.is_judged, True
        if self.parent is not None and not was_judged:
            self.parent.unjudged.remove(self)


class ModelSpan(CallSpan):
    actor_kind = "agent"
    _first_chunk = 0.0
    _chunks = 0

    def start(self, messages: Sequence[Mapping[str, Any]], system: Any = "", provider: str | None = None) -> None:
        """A message is `{role, text}`, plus `calls` with the names of any tools that it calls."""
        self._model = {"name": self.name} | ({"provider": self.trace.name(provider)} if provider else {})
        # Latest first, so that truncating a long conversation drops the earliest messages.
        content = {"messages": list(reversed(messages))} | ({"system": system} if system else {})
        self.start_with("prompt", self.trace.masked(content), {"model": self._model})
        self.started = time.perf_counter()

    def chunk(self) -> None:
        self._first_chunk = self._first_chunk or self.milliseconds()
        self._chunks += 1

    def end(self, text: str, usage: Mapping[str, Any] | None, calls: Sequence[Mapping[str, Any]] = ()) -> None:
        """`calls` are `{name, args}`. They are not emitted here, but their masked values are hidden in other events."""
        duration = self.milliseconds()
        counts = {ours: n for key, ours in _USAGE.items() if type(n := (usage or {}).get(key)) is int and n >= 0}
        facts: Record = {"model": self._model} | ({"usage": counts} if counts else {})
        if self._chunks:
            tokens = counts.get("outputTokens") or self._chunks
            facts["streamingTelemetry"] = {
                "timeToFirstTokenMs": round(self._first_chunk, 3),
                "totalDurationMs": round(duration, 3),
                "tokensPerSecond": round(tokens * 1000 / duration, 3),
                "tokenCount": tokens,
            }
        self.trace.masked({"tool_calls": calls})
        self.trace.release()  # the model has answered, so its prompt must have passed the guard
        self.end_with("response", {"text": text}, facts, durationMs=round(duration))


class ToolSpan(CallSpan):
    actor_kind = "tool"
    tool: Any = None
    is_running = False
    """Whether the host has reported the call. A decision may open the span first; a denied call is never reported."""
    is_refused = False

    def start(self, tool: Any, args: Any, call_id: Any) -> None:
        self.tool = tool
        if self.parent is not None:
            self.parent.tools[tool, call_id] = self
        masked = self.trace.masked({"args": args, "call_id": call_id})
        shown_id = masked.pop("call_id")
        self.start_with("tool_call", masked, {}, **({} if call_id is None else {"tags": {"call_id": str(shown_id)}}))

    def run(self) -> None:
        self.is_running = True
        self.trace.release()  # send now, so that a call that hangs is visible in the trace
        self.started = time.perf_counter()

    def end(self, result: Any) -> None:
        self.end_with("tool_result", {"result": result})

    def fail(self, error: BaseException | str) -> None:
        if self.gate.is_withheld:
            self.end(str(error))  # the host is passing the guard's substitute on as an error
        else:
            super().fail(error)

    def end_with(self, kind: str, content: Record, facts: Record | None = None, **more: Any) -> None:
        if self.is_refused and kind != "note":
            self.close()  # it never ran, and the decision's note says why
        else:
            super().end_with(kind, content, facts, **more)
