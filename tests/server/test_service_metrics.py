from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from guardrails import Guard
from guardrails.server.metrics import new_provider
from support.service import POLICY


def test_the_service_reports_what_the_library_does(write):
    (ours, registry), reader = new_provider(), InMemoryMetricReader()
    guards = [Guard.load(write(POLICY), metrics=each, state="memory") for each in (ours, MeterProvider([reader]))]
    for guard in guards:
        for args in ({"amount": 1}, {"amount": 2}, {"amount": 200}, {}):
            guard.before_tool("refund", args, session="s")
    scraped = text_string_to_metric_families(generate_latest(registry).decode())
    samples = {(each.name, *sorted(each.labels.items())): each.value for family in scraped for each in family.samples}
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    suffixes = {"duration": "_seconds_count", "errors": "_total", "oldest_age": "_seconds"}
    assert len(scope.metrics) == 6
    for metric in scope.metrics:
        name = metric.name.replace(".", "_") + suffixes.get(metric.name.rpartition(".")[2], "")
        for point in metric.data.data_points:
            labels = sorted((key.replace(".", "_"), str(value).lower()) for key, value in point.attributes.items())
            value = samples[name, *labels]
            assert "age" in name or value == (point.count if "duration" in name else point.value)
    allows = ("guardrails_effect", "allow"), ("guardrails_hook", "before_tool")
    assert samples["guardrails_decision_duration_seconds_bucket", *allows, ("le", "5.0")] == 2
