"""Decisions in OpenTelemetry's own in-memory exporters."""

import subprocess
import sys

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from guardrails.audit import otel
from guardrails.audit.reading import decisions

POLICY = """
    rules:
      - {id: big, tool: refund, when: args.amount > 100, effect: deny, reason: "not for ${args.order}"}
      - {id: trial, tool: refund, when: args.amount > 10, effect: deny, mode: shadow}
"""


class Sdk:
    def __init__(self):
        self.exporter, self.reader, self.tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
        self.tracing.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.providers = {"tracer_provider": self.tracing, "meter_provider": MeterProvider([self.reader])}

    def counts(self, name, label):
        (scope,) = self.reader.get_metrics_data().resource_metrics[0].scope_metrics
        (metric,) = (metric for metric in scope.metrics if metric.name == name)
        return sorted((point.attributes[label], point.value) for point in metric.data.data_points)


@pytest.fixture
def sdk():
    return Sdk()


def test_a_decision_is_a_span_under_the_current_one_with_no_argument_values(sdk, load, home):
    guard = load(POLICY, audit=otel.Telemetry(**sdk.providers))
    with sdk.tracing.get_tracer("app").start_as_current_span("request") as request:
        decision = guard.before_tool("refund", {"amount": 500, "order": "A-7"}, session="s1", call_id="c1")
    span, _ = sdk.exporter.get_finished_spans()
    (logged,) = decisions(home / "decisions.jsonl")
    assert (span.name, span.parent.span_id) == ("guardrails before_tool", request.get_span_context().span_id)
    assert span.status.is_unset
    assert {name: value for name, value in span.attributes.items() if "shadow" not in name} == {
        "guardrails.hook": "before_tool",
        "guardrails.effect": "deny",
        "guardrails.rules": ("policy/big",),
        "guardrails.decision.id": decision.id,
        "guardrails.policy": logged["policy"],
        "gen_ai.tool.name": "refund",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.conversation.id": "s1",
    }
    assert "A-7" not in span.to_json()


def test_content_is_masked(sdk, load):
    guard = load(POLICY, audit=otel.Telemetry(**sdk.providers, content=True))
    guard.before_tool("refund", {"amount": 500, "order": "kim@example.com"})
    (span,) = sdk.exporter.get_finished_spans()
    assert span.attributes["gen_ai.tool.call.arguments"] == '{"amount":500,"order":"[REDACTED:email]"}'
    assert span.attributes["guardrails.reason"] == "not for [REDACTED:email]"


def test_decisions_matches_and_failures_are_counted(sdk, load):
    guard = load(POLICY, audit=otel.Telemetry(**sdk.providers))
    for amount in (5, 50, 500, "many"):
        guard.before_tool("refund", {"amount": amount, "order": "A-7"})
    assert sdk.counts("guardrails.decisions", "guardrails.effect") == [("allow", 2), ("deny", 2)]
    assert sdk.counts("guardrails.rule.matches", "guardrails.shadow") == [(False, 2), (True, 3)]
    assert sdk.counts("guardrails.rule.failures", "guardrails.rule") == [("policy/big", 1), ("policy/trial", 1)]
    assert [span.status.is_ok for span in sdk.exporter.get_finished_spans()] == [True, True, True, False]


def test_made_up_tool_names_do_not_make_endless_series(sdk, load, monkeypatch):
    monkeypatch.setattr(otel, "MAX_COUNTED_TOOLS", 2)
    guard = load(POLICY, audit=otel.Telemetry(**sdk.providers))
    for name in "abcda":
        guard.before_tool(name)
    assert sdk.counts("guardrails.decisions", "gen_ai.tool.name") == [("_OTHER", 2), ("a", 2), ("b", 1)]


def test_a_broken_processor_changes_no_decision(sdk, load):
    class Broken(SpanProcessor):
        def on_start(self, span, parent_context=None):
            raise RuntimeError

    sdk.tracing.add_span_processor(Broken())
    assert load(POLICY, audit=otel.Telemetry(**sdk.providers)).before_tool("send").effect == "allow"


def test_only_the_api_is_imported_and_only_on_request(write):
    script = f"""if True:
        import sys
        from guardrails import Guard
        from guardrails.audit.otel import Telemetry
        Guard.load({str(write(POLICY))!r}).before_tool("send")
        assert "opentelemetry" not in sys.modules
        Guard.load({str(write(POLICY))!r}, audit=Telemetry()).before_tool("send")
        print("opentelemetry.trace" in sys.modules, "opentelemetry.sdk" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
