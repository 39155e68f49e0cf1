"""Adding a guard's decisions to a trace as `note` events, and hiding the content that they blocked."""

from copy import deepcopy

from guardrails.audit.record import Record
from guardrails.events import HOOKS, Decision
from guardrails.tracing.spans import ModelSpan, Span, ToolSpan, new_span_id
from guardrails.tracing.trace import PendingEvent, Trace

_NOTED = ("effect", "rules", "reason", "hook", "tool", "changed", "failures", "shadow", "answer", "id", "policy")
_TAGGED = ("session", "call_id")


def note_of(record: Record, parent: Span | None, trace: Trace) -> PendingEvent:
    hook, effect = record["hook"], record["effect"]
    envelope = {
        "spanId": new_span_id(),
        "parentSpanId": parent.id if parent else None,
        "occurredAt": record["time"],
        "kind": "note",
        "status": "ok",
        "title": " ".join([f"{hook}: {effect}", *record["rules"][:3]]),
        "actor": {"kind": "system", "id": "guardrails"},
        "tags": {"hook": hook, "effect": effect}
        | {key: str(record[key]) for key in _TAGGED if record[key] is not None},
    }
    facts = {"kind": "guard_decision"} | {name: record[name] for name in _NOTED if record.get(name) is not None}
    rewritten = trace.masked({"args": record["outcome"]["args"]}) if "args" in record.get("changed", ()) else {}
    around = parent.parent if isinstance(parent, ToolSpan) else parent
    return PendingEvent(envelope, rewritten, deepcopy(facts), around.gates if around else ())


def known_call(decision: Decision, span: Span) -> ToolSpan | None:
    """The existing span of the tool call that `decision`, made inside `span`, is about."""
    if isinstance(span, ToolSpan) and span.tool == decision.tool:
        return span
    return span.tools.get((decision.tool, decision.call_id))


def add_decision(record: Record, decision: Decision, span: Span) -> None:
    """Add a decision to the trace. `span` is the span in which it was made."""
    is_stopped = "substituted" in record or "changed" in record
    if span.trace.masker.patterns:
        span.trace.masked({"context": decision.context})  # a prompt may quote masked values from the context
    if HOOKS[decision.hook].has_tool:
        span = call = _call_of(decision, span)
        if decision.hook == "before_tool":
            call.is_refused = "substituted" in record
        elif is_stopped:
            call.gate.is_withheld = True
            # If the log could not be written, `record` is a denial that `decision` does not show yet.
            passed = record["reason"] if decision.effect != record["effect"] else decision.result
            call.gate.replacement = call.trace.masked({"result": decision.response or passed})
    elif is_stopped and decision.hook in ("after_model", "on_model_error"):
        for reply in list(span.unjudged):
            if isinstance(reply, ModelSpan) and not reply.is_open:
                reply.gate.is_withheld = True
    span.trace.add(note_of(record, span, span.trace))


def _call_of(decision: Decision, span: Span) -> ToolSpan:
    call = known_call(decision, span)
    is_new_attempt = decision.hook == "before_tool" and decision.answer is None
    if call is None or (is_new_attempt and not (call.is_running and call.is_open)):
        call = ToolSpan(span.trace, span, decision.tool)
        call.start(decision.tool, decision.event.get("args"), decision.call_id)
    return call


def hide_blocked_text(record: Record, decision: Decision, trace: Trace) -> None:
    """Hide the text that this decision denied or changed from all of the run's events."""
    event, is_refused = decision.event, "substituted" in record
    if "text" in event and (is_refused or "text" in decision.changed):
        trace.hide_text(event["text"], "" if is_refused else decision.text)
    if "system" in decision.changed:
        trace.hide_text(event["system"], decision.system)
    if "messages" in decision.changed:
        before, after = ([message["text"] for message in each] for each in (event["messages"], decision.messages))
        kept = set(after)
        for position, text in enumerate(before):
            if text not in kept:
                trace.hide_text(text, after[position] if len(after) == len(before) else "")
    elif "messages" in event and record["effect"] == "deny":
        for message in reversed(event["messages"]):
            if message["role"] == "assistant":
                break
            trace.hide_text(message["text"], "")  # these messages are new since the model's last reply
