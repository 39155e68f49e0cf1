"""A guard's health, as OpenTelemetry's own reader collects it."""

import asyncio
import subprocess
import sys

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from guardrails import Guard, GuardrailsError, PolicyWarning
from guardrails.state import StateError
from guardrails.state.stores.memory import MemoryStore

POLICY = """
rules:
  - {id: big, tool: refund, when: args.amount > 100, effect: ask}
  - {id: trial, tool: send, when: args.size > 10, effect: deny, mode: shadow}
"""


class Sdk:
    def __init__(self, folder):
        self.reader, self.folder = InMemoryMetricReader(), folder
        self.provider = MeterProvider([self.reader])

    def load(self, name="shop", **options):
        (self.folder / f"{name}.yaml").write_text(POLICY)
        return Guard.load(self.folder / f"{name}.yaml", metrics=self.provider, **options)

    def points(self, name):
        (scope,) = self.reader.get_metrics_data().resource_metrics[0].scope_metrics
        found = [metric.data.data_points for metric in scope.metrics if metric.name == f"guardrails.{name}"]
        return {
            tuple(point.attributes.values()): point.count if hasattr(point, "count") else point.value
            for points in found
            for point in points
        }

    def errors(self):
        return {labels: count for labels, count in self.points("errors").items() if count}


@pytest.fixture
def sdk(tmp_path):
    return Sdk(tmp_path)


@pytest.mark.parametrize("options", [{}, {"audit": None}])
@pytest.mark.parametrize("is_async", [False, True])
def test_each_event_is_timed_once_and_tools_make_no_series(sdk, options, is_async):
    guard = sdk.load(**options)
    calls = [(f"tool{n}", {}) for n in range(20)] + [("refund", {"amount": n}) for n in (1, 2, 3, 500, 600)]
    for call in [*calls, (7, {})]:
        asyncio.run(guard.aio.before_tool(*call)) if is_async else guard.before_tool(*call)
    expected = {("before_tool", "allow"): 23, ("before_tool", "ask"): 2, ("before_tool", "deny"): 1}
    assert sdk.points("decision.duration") == expected
    assert sdk.errors() == {("internal_error",): 1}


def test_failed_rules_are_counted_from_zero(sdk):
    guard = sdk.load()
    before = sdk.points("errors")
    guard.before_tool("refund"), guard.before_tool("send")
    assert sdk.errors() == {("rule_failed", "shop/big", False): 1, ("rule_failed", "shop/trial", True): 1}
    assert before == dict.fromkeys(sdk.points("errors"), 0)


def test_store_and_log_faults(sdk):
    class Down(MemoryStore):
        def commit(self, *_):
            raise StateError("the state store is down")

        scan = commit

    def full(record):
        raise OSError

    assert sdk.load(audit=full).before_tool("other").cause == "log_fault"
    guard = sdk.load("down", state=Down())
    assert guard.before_tool("refund", {"amount": 500}).cause == "store_fault"
    assert sdk.errors() == {("log_fault",): 1, ("store_fault",): 1}
    assert ("down",) not in sdk.points("questions.open")


def test_reloads_and_the_revision(sdk):
    revisions = iter(["one", "two"])
    guard = sdk.load(revision=lambda: next(revisions))
    assert sdk.points("policy.info") == {("shop", guard.digest, "one"): 1}
    (sdk.folder / "shop.yaml").write_text("rules: 3")
    with pytest.warns(PolicyWarning):
        guard.reload(), guard.reload()
    assert (sdk.errors(), sdk.points("policy.stale")) == ({("reload_failed",): 1}, {("shop",): 1})
    (sdk.folder / "shop.yaml").write_text(POLICY.replace("100", "200"))
    assert guard.reload()
    assert sdk.points("policy.info") == {("shop", guard.digest, "two"): 1}
    assert sdk.points("policy.stale") == {("shop",): 0}


def test_open_questions_of_two_guards(sdk):
    now = [1000.0]
    guard, other = sdk.load(clock=lambda: now[0]), sdk.load("other", clock=lambda: now[0])
    first = guard.before_tool("refund", {"amount": 500})
    now[0] += 60
    guard.before_tool("refund", {"amount": 600})
    now[0] += 5
    assert sdk.points("questions.open") == {("shop",): 2, ("other",): 0}
    assert sdk.points("questions.oldest_age") == {("shop",): 65, ("other",): 0}
    guard.resolve(first, True)
    other.close()
    assert sdk.points("questions.oldest_age") == {("shop",): 5}


def test_a_wrong_option_is_named(sdk):
    sdk.provider = "prometheus"
    with pytest.raises(GuardrailsError, match="`metrics` is"):
        sdk.load()


def test_the_global_provider_may_be_set_up_later(tmp_path):
    (tmp_path / "shop.yaml").write_text("rules: [{id: never, tool: drop, effect: deny}]")
    script = """if True:
        from guardrails import Guard
        guard = Guard.load("shop.yaml", metrics=True, audit=None)
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider, export
        reader = export.InMemoryMetricReader()
        metrics.set_meter_provider(MeterProvider([reader]))
        guard.before_tool("send")
        print(reader.get_metrics_data().to_json())
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert all(f"guardrails.{name}" in output for name in ("decision.duration", "policy.info"))
    assert [path.name for path in tmp_path.iterdir()] == ["shop.yaml"]
