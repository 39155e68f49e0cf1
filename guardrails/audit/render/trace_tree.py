"""Reading trace files (JSON Lines of AeroGraph events) as trees of spans, for the report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from guardrails.audit.read.blocks import read_blocks
from guardrails.audit.render.descriptions import as_text, detail, shown

MAX_TRACE_BYTES = 8 * 2**20
"""Past this size, whole traces are left out, earliest first."""
MAX_SPANS = 5_000
"""The most spans shown for one trace."""

SpanRow = dict[str, Any]


def read_traces(files: Iterable[str], on_damage: Callable[[str], object]) -> dict[str, Any]:
    """The latest traces, newest first, each with its spans in depth-first order."""
    traces: dict[str, list[SpanRow]] = {}
    sizes: defaultdict[str, int] = defaultdict(int)
    size = events = 0
    for trace_id, span in _spans(files, on_damage):
        events += 1
        if trace_id in sizes and (trace_id not in traces or len(traces[trace_id]) >= MAX_SPANS):
            continue
        traces.setdefault(trace_id, []).append(span)
        weight = len(span["payload"]) + 300
        sizes[trace_id] += weight
        size += weight
        while size > MAX_TRACE_BYTES and len(traces) > 1:
            del traces[oldest := next(iter(traces))]
            size -= sizes[oldest]
    listed = [{"id": shown(trace_id), "spans": _as_tree(spans)} for trace_id, spans in reversed(traces.items())]
    return {"events": events, "list": listed}


def _spans(files: Iterable[str], on_damage: Callable[[str], object]) -> Iterator[tuple[str, SpanRow]]:
    for path in map(Path, files):
        with path.open("rb") as file:
            for block, _ in read_blocks(file, path):
                for number, line in enumerate(block.lines, block.first_line):
                    try:
                        event = orjson.loads(line)
                        yield as_text(event["traceId"]), _span(event)
                    except (ValueError, TypeError, KeyError):
                        if line.strip():
                            on_damage(f"{path}:{number}: the line is not a trace event")


def _span(event: dict[str, Any]) -> SpanRow:
    duration, tags, actor = event.get("durationMs"), event.get("tags"), event.get("actor")
    payload = event["payload"]
    actor_name = actor.get("name") or actor.get("id") if isinstance(actor, dict) else None
    effects = [each.get("effect") for each in (payload, tags) if isinstance(each, dict) and event["kind"] == "note"]
    return {
        "id": as_text(event["spanId"]),
        "parent": as_text(event.get("parentSpanId")),
        "kind": shown(_label(event["kind"], payload)),
        "title": shown(event.get("title") or actor_name),
        "time": shown(event["occurredAt"]),
        "ms": duration if type(duration) in (int, float) else None,
        "failed": event.get("status") == "error",
        "effect": shown(next(filter(None, effects), None)),
        "payload": detail(payload),
    }


def _label(kind: Any, payload: Any) -> Any:
    """A label for an event. Most events are notes, so those that `FlightRecorder` wrote get a more specific label."""
    if kind != "note" or not isinstance(payload, dict):
        return kind
    if "state_before" in payload or "state_update" in payload:
        return "start" if "state_before" in payload else "end"
    return {"guard_decision": "guard", "interrupt": "pause"}.get(as_text(payload.get("kind")), kind)


def _as_tree(spans: list[SpanRow]) -> list[SpanRow]:
    """Order spans depth-first and set their depth. A span whose parent is missing or in a cycle becomes a root."""
    children: defaultdict[str, list[SpanRow]] = defaultdict(list)
    for span in spans:
        children[span["parent"]].append(span)
    known = {span["id"] for span in spans}
    ordered = []
    for root in sorted(spans, key=lambda span: span["parent"] in known):
        stack = [(root, 0)]
        while stack:
            span, depth = stack.pop()
            if "depth" not in span:
                span["depth"] = depth
                ordered.append(span)
                stack += [(child, depth + 1) for child in reversed(children.pop(span["id"], []))]
    return ordered
