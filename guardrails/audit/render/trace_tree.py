"""Reading trace files (JSON Lines of AeroGraph events) as trees of spans, for the report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from guardrails.audit.errors import AuditError
from guardrails.audit.read.blocks import read_blocks
from guardrails.audit.read.filters import RecordFilter
from guardrails.audit.record import Record
from guardrails.audit.render.descriptions import as_text, detail, shown

MAX_TRACE_BYTES = 8 * 2**20
"""Past this size, whole traces are left out, earliest first."""
MAX_SPANS = 5_000
"""The most spans shown for one trace."""

SpanRow = dict[str, Any]


class Traces:
    """The trace files of a report."""

    def __init__(self, files: Sequence[str], on_damage: Callable[[str], object]) -> None:
        self._files = [Path(file) for file in files]
        self._on_damage = on_damage
        self._selected: set[str] | None = None

    def select(self, records: Iterable[Record], selects: RecordFilter, excludes: RecordFilter) -> Iterator[Record]:
        """Pass `records` through, and keep only the traces with a selected decision and no excluded one.

        A trace holds prompts and results, and only its decisions say whose they are. So one with no decision in the
        log is left out.
        """
        self._selected = set()
        for path in self._files:
            if path.exists() and not path.is_file():
                raise AuditError(f"`{path}` is read twice to filter it, so it must be a regular file")
        trace_of = {span["decision"]: trace for trace, span in self._spans(lambda _: None) if span["decision"]}
        selected, excluded = set(), set()
        for record in records:
            if trace := trace_of.get(record["id"]):
                if excludes(record):
                    excluded.add(trace)
                elif selects(record):
                    selected.add(trace)
            yield record
        self._selected = selected - excluded

    def read(self) -> dict[str, Any] | None:
        """The latest traces, newest first, each with its spans in depth-first order. `None` if there are none."""
        traces: dict[str, list[SpanRow]] = {}
        sizes: defaultdict[str, int] = defaultdict(int)
        size = events = 0
        is_empty = True
        for trace_id, span in self._spans(self._on_damage):
            is_empty = False
            if self._selected is not None and trace_id not in self._selected:
                continue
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
        listed = [_trace(trace_id, _as_tree(spans)) for trace_id, spans in reversed(traces.items())]
        return None if is_empty else {"events": events, "list": listed, "filtered": self._selected is not None}

    def _spans(self, on_damage: Callable[[str], object]) -> Iterator[tuple[str, SpanRow]]:
        for path in self._files:
            with path.open("rb") as file:
                for block, _ in read_blocks(file, path):
                    for number, line in enumerate(block.lines, block.first_line):
                        try:
                            event = orjson.loads(line)
                            yield as_text(event["traceId"]), _span(event)
                        except (ValueError, TypeError, KeyError):
                            if line.strip():
                                on_damage(f"{path}:{number}: the line is not a trace event")


def _trace(trace_id: str, spans: list[SpanRow]) -> dict[str, Any]:
    """Every run of one agent has the same title, so the name adds its session and the tools that it called."""
    session = next((span["session"] for span in spans if span["session"]), "")
    tools = ", ".join(dict.fromkeys(span["title"] for span in spans if span["kind"] == "tool_call"))
    return {
        "id": shown(trace_id),
        "name": shown(" · ".join(filter(None, (session or trace_id[:10], spans[0]["title"], tools)))),
        "session": session,
        "decisions": [shown(span["decision"]) for span in spans if span["decision"]],
        "spans": spans,
    }


def _span(event: dict[str, Any]) -> SpanRow:
    duration, tags, actor = event.get("durationMs"), event.get("tags"), event.get("actor")
    payload = event["payload"]
    actor_name = actor.get("name") or actor.get("id") if isinstance(actor, dict) else None
    effects = [each.get("effect") for each in (payload, tags) if isinstance(each, dict) and event["kind"] == "note"]
    kind = shown(_label(event["kind"], payload))
    return {
        "id": as_text(event["spanId"]),
        "parent": as_text(event.get("parentSpanId")),
        "kind": kind,
        "decision": as_text(payload.get("id")) if kind == "guard" and isinstance(payload, dict) else "",
        "session": shown(tags.get("session")) if isinstance(tags, dict) else "",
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
