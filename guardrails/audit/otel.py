"""Decisions as OpenTelemetry spans and counters. The metrics of a guard's health are in `engine.metrics`.

`gen_ai.*` names follow the GenAI semantic conventions. Those do not cover guardrails, so the other names are ours.
"""

from typing import Any

import orjson

from guardrails.audit.observer import Observer
from guardrails.audit.record import Record
from guardrails.events import Decision
from guardrails.extras import require

SCOPE = "cel-guardrails"
MAX_COUNTED_TOOLS = 500
"""Each tool name is a time series, and a model can invent any number. Further names are counted as `_OTHER`."""

_TOOL = "gen_ai.tool.name"
_HOOK = "guardrails.hook"
_EFFECT = "guardrails.effect"
_RULE = "guardrails.rule"


class Telemetry(Observer):
    """`Guard.load(…, audit=Telemetry())`. The providers are the global ones unless given.

    `content` adds the masked arguments, and the reason, which can quote them.
    """

    def __init__(self, *, tracer_provider: Any = None, meter_provider: Any = None, content: bool = False) -> None:
        trace = require("opentelemetry.trace", extra="otel")
        meter = require("opentelemetry.metrics", extra="otel").get_meter(SCOPE, meter_provider=meter_provider)
        self._tracer = trace.get_tracer(SCOPE, tracer_provider=tracer_provider)
        self._error = trace.StatusCode.ERROR
        self._decisions = meter.create_counter("guardrails.decisions", "{decision}", "Decisions made")
        self._matches = meter.create_counter("guardrails.rule.matches", "{match}", "Rules that matched or failed")
        self._failures = meter.create_counter("guardrails.rule.failures", "{failure}", "Rules that failed")
        self._content = content
        self._tools: set[str] = set()

    def observe(self, record: Record, decision: Decision) -> None:
        self._count(record)
        span = self._tracer.start_span(f"guardrails {record['hook']}", attributes=self._attributes(record))
        if "failures" in record:
            span.set_attribute("error.type", "rule_failure")
            span.set_status(self._error, "a rule could not be evaluated")
        span.end()

    def _attributes(self, record: Record) -> Record:
        shadow, answer = record.get("shadow", {}), record.get("answer", {})
        attributes = {
            _HOOK: record["hook"],
            _EFFECT: record["effect"],
            "guardrails.decision.id": record["id"],
            "guardrails.policy": record["policy"],
            "guardrails.rules": tuple(record["rules"]) or None,
            "guardrails.failed_rules": tuple(failure["rule"] for failure in record.get("failures", ())) or None,
            "guardrails.shadow.effect": shadow.get("effect"),
            "guardrails.shadow.rules": tuple(shadow.get("rules", ())) or None,
            "guardrails.approved": answer.get("approved"),
            _TOOL: _text(record["tool"]),
            "gen_ai.tool.call.id": _text(record["call_id"]),
            "gen_ai.conversation.id": _text(record["session"]),
        }
        if self._content:
            attributes["guardrails.reason"] = record["reason"] or None
            attributes["gen_ai.tool.call.arguments"] = _text(record["args"])
        return {name: value for name, value in attributes.items() if value is not None}

    def _count(self, record: Record) -> None:
        labels = {_HOOK: record["hook"], _EFFECT: record["effect"]}
        if tool := _text(record["tool"]):
            if len(self._tools) < MAX_COUNTED_TOOLS:
                self._tools.add(tool)
            labels[_TOOL] = tool if tool in self._tools else "_OTHER"
        self._decisions.add(1, labels)
        shadow = record.get("shadow", {})
        for rule in dict.fromkeys([*record["rules"], *shadow.get("rules", ())]):
            self._matches.add(1, {_RULE: rule, "guardrails.shadow": rule not in record["rules"]})
        for rule in {failure["rule"] for each in (record, shadow) for failure in each.get("failures", ())}:
            self._failures.add(1, {_RULE: rule})


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
